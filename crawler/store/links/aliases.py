"""Rows that lead to another row: a typed spelling to its canonical URL, a redirect to its target.

Every hop is a row of its own and goes through the queue, so politeness, robots.txt and the guard apply to it.
The source waits in the stage `chain` until its target has ended.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from crawler.model.errors import ErrorCode
from crawler.model.work import Reach, State
from crawler.rules.following import role_of_redirect
from crawler.rules.keys import url_hash
from crawler.rules.retry import MAX_REDIRECTS
from crawler.rules.scope import Seed
from crawler.store.frontier.queue import lock_urls, readmit, requeue, set_stage
from crawler.store.inbox import LATER, Note, leave_notes
from crawler.store.links.alias_results import follow_targets, read_results, settle, write_results
from crawler.store.links.discovery import discover
from crawler.store.links.following import seeds_of
from crawler.store.links.quotas import Candidate
from crawler.store.mysql.sql import batched
from crawler.store.transaction import Transaction


@dataclass(slots=True)
class Lead:
    """A locked row, and where it leads."""

    id: int
    target: str
    kind: str  # as in `hop`
    reaches: Sequence[Reach]
    priority: int = 0
    download: bool = False
    hops: int = 0
    queued_at: datetime | None = None  # None when a stored hop is followed again
    is_refetch: bool = False
    reorders: bool = False  # its priority has been changed, so even 0 is passed on


@dataclass(slots=True)
class _Stop:
    state: str
    stage: str | None
    queued_at: datetime | None
    requested_at: datetime | None
    priority: int
    next_id: int | None


class Chains:
    """The known rows from some URLs to the ends of their chains, locked, so that none ends unnoticed."""

    def __init__(self, tx: Transaction, urls: Collection[str]) -> None:
        by_hash = {url_hash(url): url for url in urls}
        self.ids = {
            by_hash[hash]: id
            for part in batched(by_hash)
            for id, hash in tx.rows("SELECT id, url_hash FROM url WHERE url_hash IN :hashes", hashes=part)
        }
        self.stops: dict[int, _Stop] = {}
        self._busy: set[int] = set()
        level = set(self.ids.values())
        while level:
            locked, busy = lock_urls(tx, level)
            self._busy |= busy
            for part in batched(locked):
                for id, *values in tx.rows(
                    """SELECT u.id, u.state, q.stage, q.queued_at,
                              u.fetched_at - INTERVAL 1000 * COALESCE((
                                SELECT duration_ms FROM fetch_log FORCE INDEX (fetch_log_by_url)
                                WHERE url_id = u.id ORDER BY id DESC LIMIT 1), 0) MICROSECOND,
                              u.priority, h.dst_id FROM url u
                       LEFT JOIN crawler_queue q ON q.id = u.id LEFT JOIN hop h ON h.src_id = u.id
                       WHERE u.id IN :ids""",
                    ids=part,
                ):
                    self.stops[id] = _Stop(*values)
            level = {next_id for id in locked if (next_id := self._next(id))} - self.stops.keys() - self._busy

    def _next(self, id: int) -> int | None:
        stop = self.stops.get(id)
        return stop.next_id if stop and stop.stage in (None, "chain") else None

    def path(self, url: str) -> list[int]:
        path: list[int] = []
        id = self.ids.get(url)
        while id and id not in path:
            path.append(id)
            id = self._next(id)
        return path

    def is_busy(self, url: str) -> bool:
        return not self._busy.isdisjoint(self.path(url))


def lead_on(tx: Transaction, leads: Sequence[Lead]) -> None:
    if not leads:
        return
    set_stage(tx, [lead.id for lead in leads if lead.queued_at], "chain")
    held_up = discover(tx, _candidates(tx, [lead for lead in leads if not _is_endless(lead)]))
    leave_notes(
        tx,
        [Note.reached(each.id, r) for each in leads if each.id in held_up for r in each.reaches],
        after=LATER,
    )
    chains = Chains(tx, {lead.target for lead in leads})
    hops, stale, refetches = [], [], {}
    endings: dict[int, ErrorCode | None] = {}
    for lead in leads:
        target_id, comes_back = chains.ids.get(lead.target), lead.id in chains.path(lead.target)
        if target_id:
            hops.append((lead.id, target_id, lead.kind))
            if lead.id in chains.stops:
                chains.stops[lead.id].next_id = target_id
        else:
            stale.append(lead.id)
        if _is_endless(lead):
            endings[lead.id] = ErrorCode.REDIRECT_LOOP if comes_back else ErrorCode.TOO_MANY_REDIRECTS
        elif not target_id:
            if lead.id not in held_up:
                endings[lead.id] = None
        elif target := chains.stops.get(target_id):
            # A URL that comes up twice is no proof of a loop: the first visit may have set a cookie.
            if lead.queued_at and (comes_back or _is_outdated(target, lead)):
                refetches[target_id], target.stage = _hops_of_target(lead), "new"
            if lead.priority or lead.reorders:
                _pass_priority_on(tx, lead, chains)
        else:
            leave_notes(tx, [Note("settle", target_id)], after=LATER)
    tx.delete("hop", "src_id", stale)
    tx.upsert("hop", ("src_id", "dst_id", "kind"), hops)
    requeue(tx, refetches)
    _end(tx, endings)
    settle(tx, {*endings, *follow_targets(tx, [hop for hop in hops if hop[0] not in endings])})


def _is_endless(lead: Lead) -> bool:
    return lead.kind == "redirect" and lead.hops >= MAX_REDIRECTS


def _hops_of_target(lead: Lead) -> int:
    return lead.hops + (lead.kind == "redirect")


def _is_outdated(target: _Stop, lead: Lead) -> bool:
    """Whether the target should be fetched again for this lead's sake."""
    if not lead.queued_at:
        return False
    if target.stage:  # its request may be under way, and then it is older than the wish to fetch again
        return lead.is_refetch and target.queued_at is not None and target.queued_at < lead.queued_at
    is_inserted = any(reach.depth == 0 for reach in lead.reaches)
    if not (lead.is_refetch or (is_inserted and target.state != State.DONE)):
        return False
    return not (target.requested_at and target.requested_at >= lead.queued_at)


def _pass_priority_on(tx: Transaction, lead: Lead, chains: Chains) -> None:
    stops = {id: stop for id in chains.path(lead.target) if (stop := chains.stops.get(id))}
    if ids := [id for id, stop in stops.items() if stop.stage and stop.priority != lead.priority]:
        tx.run("UPDATE url SET priority = :value WHERE id IN :ids", value=lead.priority, ids=ids)
        readmit(tx, ids)


def _candidates(tx: Transaction, leads: Sequence[Lead]) -> list[Candidate]:
    seeds = seeds_of(tx, [reach for lead in leads for reach in lead.reaches if reach.depth])
    return [
        Candidate(
            lead.target,
            url_hash(lead.target),
            reach._replace(role=role),
            lead.id,
            priority=lead.priority,
            hops=_hops_of_target(lead),
            download=lead.download,
            may_be_trap=False,
        )
        for lead in leads
        for reach in lead.reaches
        if (
            role := role_of_redirect(
                lead.target, reach, tx.policy.of(reach.crawl), seeds.get(reach.seed_id) or Seed([])
            )
        )
    ]


def _end(tx: Transaction, endings: dict[int, ErrorCode | None]) -> None:
    """Ends redirects that go on for ever, and those whose target no crawl wants."""
    message = f"The redirects do not end within {MAX_REDIRECTS} hops; the view redirect_chain shows them."
    write_results(
        tx,
        [
            replace(
                result,
                state=State.FAILED if endings[id] else State.DONE,
                title=None,
                final_id=None,
                error_code=endings[id],
                error=message if endings[id] else None,
            )
            for id, result in read_results(tx, endings).items()
            if result.state == State.QUEUED
        ],
    )
