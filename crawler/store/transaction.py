"""One transaction of a worker, with the clock and the policy that hold in it."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from rbloom import Bloom
from sqlalchemy import Connection

from crawler.model.errors import CrawlerError
from crawler.rules.policy import Policy
from crawler.rules.scope import Seed
from crawler.rules.seen import SeenCache
from crawler.store.frontier.changes import Schedule
from crawler.store.mysql.sql import Sql
from crawler.store.policy import FINGERPRINT, load_policy

Judge = Callable[[str, Sequence[str]], Mapping[str, int | None]]  # asks the plugins about a page's links


class LeaseLost(CrawlerError):
    """This worker's turns have been handed on. Nothing that it holds may be recorded."""


@dataclass(slots=True)
class Memory:
    """What a worker keeps between transactions. All of it may be lost at any time."""

    bloom: Bloom
    judge_links: Judge
    seen: SeenCache = field(default_factory=SeenCache)
    seeds: dict[int, tuple[Seed, float]] = field(default_factory=dict)
    policy: Policy | None = None
    fingerprint: str = ""
    deletions: int | None = None
    blocked_hashes: set[bytes] = field(default_factory=set)  # of URLs that a client has inserted, uncommitted
    gapped: dict[bytes, float] = field(default_factory=dict)  # of URLs in a locked gap: when to try again
    attempted_hashes: list[bytes] = field(default_factory=list)


class Transaction(Sql):
    def __init__(self, connection: Connection, memory: Memory, conflicts: int = 0) -> None:
        super().__init__(connection)
        self.memory = memory
        self.worker_id = 0
        self.conflicts = conflicts  # lock waits that have run out in earlier tries of the same work
        self.schedule = Schedule()
        self.seen: dict[bytes, int] = {}  # for the cache, once committed
        self.counts: Counter[str] = Counter()
        self.new_crawls: set[str] = set()

        self.run("BEGIN")
        self.asked_at = time.monotonic()
        now, fingerprint, deletions, has_unread_notes = self.rows(
            f"SELECT UTC_TIMESTAMP(3), {FINGERPRINT}, "
            "(SELECT value FROM crawler_state WHERE name = 'deletions'), "
            "EXISTS (SELECT 1 FROM crawler_inbox FORCE INDEX (inbox_in_order) WHERE due_at IS NULL)"
        )[0]
        self._answered_at = time.monotonic()
        self.now: datetime = now
        if not memory.policy or fingerprint != memory.fingerprint:
            memory.policy, memory.fingerprint = load_policy(self), fingerprint
        self.policy = memory.policy
        self.settings = self.policy.settings
        if deletions != memory.deletions:
            memory.deletions = deletions
            memory.seen.clear()
            memory.seeds.clear()
        self.trusts_cache = not has_unread_notes  # one of them may be a deletion

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    # Both conversions err towards later, so that a slow round trip never shortens a delay.

    def database_time(self, monotonic: float) -> datetime:
        return self.after(monotonic - self.asked_at + 0.001)

    def local_time(self, moment: datetime) -> float:
        return self._answered_at + (moment - self.now).total_seconds()
