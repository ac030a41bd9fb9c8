"""Watching for runs that have nothing left to fetch."""

import time

from crawler.store.mysql.sql import Sql
from crawler.store.runs import rows

_SECONDS = 0.5


class RunWatcher:
    def __init__(self) -> None:
        self._hints: dict[int, int | None] = {}
        self._due_at = 0.0

    def runs_to_close(self, sql: Sql, at_once: bool) -> list[int]:
        if (started_at := time.monotonic()) < self._due_at and not at_once:
            return []
        self._hints = {
            id: rows.find_unfinished(sql, crawl, since, self._hints.get(id) or 0)
            for id, crawl, since in rows.unclosed_runs(sql)
        }
        self._due_at = started_at + max(_SECONDS, 20 * (time.monotonic() - started_at))
        return [id for id, hint in self._hints.items() if hint is None]
