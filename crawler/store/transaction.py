"""One transaction of a worker, with the clock and the policy that hold in it."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from cachetools import TTLCache
from rbloom import Bloom
from sqlalchemy import Connection

from crawler.model.errors import CrawlerError
from crawler.model.run import Change
from crawler.model.turn import Fleet
from crawler.rules.policy import Policy
from crawler.rules.scope import Seed
from crawler.rules.seen import SeenCache
from crawler.store.frontier.changes import FrontierChanges
from crawler.store.mysql.sql import Sql
from crawler.store.policy import POLICY_CHECKSUM, load_policy

_ANY_UNREAD_NOTE = "EXISTS (SELECT 1 FROM crawler_inbox FORCE INDEX (inbox_in_order) WHERE due_at IS NULL)"
_TICK = 0.001  # of a DATETIME(3)
# Asks the plugins about the links of a page: a priority for each, or None to refuse it.
LinkPrioritizer = Callable[[str, Sequence[str]], Mapping[str, int | None]]


class LeaseLost(CrawlerError):
    """This worker's turns have been handed on. Nothing that it holds may be recorded."""


class Marks(NamedTuple):
    """The ids of `crawler_queue` and `crawler_inbox` up to which a client's open bulk insert reaches.

    Stepping over its rows takes long, so for a while a worker looks only above them.
    """

    queue_mark: int = 0
    inbox_mark: int = 0


@dataclass(slots=True)
class WorkerCache:
    """What a worker keeps between transactions. All of it may be lost at any time."""

    bloom: Bloom
    prioritize_links: LinkPrioritizer
    own_crawl: str | None = None  # whose fetches the command reports
    seen: SeenCache = field(default_factory=SeenCache)
    seeds: MutableMapping[int, Seed] = field(default_factory=lambda: TTLCache(maxsize=5000, ttl=60))
    fleet: Fleet = field(default_factory=Fleet)
    policy: Policy | None = None
    checksum: str = ""
    deletions: int | None = None
    # Whether others have lately added URLs that the filter lacks. A refused insert costs ten look-ups.
    shares_urls: bool = False
    marks: Marks | None = None
    blocked_hashes: set[bytes] = field(default_factory=set)  # of URLs that a client has inserted, uncommitted
    gapped: dict[bytes, float] = field(default_factory=dict)  # of URLs in a locked gap: when to try again
    attempted_hashes: list[bytes] = field(default_factory=list)


class Transaction(Sql):
    def __init__(self, connection: Connection, cache: WorkerCache, conflicts: int = 0) -> None:
        super().__init__(connection)
        self.cache = cache
        self.worker_id = 0
        self.conflicts = conflicts  # lock waits that have run out in earlier tries of the same work
        self.frontier = FrontierChanges()  # applied last, so that all workers lock in one order
        self.seen: dict[bytes, int] = {}  # for the cache, once committed
        self.changes: list[Change] = []  # for the feed, which is written after the frontier
        self.counts: Counter[str] = Counter()
        self.new_crawls: set[str] = set()

        self.run("BEGIN")
        self.asked_at = time.monotonic()
        now, checksum, deletions, has_unread_notes = self.rows(
            f"SELECT UTC_TIMESTAMP(3), {POLICY_CHECKSUM}, "
            "(SELECT value FROM crawler_state WHERE name = 'deletions'), "
            + ("TRUE" if cache.marks else _ANY_UNREAD_NOTE)
        )[0]
        self._answered_at = time.monotonic()
        self.now: datetime = now
        if not cache.policy or checksum != cache.checksum:
            cache.policy, cache.checksum = load_policy(self), checksum
        self.policy = cache.policy
        self.settings = self.policy.settings
        if deletions != cache.deletions:
            cache.deletions = deletions
            cache.seen.clear()
            cache.seeds.clear()
        self.trusts_cache = not has_unread_notes  # one of them may be a deletion

    @contextmanager
    def as_a_user(self) -> Iterator[None]:
        """Triggers fire and deletions cascade, which a worker's session otherwise switches off."""
        self.run("SET @crawler_worker = NULL, foreign_key_checks = 1")
        try:
            yield
        finally:
            if not self.connection.invalidated:
                self.run("SET @crawler_worker = 1, foreign_key_checks = 0")

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    # The two clocks are compared once, with the doubt of a round trip. Each conversion errs on its safe side.

    def latest_database_time(self, monotonic: float) -> datetime:
        """So that a delay is never shortened."""
        return self.after(monotonic - self.asked_at + _TICK)

    def earliest_database_time(self, monotonic: float) -> datetime:
        """So that a request never seems to follow a user's wish to fetch again that came after it."""
        return self.after(monotonic - self._answered_at - 2 * _TICK)

    def latest_local_time(self, moment: datetime) -> float:
        return self._answered_at + (moment - self.now).total_seconds()
