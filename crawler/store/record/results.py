"""Recording outcomes. A page's result, its links and its dequeue commit together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from crawler.model.errors import ErrorCode
from crawler.model.work import Hold, Outcome, Reach, State
from crawler.rules.urls import host_of
from crawler.store.frontier.queue import read_reaches, set_stage
from crawler.store.inbox import LATER, Note, leave_notes
from crawler.store.links.alias_results import RESULT_COLUMNS, Result, settle, write_results
from crawler.store.links.aliases import Chains, Lead, lead_on
from crawler.store.links.discovery import discover
from crawler.store.links.following import Departure, candidates_of, stored_departures
from crawler.store.links.quotas import restart_archives
from crawler.store.mysql.sql import batched, fit
from crawler.store.policy import report_extractor_error
from crawler.store.record import documents
from crawler.store.record.extracted import replace_values
from crawler.store.transaction import Transaction


@dataclass(slots=True)
class Entry:
    """An outcome whose row is locked."""

    outcome: Outcome
    stored: Result
    priority: int
    hops: int
    is_current: bool  # False if a user queued the URL again during the fetch
    fetched_at: datetime
    reaches: Sequence[Reach] = ()


def lock_entries(tx: Transaction, outcomes: Sequence[Outcome]) -> tuple[list[Entry], list[Outcome]]:
    """Returns what can be recorded now, and what must wait for a lock. A cancelled URL is in neither."""
    by_id = {outcome.claim.id: outcome for outcome in outcomes}
    entries = []
    for part in batched(by_id):
        for version, queued_at, hops, priority, *result in tx.rows(
            f"""SELECT STRAIGHT_JOIN q.version, q.queued_at, q.hops, u.priority, {RESULT_COLUMNS}
                FROM url u FORCE INDEX (PRIMARY) JOIN crawler_queue q ON q.id = u.id
                WHERE u.id IN :ids FOR UPDATE SKIP LOCKED""",
            ids=part,
        ):
            outcome = by_id.pop(result[0])
            is_current = (version, queued_at) == (outcome.claim.version, outcome.claim.queued_at)
            fetched_at = min(tx.now, tx.database_time(outcome.ended_at))
            entries.append(Entry(outcome, Result(*result), priority, hops, is_current, fetched_at))
    select = "SELECT id FROM crawler_queue WHERE id IN :ids"
    waiting = [by_id[id] for part in batched(by_id) for id in tx.column(select, ids=part)]
    chains = Chains(tx, {entry.outcome.redirect_to for entry in entries if entry.outcome.redirect_to})
    busy = {e.stored.id for e in entries if e.outcome.redirect_to and chains.is_busy(e.outcome.redirect_to)}
    waiting += [entry.outcome for entry in entries if entry.stored.id in busy]
    return sorted((e for e in entries if e.stored.id not in busy), key=lambda entry: entry.stored.id), waiting


def record(tx: Transaction, entries: Sequence[Entry]) -> None:
    for hold in Hold:
        set_stage(tx, [e.stored.id for e in entries if e.is_current and e.outcome.hold is hold], hold)
    entries = [entry for entry in entries if not entry.outcome.hold]
    _log_attempts(tx, [entry for entry in entries if entry.outcome.state is not State.SKIPPED])
    entries = [entry for entry in entries if entry.is_current]
    reaches = read_reaches(tx, [entry.stored.id for entry in entries])
    for entry in entries:
        entry.reaches = reaches[entry.stored.id]

    write_results(tx, [_result(tx, entry) for entry in entries])
    _schedule_retries(tx, [entry for entry in entries if entry.outcome.retry_in is not None])
    _replace_documents(
        tx, [entry for entry in entries if entry.outcome.document or entry.outcome.redirect_to]
    )
    documents.refresh_versions(tx, [entry.outcome for entry in entries if not entry.outcome.document])
    go_on(tx, _departures(tx, entries))
    ended = [entry for entry in entries if entry.outcome.state is not State.QUEUED]
    tx.delete("hop", "src_id", [e.stored.id for e in ended if _may_have_parts(e)])
    lead_on(tx, [_lead(entry, entry.outcome.redirect_to) for entry in entries if entry.outcome.redirect_to])
    settle(tx, [entry.stored.id for entry in ended])


def go_on(tx: Transaction, departures: Sequence[Departure]) -> None:
    restart_archives(tx, {page.id: page.url for page in departures})
    held_up = discover(tx, candidates_of(tx, departures))
    notes = [
        Note.reached(page.id, reach) for page in departures if page.id in held_up for reach in page.reaches
    ]
    leave_notes(tx, notes, after=LATER)


def _result(tx: Transaction, entry: Entry) -> Result:
    outcome, stored = entry.outcome, entry.stored
    result = replace(
        stored,
        state=outcome.state,
        error_code=outcome.error_code,
        error=fit(outcome.error, 2000),
        fail_cnt=outcome.claim.fail_cnt + outcome.is_failure,
    )
    if outcome.state is not State.SKIPPED:
        result.http_status = 200 if outcome.version and not outcome.document else outcome.http_status
        result.fetched_at = entry.fetched_at
    if outcome.retry_in is not None:
        return result
    result.redirect_to = outcome.redirect_to
    result.final_id = None if outcome.redirect_to else stored.id
    if outcome.document or outcome.redirect_to:
        result.content_type = fit(outcome.content_type, 255)
    if outcome.document:
        result.title = fit(outcome.document.title, documents.MAX_TITLE_CHARS)
    if outcome.changed:
        result.changed_at = entry.fetched_at
    version = outcome.version
    interval = tx.policy.treatment(entry.reaches).recrawl_after
    if interval and version and version.recrawl_interval:
        interval = version.recrawl_interval
    due_times = [stored.next_fetch_at, entry.fetched_at + timedelta(seconds=interval) if interval else None]
    result.next_fetch_at = min((due for due in due_times if due and due > entry.fetched_at), default=None)
    return result


def _log_attempts(tx: Transaction, entries: Sequence[Entry]) -> None:
    rows = []
    for entry in entries:
        outcome, document = entry.outcome, entry.outcome.document
        title = document.title if document else entry.stored.title if outcome.version else None
        rows.append(
            (
                entry.stored.id,
                entry.fetched_at,
                outcome.http_status,
                outcome.error_code,
                round(outcome.duration * 1000),
                outcome.bytes,
                outcome.version.content_hash if outcome.version else None,
                fit(title, documents.MAX_TITLE_CHARS),
                entry.is_current and outcome.changed and outcome.claim.previous is not None,
            )
        )
    tx.insert(
        "INSERT INTO fetch_log "
        "(url_id, fetched_at, http_status, error_code, duration_ms, bytes, content_hash, title, changed)",
        rows,
    )
    tx.counts["fetches"] += len(rows)
    tx.counts["fetch_failures"] += sum(entry.outcome.is_failure for entry in entries)
    tx.counts["fetched_bytes"] += sum(entry.outcome.bytes for entry in entries)


def _schedule_retries(tx: Transaction, entries: Sequence[Entry]) -> None:
    rows = []
    for entry in entries:
        outcome, due_at = entry.outcome, tx.after(entry.outcome.retry_in or 0)
        rows.append((entry.stored.id, outcome.claim.fail_cnt + 1, tx.now, due_at))
        tx.schedule.feed_retry(host_of(outcome.claim.url), due_at)
    tx.update("crawler_queue", {"fail_cnt": "INT", "failed_at": "DATETIME(3)", "due_at": "DATETIME(3)"}, rows)


def _may_have_parts(entry: Entry) -> bool:
    """Whether an earlier fetch may have left rows. Whoever queues a URL again may also clear its columns."""
    stored = entry.stored
    return bool(stored.fetched_at or stored.changed_at or stored.final_id or entry.outcome.claim.version)


def _replace_documents(tx: Transaction, entries: Sequence[Entry]) -> None:
    fetched_before = [entry.stored.id for entry in entries if _may_have_parts(entry)]
    documents.delete_documents(tx, fetched_before)
    documents.insert_documents(tx, [entry.outcome for entry in entries])
    replace_values(tx, {e.stored.id: (e.outcome.extractions, e.fetched_at) for e in entries}, fetched_before)
    broken = {
        each.extractor: each.error for entry in entries for each in entry.outcome.extractions if each.error
    }
    for extractor, message in broken.items():
        report_extractor_error(tx, extractor, fit(message, 2000) or "")


def _departures(tx: Transaction, entries: Sequence[Entry]) -> list[Departure]:
    fresh, unchanged = [], {}
    for entry in entries:
        outcome, id, url = entry.outcome, entry.stored.id, entry.outcome.claim.url
        if document := outcome.document:
            fresh.append(
                Departure(id, url, entry.reaches, document.links, document.sitemap, outcome.verdicts)
            )
        elif outcome.version:
            unchanged[id] = url, entry.reaches
        elif outcome.claim.is_inserted and outcome.error_code in (ErrorCode.ROBOTS, ErrorCode.HTTP_ERROR):
            fresh.append(Departure(id, url, entry.reaches))  # robots.txt may still name sitemaps
    return fresh + stored_departures(tx, unchanged)


def _lead(entry: Entry, target: str) -> Lead:
    claim = entry.outcome.claim
    return Lead(
        claim.id,
        target,
        "redirect",
        entry.reaches,
        entry.priority,
        claim.download,
        entry.hops,
        claim.queued_at,
        is_refetch=claim.version > 0,
    )
