"""Acting on what users have done through SQL since the last look."""

from collections import defaultdict
from collections.abc import Sequence

from crawler.model.work import Reach, Role
from crawler.store import inbox
from crawler.store.admit import new_rows as admission
from crawler.store.admit.joining import join_crawls, schedule_recrawls, submitted_known_urls
from crawler.store.frontier.hosts import reconsider
from crawler.store.frontier.queue import lock_urls, read_reaches
from crawler.store.inbox import LATER, Note, leave_notes
from crawler.store.links.alias_results import settle
from crawler.store.links.quotas import forget_counts
from crawler.store.transaction import Transaction

BATCH = 500
_WALK = 200

# An SQL expression.
ANY_WAITING = f"({inbox.ANY_DUE} OR {admission.ANY_NEW})"


def take_in(tx: Transaction) -> bool:
    """Returns whether more is waiting."""
    notes = inbox.take_notes(tx, BATCH)
    by_kind: dict[str, list[Note]] = defaultdict(list)
    for note in notes:
        by_kind[note.kind].append(note)
    if deleted := by_kind["deleted"]:
        _forget(tx, deleted)
    _settle(tx, {note.url_id or 0 for note in by_kind["settle"] + deleted})
    admitted = admission.admit_new_rows(tx, BATCH)
    walked = [each for note in {*by_kind["widened"]} for each in _walk_again(tx, note)]
    join_crawls(tx, submitted_known_urls(tx, by_kind["submitted"]) + by_kind["reached"] + walked)
    _cancel_respelled(tx, {note.seed_id for note in deleted if note.seed_id})
    for note in {*by_kind["recrawl"]}:
        _reschedule(tx, note)
    if hosts := {note.host for note in by_kind["politeness"]}:
        reconsider(tx, None if None in hosts else {host for host in hosts if host})
    return admitted == BATCH or len(notes) >= BATCH or bool(walked)


def _forget(tx: Transaction, deleted: Sequence[Note]) -> None:
    tx.run("INSERT INTO crawler_state VALUES ('deletions', 1) ON DUPLICATE KEY UPDATE value = value + 1")
    forget_counts(tx, {note.host for note in deleted if note.host})


def _cancel_respelled(tx: Transaction, targets: set[int]) -> None:
    """Deletes the unanswered rows that were made for deleted spellings alone. In doubt, a row stays."""
    if not targets:
        return
    locked, _ = lock_urls(tx, targets)
    ids = tx.column(
        """SELECT id FROM url u WHERE id IN :ids AND state = 'queued' AND final_id IS NULL
           AND NOT EXISTS (SELECT 1 FROM hop WHERE dst_id = u.id)
           AND NOT EXISTS (SELECT 1 FROM crawl_url c JOIN url s ON s.id = c.seed_id WHERE c.url_id = u.id)
           AND NOT EXISTS (SELECT 1 FROM crawler_inbox WHERE url_hash = u.url_hash OR url_id = u.id)
           AND NOT EXISTS (SELECT 1 FROM crawler_queue q JOIN url n ON n.id = q.id
                           WHERE q.stage = 'new' AND n.host IS NULL)""",
        ids=locked,
    )
    if ids:  # a worker's session does not cascade by default
        tx.run("SET foreign_key_checks = 1")
        try:
            tx.delete("url", "id", ids)
        finally:
            if not tx.connection.invalidated:
                tx.run("SET foreign_key_checks = 0")


def _settle(tx: Transaction, ids: set[int]) -> None:
    _, busy = lock_urls(tx, ids)
    leave_notes(tx, [Note("settle", id) for id in busy], after=LATER)
    settle(tx, ids - busy)


def _next_members(tx: Transaction, note: Note) -> list[tuple[int, Reach]]:
    """A crawl may be huge, so a note about one covers a few rows and leaves a note for the rest."""
    rows = tx.rows(
        "SELECT url_id, crawl, depth, seed_id, role FROM crawl_url FORCE INDEX (PRIMARY) "
        "WHERE url_id > :after AND (:crawl IS NULL OR crawl = :crawl) ORDER BY url_id LIMIT :limit",
        after=note.url_id or 0,
        crawl=note.crawl,
        limit=_WALK,
    )
    if len(rows) == _WALK:  # the last URL comes up again, in case the limit split its crawls
        leave_notes(tx, [note._replace(url_id=max(rows[-1][0] - 1, rows[0][0]))])
    return [(id, Reach(crawl, depth, seed_id, Role(role))) for id, crawl, depth, seed_id, role in rows]


def _walk_again(tx: Transaction, note: Note) -> list[Note]:
    """After a crawl's limits were widened, its pages may have links that it now wants."""
    return [Note.reached(id, reach) for id, reach in _next_members(tx, note)]


def _reschedule(tx: Transaction, note: Note) -> None:
    members = [(id, reach.crawl) for id, reach in _next_members(tx, note)]
    locked, busy = lock_urls(tx, [id for id, _ in members])
    if busy:
        leave_notes(tx, [note._replace(url_id=min(busy) - 1)], after=4 * LATER)
    schedule_recrawls(tx, [member for member in members if member[0] in locked], only_sooner=False)
    shared = [
        (id, r.crawl)
        for id, reaches in read_reaches(tx, locked).items()
        for r in reaches
        if r.crawl != note.crawl
    ]
    schedule_recrawls(tx, shared, only_sooner=True)
