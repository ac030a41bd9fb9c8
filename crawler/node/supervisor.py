"""One node: keeps its workers running and its row fresh, until it is told to stop or the work is done."""

import os
import secrets
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from sqlalchemy import Connection, Engine

from crawler.model.errors import CrawlerError
from crawler.model.options import WorkerOptions
from crawler.node.pool import Pool
from crawler.store.fleet import nodes
from crawler.store.mysql.errors import is_database_error, is_disconnect, is_lock_conflict
from crawler.store.mysql.sql import Sql
from crawler.store.reports import status

T = TypeVar("T")

_HEARTBEAT_SECONDS = 2.0
_RATE_SECONDS = 5.0
_STOPPING_SECONDS = 20.0
_REPORTED = ("fetches", "seen_cache_hits", "seen_bloom_skips", "seen_lookups")


@dataclass(frozen=True, slots=True)
class StopCondition:
    """End when nothing is queued. With `crawl`, the paused rows of other crawls do not count."""

    crawl: str | None = None


class Supervisor:
    def __init__(
        self, engine: Engine, options: WorkerOptions, workers: int, stop_when: StopCondition | None
    ) -> None:
        self._engine, self.stop_when, self.workers = engine, stop_when, workers
        self._connection: Connection | None = None
        self._samples: deque[tuple[float, int]] = deque()
        self._started_at = self.ask(Sql.read_clock)
        self._options = replace(options, recrawls_due_by=self._started_at) if stop_when else options
        self.node_id = secrets.randbits(52)  # exact in the floating-point numbers of BI tools
        self.pool = Pool(self._options, self.node_id, workers)
        self.stop_requests = 0
        self.has_database = True
        self.ticked_at = time.monotonic()

    def run(self, on_tick: Callable[[], None] = lambda: None) -> bool:
        """Returns whether the work is done. One stop request lets workers finish; a second does not."""
        is_done, heartbeat_at = False, 0.0
        try:
            while not self.stop_requests and not is_done:
                if (now := time.monotonic()) >= heartbeat_at:
                    heartbeat_at = now + _HEARTBEAT_SECONDS
                    self.ask(self._report)
                self.pool.tend(0.05 if self.stop_when else 0.5)
                self._sample()
                is_done = self.stop_when is not None and bool(self.ask(self._is_done))
                on_tick()
        finally:
            self._stop()
        return is_done

    def _is_done(self, sql: Sql) -> bool:
        recrawls_due_by = self._started_at if "upkeep" in self._options.roles else None
        return status.is_idle(sql, self.stop_when.crawl if self.stop_when else None, recrawls_due_by)

    def _stop(self) -> None:
        self.pool.ask_to_stop()
        deadline = time.monotonic() + _STOPPING_SECONDS
        while self.pool.alive and self.stop_requests < 2 and time.monotonic() < deadline:
            with suppress(CrawlerError):  # the first worker has said it already
                self.pool.tend(0.05)
        self.pool.kill()
        if self.stop_requests < 2:
            self.ask(lambda sql: nodes.remove_node(sql, self.node_id))

    def _sample(self) -> None:
        self.ticked_at = now = time.monotonic()
        self._samples.append((now, self.fetches))
        while self._samples[0][0] < now - _RATE_SECONDS:
            self._samples.popleft()

    @property
    def fetches(self) -> int:
        return self.pool.totals()["fetches"]

    @property
    def pages_per_second(self) -> float:
        if len(self._samples) < 2:
            return 0.0
        (first_at, first), (last_at, last) = self._samples[0], self._samples[-1]
        return (last - first) / max(last_at - first_at, 1.0)

    def _report(self, sql: Sql) -> None:
        totals = self.pool.totals()
        self._started_at = self._started_at or sql.read_clock()
        values = {
            "name": socket.gethostname(),
            "pid": os.getpid(),
            "roles": ",".join(sorted(self._options.roles)),
            "engine": self._options.network.engine,
            "workers": self.workers,
            "started_at": self._started_at,
            "pages_per_second": round(self.pages_per_second, 1),
        }
        nodes.report_node(sql, self.node_id, values | {name: totals[name] for name in _REPORTED})

    def ask(self, query: Callable[[Sql], T]) -> T | None:
        """None while the database is away."""
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                Sql(self._connection).run("SET autocommit = 1, innodb_lock_wait_timeout = 1")
            answer = query(Sql(self._connection))
        except Exception as error:
            if not is_database_error(error) or not (is_disconnect(error) or is_lock_conflict(error)):
                raise
            self.close()
            self.has_database = False
            return None
        self.has_database = True
        return answer

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()
