"""Reading a Netscape cookies.txt or a Playwright storage state."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from crawler.fetch.identity.cookies import Cookie
from crawler.model.errors import CrawlerError, InvalidUrl
from crawler.rules.urls import canonical_typed, host_of, hostname_of, origin_of

_DOMAIN = re.compile(r"\.?(\[[0-9a-fA-F:.]+\]|[^\s:/@?#\\]+)(?::([0-9]{1,5}))?")


@dataclass(slots=True, repr=False)
class CookieFile:
    cookies: list[tuple[Cookie, int | None]] = field(default_factory=list)  # with the port, if one is named
    local_storage: dict[str, dict[str, str]] = field(default_factory=dict)  # by origin
    http_only: set[Cookie] = field(default_factory=set)


def read_secret_file(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise CrawlerError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CrawlerError(f"{path}, line {line}: the text is not UTF-8.") from None


def as_header_text(text: str) -> str:
    """Headers hold a character for each byte."""
    return text.encode().decode("latin-1")


def read_cookie_file(path: Path) -> CookieFile:
    text = read_secret_file(path)
    is_json = text.lstrip().startswith(("{", "[{", "[\n", "[\r", "[ ", "[]"))
    result = _parse_storage_state(text, path) if is_json else _parse_netscape(text, path)
    if not result.cookies and not result.local_storage:
        raise CrawlerError(f"{path} holds no cookies; export it again after logging in.")
    return result


def _parse_netscape(text: str, path: Path) -> CookieFile:
    result = CookieFile()
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.rstrip("\r").removeprefix("#HttpOnly_")
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        fields = line.split("\t")
        try:
            domain, subdomains, cookie_path, secure, expires, name, value = fields + [""] * (len(fields) == 6)
            if subdomains.upper() == "TRUE":
                domain = "." + domain.removeprefix(".")
            is_secure = secure.upper() == "TRUE"
            result.cookies.append(_cookie(name, value, domain, cookie_path, is_secure, float(expires or 0)))
            if raw.startswith("#HttpOnly_"):
                result.http_only.add(result.cookies[-1][0])
        except (ValueError, OverflowError, InvalidUrl):
            raise CrawlerError(
                f"{path}, line {number}: expected domain, TRUE or FALSE, path, TRUE or FALSE, expiry time, "
                "name and value, with a tab between each."
            ) from None
    return result


def _parse_storage_state(text: str, path: Path) -> CookieFile:
    try:
        state = json.loads(text)
    except json.JSONDecodeError as error:
        raise CrawlerError(f"{path}, line {error.lineno}: this is not valid JSON.") from None
    if isinstance(state, list):  # what Playwright's `context.cookies()` returns
        state = {"cookies": state}
    result = CookieFile()
    place = "the top level"
    try:
        for number, item in enumerate(state.get("cookies", ()), 1):
            place = f"cookie {number}"
            fields = (item["name"], item["value"], item["domain"], item.get("path", "/"))
            result.cookies.append(_cookie(*fields, bool(item.get("secure")), item.get("expires") or 0))
            if item.get("httpOnly"):
                result.http_only.add(result.cookies[-1][0])
        for number, item in enumerate(state.get("origins", ()), 1):
            place = f"origin {number}"
            if item["origin"].startswith(("http://", "https://")):
                entries = {str(entry["name"]): str(entry["value"]) for entry in item.get("localStorage", ())}
                result.local_storage[origin_of(canonical_typed(item["origin"]))] = entries
    except (ValueError, OverflowError, InvalidUrl, KeyError, TypeError, AttributeError):
        raise CrawlerError(f"{path}, {place}: this is not as in a Playwright storage state.") from None
    return result


def _cookie(
    name: str, value: str, domain: str, path: str, secure: bool, expires: float
) -> tuple[Cookie, int | None]:
    match = _DOMAIN.fullmatch(f"[{domain}]" if domain.startswith("::") else domain)
    if not match or not (name + value + path).isprintable():
        raise ValueError
    hostname = hostname_of(host_of(canonical_typed(f"http://{match[1]}/")))
    cookie = Cookie(
        as_header_text(name),
        as_header_text(value),
        f".{hostname}" if domain.startswith(".") else hostname,
        path or "/",
        secure,
        int(expires) if expires > 0 else None,
    )
    return cookie, int(match[2]) if match[2] else None
