"""The cookies of one site (RFC 6265), in a form that workers can share as JSON."""

import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from crawler.model.http import Headers
from crawler.rules.retry import http_date
from crawler.rules.urls import domain_of, host_of, hostname_of, path_of

MAX_COOKIES = 100
MAX_JAR_BYTES = 32 * 1024
_OLDEST_KEPT = 5
_MAX_COOKIE_BYTES = 4096
_MAX_ATTRIBUTE_BYTES = 1024
_MAX_LIFETIME = 400 * 86_400

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")


class Cookie(NamedTuple):
    name: str
    value: str
    domain: str  # a leading dot takes in subdomains
    path: str = "/"
    secure: bool = False
    expires: int | None = None  # Unix time
    created: int = 0  # microseconds; orders the header, since JSON in MySQL keeps no order

    def __repr__(self) -> str:
        return f"Cookie({self.name!r} for {self.domain})"

    @property
    def key(self) -> str:
        return f"{self.name}={self.domain}{self.path}"

    def is_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def covers(self, hostname: str) -> bool:
        return f".{hostname}".endswith(self.domain) if self.domain[:1] == "." else hostname == self.domain

    def covers_path(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


class Jar:
    """`state` is the earlier results of `take_changes`, merged. Entries that make no sense are ignored."""

    __slots__ = ("_changes", "_clock", "_cookies")

    def __init__(self, state: dict[str, Any] | None = None, clock: Callable[[], float] = time.time) -> None:
        self._cookies: dict[str, Cookie] = {}
        self._changes: dict[str, Any] = {}
        self._clock = clock
        for entry in state.values() if state else ():
            match entry:
                case [str(), str(), str(), str(), int(), int() | None, int()]:
                    cookie = Cookie(*entry)
                    self._cookies[cookie.key] = cookie

    def header(self, url: str) -> str | None:
        """The value of the Cookie header for a canonical URL."""
        if not self._cookies:
            return None
        hostname, path = _place_of(url)
        is_secure, now = url.startswith("https:"), self._clock()
        cookies = [
            cookie
            for cookie in self._cookies.values()
            if cookie.covers(hostname) and cookie.covers_path(path)
            if (is_secure or not cookie.secure) and not cookie.is_expired(now)
        ]
        cookies.sort(key=lambda cookie: (-len(cookie.path), cookie.created))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in cookies) or None

    def accept(self, url: str, headers: Headers) -> None:
        if lines := headers.get_all("set-cookie"):
            now = self._clock()
            for line in lines[-MAX_COOKIES:]:
                if cookie := parse_set_cookie(line, url, now):
                    self.put(cookie)
            self._trim(now)

    def put(self, cookie: Cookie) -> None:
        now = self._clock()
        old = self._cookies.get(cookie.key)
        if cookie.is_expired(now):
            if old:
                self._remove(old)
        elif old is None or not _is_renewal(old, cookie, now):
            newest = max((other.created for other in self._cookies.values()), default=0)
            cookie = cookie._replace(created=old.created if old else max(int(now * 1e6), newest + 1))
            self._cookies[cookie.key] = cookie
            self._changes[cookie.key] = list(cookie)

    def take_changes(self) -> dict[str, Any]:
        """A JSON merge patch of the state since the last call: a key for each cookie, None if it is gone."""
        changes, self._changes = self._changes, {}
        return changes

    def _remove(self, cookie: Cookie) -> None:
        del self._cookies[cookie.key]
        self._changes[cookie.key] = None

    def _trim(self, now: float) -> None:
        """Keep the newest, so that a full jar takes the cookie which a redirect asks for.

        The oldest few are kept too: a session comes first, and a cookie for each page must not oust it.
        """
        by_age = sorted(self._cookies.values(), key=lambda cookie: cookie.created)
        count = size = 0
        for cookie in by_age[:_OLDEST_KEPT] + by_age[_OLDEST_KEPT:][::-1]:
            cost = len(cookie.key) + len(cookie.value)
            if not cookie.is_expired(now) and count < MAX_COOKIES and size + cost <= MAX_JAR_BYTES:
                count, size = count + 1, size + cost
            else:
                self._remove(cookie)


def _is_renewal(old: Cookie, new: Cookie, now: float) -> bool:
    """Many sites send the same cookie with every page. That is not worth a write to the database."""
    if (old.value, old.secure) != (new.value, new.secure):
        return False
    if old.expires is None or new.expires is None:
        return old.expires == new.expires
    return abs(new.expires - old.expires) <= (new.expires - now) / 20


def _place_of(url: str) -> tuple[str, str]:
    return hostname_of(host_of(url)), path_of(url).partition("?")[0]


def parse_set_cookie(line: str, url: str, now: float) -> Cookie | None:
    """None for a cookie that `url` may not set."""
    pair, *parts = line.split(";")
    name, value = (text.strip(" \t") for text in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not (name or value) or len(name) + len(value) > _MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = {
        key.strip(" \t").lower(): text.strip(" \t")
        for key, _, text in (part.partition("=") for part in parts)
        if len(text) <= _MAX_ATTRIBUTE_BYTES
    }
    hostname, request_path = _place_of(url)
    domain = _domain(attributes.get("domain", ""), hostname, domain_of(host_of(url)))
    if domain is None:
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = request_path.rpartition("/")[0] or "/"
    return Cookie(name, value, domain, path, "secure" in attributes, _expiry(attributes, now))


def _domain(attribute: str, hostname: str, site: str) -> str | None:
    wanted = attribute.lower().removeprefix(".")
    if not wanted:
        return hostname
    is_within_site = f".{wanted}".endswith(f".{site}")
    return f".{wanted}" if is_within_site and f".{hostname}".endswith(f".{wanted}") else None


def _expiry(attributes: dict[str, str], now: float) -> int | None:
    if _MAX_AGE.fullmatch(max_age := attributes.get("max-age", "")):
        seconds = min(int(max_age), _MAX_LIFETIME)
        return int(now) + 1 + seconds if seconds > 0 else 0
    expires = http_date(attributes.get("expires", ""))
    return int(min(expires.timestamp(), now + _MAX_LIFETIME)) if expires else None
