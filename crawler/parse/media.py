"""What a body is, by its Content-Type and by WHATWG MIME sniffing."""

import re
from functools import lru_cache

from xtractmime import extract_mime

from crawler.model.http import Headers
from crawler.rules.urls import path_of

GZIP_MAGIC = b"\x1f\x8b"

_UNKNOWN = frozenset({"", "unknown/unknown", "application/unknown", "*/*"})
_OPAQUE = frozenset(
    {"application/octet-stream", "binary/octet-stream", "application/x-tar", "application/force-download"}
)
_SCRIPT = frozenset({"text/javascript", "application/javascript", "application/x-javascript"})
_GZIP = frozenset({"application/gzip", "application/x-gzip", "application/x-gunzip", "application/gzipped"})
_JSON = frozenset({"application/json", "text/json", "application/x-ndjson", "application/jsonl"})
_VALUE = re.compile(r'(?:[^,"]|"(?:[^"\\]|\\.)*+"?)++')
_ESSENCE = re.compile(r"[ \t]*([\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+)[ \t]*(?:;|$)", re.A)
_PARAMETER = re.compile(r';[ \t]*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*+)"?[^;]*|([^;]*)))?')
_MAY_BE_A_SITEMAP = re.compile(r"site_?-?map[^.]*$|\.(?:xml|rss|atom|rdf|jsonl?)$")
_COMMON_ARCHIVE = re.compile(r"\.(?:tgz|svgz|(?!xml|txt|php|aspx?)[a-z]{2,6}\.gz)$")
_PICTURES = {f"image/{name}".encode() for name in ("bmp", "gif", "jpeg", "png", "webp", "x-icon")}
_SOUNDS = {f"audio/{name}".encode() for name in ("aiff", "midi", "mpeg", "wave")} | {b"application/ogg"}
_RECOGNISED = _PICTURES | _SOUNDS | {b"video/avi", b"video/mp4", b"video/webm"}


def declared_type(headers: Headers) -> tuple[str, str | None]:
    """The media type (empty if there is none) and the charset label of the Content-Type headers."""
    return _parse_content_type(",".join(headers.get_all("content-type"))[:1000])


@lru_cache(maxsize=256)
def _parse_content_type(header: str) -> tuple[str, str | None]:
    """Of several values the last valid one counts (Fetch, "extract a MIME type")."""
    media_type, charset = "", None
    for value in _VALUE.findall(header):
        essence = _ESSENCE.match(value)
        if not essence or essence[1] == "*/*":
            continue
        parameters = _PARAMETER.findall(value)
        label = next((quoted or bare for name, quoted, bare in parameters if name.lower() == "charset"), None)
        charset = label or (charset if essence[1].lower() == media_type else None)
        media_type = essence[1].lower()
    return media_type, charset


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def is_xml(media_type: str) -> bool:
    return media_type.endswith(("/xml", "+xml"))


def is_json(media_type: str) -> bool:
    return media_type in _JSON or media_type.endswith("+json")


def is_script(media_type: str) -> bool:
    """Some APIs send JSON under these types."""
    return media_type in _SCRIPT


def says_little(media_type: str) -> bool:
    """Whether servers use the type for anything, sitemaps and feeds included."""
    return (
        media_type == "text/plain" or media_type in _OPAQUE or media_type in _GZIP or media_type in _UNKNOWN
    )


def worth_reading(content_type: str | None, url: str) -> bool:
    """Whether a parser may have a use for the body, judged before it arrives."""
    media_type = _parse_content_type((content_type or "")[:1000])[0]
    if media_type.startswith("text/") or media_type in _UNKNOWN or is_xml(media_type) or is_json(media_type):
        return True
    if media_type not in _OPAQUE and media_type not in _GZIP and media_type not in _SCRIPT:
        return False
    path = path_of(url).partition("?")[0].lower()
    if media_type in _SCRIPT:
        return not path.endswith((".js", ".mjs"))
    if media_type in _GZIP or path.endswith(".gz"):  # any other name may hide a sitemap
        return not _COMMON_ARCHIVE.search(path)
    return bool(_MAY_BE_A_SITEMAP.search(path[-200:]))


def sniff(headers: Headers, body: bytes) -> str:
    media_type = declared_type(headers)[0]
    if media_type == "text/html":
        return media_type
    no_sniff = (headers.get("x-content-type-options") or "").partition(",")[0].strip().lower() == "nosniff"
    # The standard distrusts the exact words in which Apache once called any unknown file text/plain.
    sent = (headers.get_all("content-type")[-1] if media_type == "text/plain" else media_type).encode()
    found = extract_mime(body[:1445], content_types=(sent,), no_sniff=no_sniff, supported_types=_RECOGNISED)
    return str(found.decode())
