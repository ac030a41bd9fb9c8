"""Aliases are rows that lead to another: a typed spelling to its canonical URL, a redirect to its target.

Every hop is a row of its own and goes through the queue, so politeness, robots.txt and the guard apply to it.
The alias waits in the stage `chain` until its target has ended.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from crawler.model.errors import ErrorCode
from crawler.model.work import Membership, State
from crawler.rules.following import role_of_redirect
from crawler.rules.keys import url_hash
from crawler.rules.retry import MAX_REDIRECTS
from crawler.rules.scope import Seed
from crawler.store.frontier.queue import lock_urls, readmit, requeue, set_stage
from crawler.store.inbox import LATER, Note, leave_notes, retry_later
from crawler.store.links.alias_results import copy_results, update_aliases
from crawler.store.links.candidate import Candidate
from crawler.store.links.discovery import discover
from crawler.store.links.seeds import seeds_of
from crawler.store.transaction import Transaction
from crawler.store.url_results import read_results, write_results

_SELECT_TARGETS = """SELECT u.id, u.state, q.stage, q.queued_at,
      u.fetched_at - INTERVAL 1000 * COALESCE((
        SELECT duration_ms FROM fetch_log FORCE INDEX (fetch_log_by_url)
        WHERE url_id = u.id ORDER BY id DESC LIMIT 1), 0) MICROSECOND,
      u.priority, h.dst_id FROM url u
    LEFT JOIN crawler_queue q ON q.id = u.id LEFT JOIN hop h ON h.src_id = u.id WHERE u.id IN :keys"""


@dataclass(slots=True)
class Alias:
    """A locked row, and where it leads."""

    id: int
    target: str
    kind: str  # as in `hop`
    memberships: Sequence[Membership]
    priority: int = 0
    download: bool = False
    hops: int = 0
    queued_at: datetime | None = None  # None when a stored hop is followed again
    is_refetch: bool = False
    reorders: bool = False  # its priority has been changed, so even 0 is passed on


@dataclass(slots=True)
class _Row:
    state: str
    stage: str | None
    queued_at: datetime | None
    requested_at: datetime | None
    priority: int
    next_id: int | None


class LockedTargets:
    """The known rows from some URLs to the ends of their chains, locked, so that none ends unnoticed."""

    def __init__(self, tx: Transaction, urls: Collection[str]) -> None:
        by_hash = {url_hash(url): url for url in urls}
        found = tx.rows_for(by_hash, "SELECT id, url_hash FROM url WHERE url_hash IN :keys")
        self.ids = {by_hash[hash]: id for id, hash in found}
        self.rows: dict[int, _Row] = {}
        self._busy: set[int] = set()
        level = set(self.ids.values())
        while level:
            locked, busy = lock_urls(tx, level)
            self._busy |= busy
            self.rows |= {id: _Row(*values) for id, *values in tx.rows_for(locked, _SELECT_TARGETS)}
            level = {next_id for id in locked if (next_id := self._next(id))} - self.rows.keys() - self._busy

    def _next(self, id: int) -> int | None:
        row = self.rows.get(id)
        return row.next_id if row and row.stage in (None, "chain") else None

    def path(self, url: str) -> list[int]:
        path: list[int] = []
        id = self.ids.get(url)
        while id and id not in path:
            path.append(id)
            id = self._next(id)
        return path

    def is_busy(self, url: str) -> bool:
        return not self._busy.isdisjoint(self.path(url))


def follow_aliases(tx: Transaction, aliases: Sequence[Alias]) -> None:
    if not aliases:
        return
    set_stage(tx, [alias.id for alias in aliases if alias.queued_at], "chain")
    held_up = discover(tx, _candidates(tx, [alias for alias in aliases if not _is_endless(alias)]))
    retry_later(tx, {alias.id: alias.memberships for alias in aliases if alias.id in held_up})
    targets = LockedTargets(tx, {alias.target for alias in aliases})
    hops, stale, refetches = [], [], {}
    endings: dict[int, ErrorCode | None] = {}
    for alias in aliases:
        target_id, comes_back = targets.ids.get(alias.target), alias.id in targets.path(alias.target)
        if target_id:
            hops.append((alias.id, target_id, alias.kind))
            if alias.id in targets.rows:
                targets.rows[alias.id].next_id = target_id
        else:
            stale.append(alias.id)
        if _is_endless(alias):
            endings[alias.id] = ErrorCode.REDIRECT_LOOP if comes_back else ErrorCode.TOO_MANY_REDIRECTS
        elif not target_id:
            if alias.id not in held_up:
                endings[alias.id] = None
        elif target := targets.rows.get(target_id):
            # A URL that comes up twice is no proof of a loop: the first visit may have set a cookie.
            if alias.queued_at and (comes_back or _is_outdated(target, alias)):
                refetches[target_id], target.stage = _hops_of_target(alias), "new"
            if alias.priority or alias.reorders:
                _pass_priority_on(tx, alias, targets)
        else:
            leave_notes(tx, [Note("settle", target_id)], after=LATER)
    tx.delete("hop", "src_id", stale)
    tx.upsert("hop", ("src_id", "dst_id", "kind"), hops)
    requeue(tx, refetches)
    _end(tx, endings)
    update_aliases(tx, {*endings, *copy_results(tx, [hop for hop in hops if hop[0] not in endings])})


def _is_endless(alias: Alias) -> bool:
    return alias.kind == "redirect" and alias.hops >= MAX_REDIRECTS


def _hops_of_target(alias: Alias) -> int:
    return alias.hops + (alias.kind == "redirect")


def _is_outdated(target: _Row, alias: Alias) -> bool:
    """Whether the target should be fetched again for this alias's sake."""
    if not alias.queued_at:
        return False
    if target.stage:  # its request may be under way, and then it is older than the wish to fetch again
        return alias.is_refetch and target.queued_at is not None and target.queued_at < alias.queued_at
    is_inserted = any(membership.depth == 0 for membership in alias.memberships)
    if not (alias.is_refetch or (is_inserted and target.state != State.DONE)):
        return False
    return not (target.requested_at and target.requested_at >= alias.queued_at)


def _pass_priority_on(tx: Transaction, alias: Alias, targets: LockedTargets) -> None:
    rows = {id: row for id in targets.path(alias.target) if (row := targets.rows.get(id))}
    if ids := [id for id, row in rows.items() if row.stage and row.priority != alias.priority]:
        tx.run("UPDATE url SET priority = :value WHERE id IN :ids", value=alias.priority, ids=ids)
        readmit(tx, ids)


def _candidates(tx: Transaction, aliases: Sequence[Alias]) -> list[Candidate]:
    seeds = seeds_of(tx, [each for alias in aliases for each in alias.memberships if each.depth])
    candidates = []
    for alias in aliases:
        for source in alias.memberships:
            seed, hash = seeds.get(source.seed_id) or Seed([]), url_hash(alias.target)
            if role := role_of_redirect(alias.target, source, tx.policy.for_crawl(source.crawl), seed):
                target = Candidate(
                    alias.target, hash, source._replace(role=role), alias.id, may_be_trap=False
                )
                target.priority, target.download = alias.priority, alias.download
                target.hops = _hops_of_target(alias)
                candidates.append(target)
    return candidates


def _end(tx: Transaction, endings: dict[int, ErrorCode | None]) -> None:
    """Ends redirects that go on for ever, and those whose target no crawl wants."""
    message = f"The redirects do not end within {MAX_REDIRECTS} hops; the view redirect_chain shows them."
    results = [result for result in read_results(tx, endings).values() if result.state == State.QUEUED]
    for result in results:
        result.title = result.final_id = None
        result.error_code = endings[result.id]
        result.state, result.error = (State.FAILED, message) if result.error_code else (State.DONE, None)
    write_results(tx, results)
