"""Passing a row's result up to the spellings and redirects that lead to it."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from datetime import datetime
from operator import attrgetter

from crawler.model.errors import ErrorCode
from crawler.model.work import State
from crawler.store.frontier.queue import dequeue, lock_urls
from crawler.store.inbox import LATER, Note, leave_notes
from crawler.store.mysql.sql import Sql, batched
from crawler.store.transaction import Transaction

ENDLESS = (ErrorCode.REDIRECT_LOOP, ErrorCode.TOO_MANY_REDIRECTS)
_TEXT = "CHARACTER SET utf8mb4"


@dataclass(slots=True)
class Result:
    """The columns of `url` that fetching fills in."""

    id: int
    state: str
    title: str | None
    http_status: int | None
    error_code: str | None
    error: str | None
    fail_cnt: int
    content_type: str | None
    redirect_to: str | None
    final_id: int | None
    fetched_at: datetime | None
    changed_at: datetime | None
    next_fetch_at: datetime | None


RESULT_COLUMNS = ", ".join(f"u.{field.name}" for field in fields(Result))
_values = attrgetter(*(field.name for field in fields(Result)))
_TYPES = {
    "state": f"VARCHAR(8) {_TEXT}",
    "title": f"TEXT {_TEXT}",
    "http_status": "INT",
    "error_code": f"VARCHAR(32) {_TEXT}",
    "error": f"TEXT {_TEXT}",
    "fail_cnt": "INT",
    "content_type": f"VARCHAR(255) {_TEXT}",
    "redirect_to": f"TEXT {_TEXT}",
    "final_id": "BIGINT",
    "fetched_at": "DATETIME(3)",
    "changed_at": "DATETIME(3)",
    "next_fetch_at": "DATETIME(3)",
}


def read_results(sql: Sql, ids: Collection[int]) -> dict[int, Result]:
    select = f"SELECT {RESULT_COLUMNS} FROM url u WHERE u.id IN :ids"
    return {row[0]: Result(*row) for part in batched(ids) for row in sql.rows(select, ids=part)}


def write_results(sql: Sql, results: Collection[Result]) -> None:
    """Also dequeues the rows that have ended."""
    sql.update("url", _TYPES, [_values(result) for result in results])
    dequeue(sql, [result.id for result in results if result.state != State.QUEUED])


def settle(tx: Transaction, ids: Collection[int]) -> None:
    """`ids` are locked or deleted. Each level is locked before the next is read, so no new hop is missed."""
    level, visited = set(ids), set(ids)
    while level:
        hops = [
            hop
            for part in batched(level)
            for hop in tx.rows("SELECT src_id, dst_id, kind FROM hop WHERE dst_id IN :ids", ids=part)
            if hop[0] not in visited
        ]
        level = follow_targets(tx, hops)
        visited |= level


def follow_targets(tx: Transaction, hops: Collection[tuple[int, int, str]]) -> set[int]:
    """Gives the source of each hop the result of its target, if that has one. Returns the changed rows."""
    if not hops:
        return set()
    targets = read_results(tx, {dst_id for _, dst_id, _ in hops})
    hops = [hop for hop in hops if hop[1] not in targets or targets[hop[1]].state != State.QUEUED]
    locked, busy = lock_urls(tx, [src_id for src_id, _, _ in hops])
    leave_notes(tx, {Note("settle", dst_id) for src_id, dst_id, _ in hops if src_id in busy}, after=LATER)
    sources = read_results(tx, locked)
    for part in batched(locked):  # a row that is to be fetched again will find its own way
        for id in tx.column("SELECT id FROM crawler_queue WHERE id IN :ids AND stage <> 'chain'", ids=part):
            del sources[id]
    results = [_follow(sources[src], targets.get(dst), kind) for src, dst, kind in hops if src in sources]
    changed = [result for result in results if result != sources[result.id]]
    write_results(tx, changed)
    tx.delete("hop", "src_id", [src for src, dst, _ in hops if src in sources and dst not in targets])
    return {result.id for result in changed}


def _follow(source: Result, target: Result | None, kind: str) -> Result:
    if target is None:
        if source.state != State.QUEUED:
            return replace(source, final_id=None)
        return replace(
            source,
            state=State.SKIPPED if kind == "spelling" else State.DONE,
            final_id=None,
            error_code=ErrorCode.TARGET_DELETED,
            error="The row that this URL leads to was deleted. Set state = 'queued' to fetch it after all.",
        )
    if kind == "spelling":
        return replace(target, id=source.id, next_fetch_at=source.next_fetch_at)
    return replace(
        source,
        state=State.FAILED if target.error_code in ENDLESS else State.DONE,
        title=target.title,
        error_code=target.error_code,
        error=target.error,
        final_id=target.final_id,
        changed_at=target.changed_at,
    )
