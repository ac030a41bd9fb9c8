"""Giving rows to the URLs that crawls want. The unique key decides what is new."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from crawler.model.errors import ErrorCode
from crawler.model.work import Reach, Role
from crawler.rules.following import improves
from crawler.rules.keys import host_id, urgency
from crawler.rules.urls import host_of
from crawler.store.inbox import Note, leave_notes
from crawler.store.links import quotas
from crawler.store.links.gaps import find_gapped
from crawler.store.links.quotas import Candidate
from crawler.store.links.seeds import load_seeds
from crawler.store.mysql.sql import Sql, batched
from crawler.store.transaction import Transaction


@dataclass(slots=True)
class _Row:
    id: int
    download: bool
    is_admitted: bool
    reaches: dict[str, Reach] = field(default_factory=dict)


def discover(tx: Transaction, candidates: Sequence[Candidate]) -> set[int]:
    """Returns the sources that need another try, because a client's transaction holds one of their URLs."""
    if tx.conflicts >= 2:  # a lock that we cannot find: let the rest be recorded
        return {candidate.source_id for candidate in candidates}
    blocked = tx.memory.blocked_hashes
    held_up = {candidate.source_id for candidate in candidates if candidate.hash in blocked}
    candidates = [candidate for candidate in candidates if candidate.hash not in blocked]
    first: dict[bytes, Candidate] = {}
    for candidate in candidates:
        best = first.setdefault(candidate.hash, candidate)
        if best.reach.crawl == candidate.reach.crawl and improves(candidate.reach, best.reach):
            first[candidate.hash] = candidate

    bloom = tx.memory.bloom
    doubtful = [
        hash for hash, each in first.items() if quotas.examine(tx, each) or tx.conflicts or hash in bloom
    ]
    tx.counts.update(seen_lookups=len(doubtful), seen_bloom_skips=len(first) - len(doubtful))
    rows = _look_up(tx, doubtful)
    gapped = find_gapped(tx, [candidate for hash, candidate in first.items() if hash not in rows])
    held_up |= {candidate.source_id for candidate in candidates if candidate.hash in gapped}
    new = quotas.admit(tx, [each for hash, each in first.items() if hash not in rows and hash not in gapped])
    rows |= _insert(tx, new)
    bloom.update(rows)
    _join_crawls(tx, [candidate for candidate in candidates if candidate.hash in rows], rows)
    return held_up


def _look_up(tx: Transaction, hashes: Collection[bytes]) -> dict[bytes, _Row]:
    rows: dict[bytes, _Row] = {}
    for part in batched(hashes):
        for hash, id, download, is_admitted, crawl, depth, seed_id, role in tx.rows(
            """SELECT u.url_hash, u.id, u.download, u.host IS NOT NULL, c.crawl, c.depth, c.seed_id, c.role
               FROM url u FORCE INDEX (url_is_unique) LEFT JOIN crawl_url c ON c.url_id = u.id
               WHERE u.url_hash IN :hashes""",
            hashes=part,
        ):
            row = rows.setdefault(hash, _Row(id, download, is_admitted))
            if role:
                row.reaches[crawl] = Reach(crawl, depth, seed_id, Role(role))
    return rows


def _insert(tx: Transaction, new: list[Candidate]) -> dict[bytes, _Row]:
    new.sort(key=lambda candidate: candidate.hash)  # one order for all writers, or they deadlock
    tx.memory.attempted_hashes += [candidate.hash for candidate in new]
    tx.insert(
        "INSERT IGNORE INTO url "
        "(url, host, crawl, depth, priority, download, state, error_code, error, created_at)",
        (
            (each.url, host_of(each.url), each.reach.crawl, each.reach.depth, each.priority, each.download)
            + (
                ("skipped", ErrorCode.TRAP, each.trap, tx.now)
                if each.trap
                else ("queued", None, None, tx.now)
            )
            for each in new
        ),
    )
    rows = _look_up(tx, [candidate.hash for candidate in new])
    memberships, queued = [], []
    for candidate in new:
        # Anyone else who gives a row its host commits a membership with it, so a row without one is ours.
        row, reach = rows.get(candidate.hash), candidate.reach
        if not row or row.reaches or not row.is_admitted:
            continue
        row.reaches[reach.crawl] = reach
        memberships.append((row.id, *reach))
        if not candidate.trap:
            host, rank = host_of(candidate.url), urgency(candidate.priority, reach.depth)
            queued.append((row.id, "ready", host_id(host), rank, candidate.hops, tx.now))
            tx.schedule.feed(
                host, rank, budgeted=reach.depth > 0 and tx.policy.of(reach.crawl).crawl.scope == "any"
            )
    tx.insert("INSERT INTO crawl_url (url_id, crawl, depth, seed_id, role)", memberships)
    tx.insert("INSERT INTO crawler_queue (id, stage, host_id, urgency, hops, queued_at)", queued)
    return rows


def _join_crawls(tx: Transaction, candidates: Sequence[Candidate], rows: dict[bytes, _Row]) -> None:
    """A known URL that is reached by another crawl or a better way gets a note, so that no lock is needed."""
    notes = {}
    for candidate in candidates:
        row, reach = rows[candidate.hash], candidate.reach
        old = row.reaches.get(reach.crawl)
        if not old or improves(reach, old) or widens(tx, reach, old) or candidate.download > row.download:
            notes[Note.reached(row.id, reach, candidate.download)] = True
            row.reaches[reach.crawl] = reach
        if candidate.cache_key:
            depth = min(old.depth, reach.depth) if old and old.role is reach.role else reach.depth
            tx.seen[candidate.cache_key] = min(depth, tx.seen.get(candidate.cache_key, depth))
    leave_notes(tx, notes)


def widens(tx: Transaction, new: Reach, old: Reach) -> bool:
    """Whether `new` comes from a seed with a shorter prefix, which follows more of the page's links."""
    if (
        new.seed_id == old.seed_id
        or new.role is not Role.PAGE
        or tx.policy.of(new.crawl).crawl.scope != "prefix"
    ):
        return False
    seeds = load_seeds(tx, {new.seed_id, old.seed_id})
    ours, theirs = seeds.get(new.seed_id), seeds.get(old.seed_id)
    return bool(ours and theirs and ours.covers_prefixes_of(theirs) and not theirs.covers_prefixes_of(ours))


def find_uncommitted(sql: Sql, hashes: Collection[bytes]) -> set[bytes]:
    """Which of these URLs an open transaction has inserted. Call it outside a transaction."""
    select, found = "SELECT url_hash FROM url WHERE url_hash IN :hashes", set()
    for part in batched(hashes):
        sql.run("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        found |= {*sql.column(select, hashes=part)} - {*sql.column(select, hashes=part)}
    return found
