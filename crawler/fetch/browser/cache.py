"""What the pages of a site have in common, so that each does not ask for it again."""

import re
import time
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from crawler.model.http import Exchange, Headers
from crawler.rules.hosts.robots import Robots

T = TypeVar("T")

LONGEST_SECONDS = 600.0
UNSTATED_SECONDS = 60.0
_MAX_AGE = re.compile(r"(?<![\w-])max-age=\"?([0-9]{1,12})")
_HARMLESS_VARY = {"", "accept", "accept-encoding", "accept-language", "origin", "user-agent"}


class Entry(NamedTuple, Generic[T]):
    value: T
    size: int
    fresh_until: float

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() < self.fresh_until


class LruCache(Generic[T]):
    """Drops what was used least recently."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: OrderedDict[Hashable, Entry[T]] = OrderedDict()

    def get(self, key: Hashable) -> Entry[T] | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: Hashable, value: T, size: int, seconds: float) -> None:
        if old := self._entries.pop(key, None):
            self._room += old.size
        self._entries[key] = Entry(value, size, time.monotonic() + seconds)
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1].size


class Cache:
    def __init__(self) -> None:
        self.files: LruCache[Exchange] = LruCache(32 * 2**20)
        self.robots: LruCache[Robots] = LruCache(4 * 2**20)

    def keep(self, key: Hashable, exchange: Exchange) -> None:
        response = exchange.response
        control = ",".join(response.headers.get_all("cache-control")).lower()
        varies = {name.strip() for name in ",".join(response.headers.get_all("vary")).lower().split(",")}
        is_lasting = response.status in (200, 301, 308) and not response.cut
        if not is_lasting or "no-store" in control or varies - _HARMLESS_VARY:
            return
        stated = _MAX_AGE.search(control)
        seconds = min(float(stated[1]), LONGEST_SECONDS) if stated else UNSTATED_SECONDS
        fields = [field for field in response.headers.fields if field[0].lower() != "set-cookie"]
        kept = exchange._replace(response=replace(response, headers=Headers(fields)))
        size = 2000 + len(response.body) + sum(len(name) + len(value) for name, value in fields)
        self.files.put(key, kept, size, 0.0 if "no-cache" in control else seconds)


def conditions(exchange: Exchange) -> dict[str, str]:
    headers = exchange.response.headers
    fields = {"If-None-Match": headers.get("etag"), "If-Modified-Since": headers.get("last-modified")}
    return {name: value for name, value in fields.items() if value}
