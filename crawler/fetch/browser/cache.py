"""What the pages of a site have in common, so that each does not ask for it again."""

import re
import time
from collections.abc import Hashable
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from crawler.model.http import Exchange, Headers
from crawler.rules.hosts.robots import Robots

LONGEST_SECONDS = 600.0
UNSTATED_SECONDS = 60.0
_MAX_AGE = re.compile(r"(?<![\w-])max-age=\"?([0-9]{1,12})")
_HARMLESS_VARY = {"", "accept", "accept-encoding", "accept-language", "origin", "user-agent"}


class Entry(NamedTuple):
    exchange: Exchange
    size: int
    fresh_until: float  # after that it serves a conditional request


class Cache:
    def __init__(self) -> None:
        self.files = LRUCache[Hashable, Entry](32 * 2**20, getsizeof=lambda entry: entry.size)
        # Each with its size.
        self.robots: TTLCache[Hashable, tuple[Robots, int]] = TTLCache(
            4 * 2**20, LONGEST_SECONDS, getsizeof=itemgetter(1)
        )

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
        if size <= self.files.maxsize:
            self.files[key] = Entry(kept, size, 0.0 if "no-cache" in control else time.monotonic() + seconds)


def conditions(exchange: Exchange) -> dict[str, str]:
    headers = exchange.response.headers
    fields = {"If-None-Match": headers.get("etag"), "If-Modified-Since": headers.get("last-modified")}
    return {name: value for name, value in fields.items() if value}
