"""Giving rows to the URLs that crawls want. The unique key decides what is new."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from crawler.model.errors import ErrorCode
from crawler.model.work import Membership, Role
from crawler.rules.following import improves
from crawler.rules.keys import host_id, urgency
from crawler.rules.urls import host_of
from crawler.store.inbox import Note, leave_notes
from crawler.store.links.candidate import Candidate
from crawler.store.links.clearing import release_trapped
from crawler.store.links.gaps import find_gapped
from crawler.store.links.quotas import note_suspicion, within_quotas
from crawler.store.links.seeds import seeds_of
from crawler.store.mysql.sql import Sql, batched
from crawler.store.transaction import Transaction


@dataclass(slots=True)
class _Row:
    id: int
    download: bool
    is_admitted: bool
    is_trapped: bool
    memberships: dict[str, Membership] = field(default_factory=dict)


def discover(tx: Transaction, candidates: Sequence[Candidate]) -> set[int]:
    """Returns the sources that need another try, because a client's transaction holds one of their URLs."""
    if tx.conflicts >= 2:  # a lock that we cannot find: let the rest be recorded
        return {candidate.source_id for candidate in candidates}
    blocked = tx.cache.blocked_hashes
    held_up = {candidate.source_id for candidate in candidates if candidate.hash in blocked}
    candidates = [candidate for candidate in candidates if candidate.hash not in blocked]
    first: dict[bytes, Candidate] = {}
    for candidate in candidates:
        new, best = candidate.membership, first.setdefault(candidate.hash, candidate).membership
        if new.crawl == best.crawl and improves(new, best):
            first[candidate.hash] = candidate

    bloom, asks_always = tx.cache.bloom, tx.conflicts or tx.cache.shares_urls
    doubtful = [key for key, each in first.items() if note_suspicion(tx, each) or asks_always or key in bloom]
    tx.counts.update(seen_lookups=len(doubtful), seen_bloom_skips=len(first) - len(doubtful))
    rows = _look_up(tx, doubtful)
    if first:
        tx.cache.shares_urls = any(key not in bloom for key in rows)
    unknown = [candidate for candidate in first.values() if candidate.hash not in rows]
    gapped = find_gapped(tx, unknown)
    held_up |= {candidate.source_id for candidate in candidates if candidate.hash in gapped}
    rows |= _insert(tx, within_quotas(tx, [each for each in unknown if each.hash not in gapped]))
    bloom.update(rows)
    candidates = [candidate for candidate in candidates if candidate.hash in rows]
    _join_crawls(tx, candidates, rows)
    vouched_for = [each for each in candidates if rows[each.hash].is_trapped and each.vouches]
    busy = release_trapped(tx, {rows[each.hash].id for each in vouched_for})
    return held_up | {each.source_id for each in vouched_for if rows[each.hash].id in busy}


def _look_up(tx: Transaction, hashes: Collection[bytes]) -> dict[bytes, _Row]:
    rows: dict[bytes, _Row] = {}
    for hash, id, download, is_admitted, is_trapped, crawl, depth, seed_id, role in tx.rows_for(
        hashes,
        """SELECT u.url_hash, u.id, u.download, u.host IS NOT NULL,
                  u.state = 'skipped' AND u.error_code <=> 'trap', c.crawl, c.depth, c.seed_id, c.role
           FROM url u FORCE INDEX (url_is_unique) LEFT JOIN crawl_url c ON c.url_id = u.id
           WHERE u.url_hash IN :keys""",
    ):
        row = rows.setdefault(hash, _Row(id, download, is_admitted, is_trapped))
        if role:
            row.memberships[crawl] = Membership(crawl, depth, seed_id, Role(role))
    return rows


def _insert(tx: Transaction, new: list[Candidate]) -> dict[bytes, _Row]:
    new.sort(key=lambda candidate: candidate.hash)  # one order for all writers, or they deadlock
    tx.cache.attempted_hashes += [candidate.hash for candidate in new]
    columns = "url, host, crawl, depth, priority, download, state, error_code, error, created_at"
    tx.insert(f"INSERT IGNORE INTO url ({columns})", [(*_url_row(each), tx.now) for each in new])
    rows = _look_up(tx, [candidate.hash for candidate in new])
    members, queued, trapped, suspects = [], [], [], []
    inherited = _families_of(tx, {each.source_id for each in new if each.hops})
    for candidate in new:
        # Anyone else who gives a row its host commits a membership with it, so a row without one is ours.
        row, membership = rows.get(candidate.hash), candidate.membership
        if not row or row.memberships or not row.is_admitted:
            tx.cache.shares_urls = True
            continue
        row.memberships[membership.crawl] = membership
        members.append((row.id, *membership))
        if (found := candidate.suspicion) and found.allowance and not found.is_final:
            family = host_id(host_of(candidate.url)), found.pattern, found.kind, found.allowance
            suspects.append((row.id, *family, bool(candidate.trap)))
        elif (source := inherited.get(candidate.source_id)) and source[0] == host_id(host_of(candidate.url)):
            suspects.append((row.id, *source, False))
        if candidate.trap and candidate.suspicion:
            trapped.append((row.id, candidate.suspicion.pattern))
        else:
            host, rank = host_of(candidate.url), urgency(candidate.priority, membership.depth)
            queued.append((row.id, "ready", host_id(host), rank, candidate.hops, tx.now))
            tx.frontier.add_work(host, rank, budgeted=tx.policy.is_budgeted(membership))
    tx.insert("INSERT INTO crawl_url (url_id, crawl, depth, seed_id, role)", members)
    tx.insert("INSERT INTO trapped_url (url_id, pattern)", trapped)
    tx.insert("INSERT INTO suspect_url (url_id, host_id, pattern, kind, allowance, is_skipped)", suspects)
    tx.insert("INSERT INTO crawler_queue (id, stage, host_id, urgency, hops, queued_at)", queued)
    return rows


def _families_of(tx: Transaction, ids: Collection[int]) -> dict[int, tuple[int, str, str, int]]:
    """The page to which a suspect redirects is never skipped, but its content speaks for the family."""
    select = "SELECT url_id, host_id, pattern, kind, allowance FROM suspect_url WHERE url_id IN :keys"
    return {row.url_id: row[1:] for row in tx.rows_for(ids, select)}


def _url_row(new: Candidate) -> tuple[object, ...]:
    state = ("skipped", ErrorCode.TRAP, new.trap) if new.trap else ("queued", None, None)
    return new.url, host_of(new.url), *new.membership[:2], new.priority, new.download, *state


def _join_crawls(tx: Transaction, candidates: Sequence[Candidate], rows: dict[bytes, _Row]) -> None:
    """A known URL that is reached by another crawl or a better way gets a note, so that no lock is needed."""
    notes = {}
    for candidate in candidates:
        row, new = rows[candidate.hash], candidate.membership
        old = row.memberships.get(new.crawl)
        if not old or improves(new, old) or widens(tx, new, old) or candidate.download > row.download:
            notes[Note.reached(row.id, new, candidate.download)] = True
            row.memberships[new.crawl] = new
        if candidate.cache_key and not row.is_trapped:  # another kind of link may yet release it
            depth = min(old.depth, new.depth) if old and old.role is new.role else new.depth
            tx.seen[candidate.cache_key] = min(depth, tx.seen.get(candidate.cache_key, depth))
    leave_notes(tx, notes)


def widens(tx: Transaction, new: Membership, old: Membership) -> bool:
    """Whether `new` comes from a seed with a shorter prefix, which follows more of the page's links."""
    if new.seed_id == old.seed_id or new.role is not Role.PAGE or tx.policy.crawl_of(new).scope != "prefix":
        return False
    seeds = seeds_of(tx, [new, old])
    ours, theirs = seeds.get(new.seed_id), seeds.get(old.seed_id)
    return bool(ours and theirs and ours.covers_prefixes_of(theirs) and not theirs.covers_prefixes_of(ours))


def find_uncommitted(sql: Sql, hashes: Collection[bytes]) -> set[bytes]:
    """Which of these URLs an open transaction has inserted. Call it outside a transaction."""
    select, found = "SELECT url_hash FROM url WHERE url_hash IN :hashes", set()
    for part in batched(hashes):
        sql.run("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        found |= {*sql.column(select, hashes=part)} - {*sql.column(select, hashes=part)}
    return found
