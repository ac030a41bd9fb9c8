"""The bytes of a request and of a response's head, the same for every engine."""

import re
from dataclasses import dataclass
from functools import lru_cache

from crawler.model.http import Headers

MAX_HEAD_BYTES = 128 * 1024

_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^/?#]+)(/[!-\"$-~]*)(?:#.*)?")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\x00-\x20\x7f-\U0010ffff:@\[\]\\%]+))(?::([0-9]{1,5}))?")
_STATUS_LINE = re.compile(r"(HTTP/[0-9](?:\.[0-9])?) +([1-9][0-9][0-9])(?![0-9]) *([^\r\n]*)")
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
is_header_name = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+").fullmatch
# These say where a request goes and where it ends, which is for the engine alone to say.
RESERVED_HEADERS = frozenset({"host", "content-length", "transfer-encoding"})


@dataclass(frozen=True, slots=True)
class Origin:
    text: str  # "https://example.com:8443"
    host: str  # "example.com:8443", as in `host.name` and the Host header
    hostname: str  # without port or brackets
    port: int
    tls: bool


@dataclass(slots=True)
class Head:
    version: str
    status: int
    reason: str
    headers: Headers

    @property
    def is_interim(self) -> bool:
        return self.status < 200 and self.status != 101

    def is_chunked(self) -> bool:
        return "chunked" in ",".join(self.headers.get_all("transfer-encoding")).lower()

    def ends_at_close(self) -> bool:
        return self.version < "HTTP/2" and self.content_length() is None and not self.is_chunked()

    def content_length(self) -> int | None:
        text = (self.headers.get("content-length") or "").partition(",")[0]
        return int(text) if text.isdecimal() and len(text) < 20 else None


def split_url(url: str) -> tuple[Origin, str]:
    """The origin and the request target of a canonical URL. User and password are left behind."""
    match = _URL.fullmatch(url)
    if not match:
        raise ValueError("not a canonical http or https URL")
    return _origin(match[1], match[2]), match[3]


@lru_cache(maxsize=4096)
def _origin(scheme: str, host: str) -> Origin:
    match = _HOST.fullmatch(host)
    tls = scheme == "https://"
    if not match or (port := int(match[3] or (443 if tls else 80))) > 65535:
        raise ValueError("not a host and port")
    return Origin(scheme + host, host, match[1] or match[2], port, tls)


@lru_cache(maxsize=64)
def encode_headers(headers: tuple[tuple[str, str], ...]) -> tuple[tuple[bytes, bytes], ...]:
    """Control characters become spaces, so that no value can start a header or a request of its own."""
    return tuple(
        (name.encode(), _encode_value(_CONTROLS.sub(" ", value).strip(" \t")))
        for name, value in headers
        if is_header_name(name) and name.lower() not in RESERVED_HEADERS
    )


def _encode_value(value: str) -> bytes:
    try:
        return value.encode("latin-1")
    except UnicodeEncodeError:
        return value.encode("utf-8", "replace")


def parse_head(data: bytes | bytearray) -> Head | None:
    """None if it is not HTTP. Like a browser, skip a line that is no header and unfold a folded one."""
    first, *lines = data.decode("latin-1").split("\n")
    match = _STATUS_LINE.match(first)
    if not match:
        return None
    fields: list[tuple[str, str]] = []
    for line in lines:
        name, colon, value = line.partition(":")
        if line[:1] in " \t":
            if fields and (more := line.strip(" \t\r")):
                fields[-1] = (fields[-1][0], f"{fields[-1][1]} {more}".lstrip(" "))
        elif colon and name:
            fields.append((name.rstrip(" \t"), value.strip(" \t\r")))
    return Head(match[1], int(match[2]), match[3].rstrip(" "), Headers(fields))
