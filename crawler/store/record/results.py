"""The writes that record a batch of outcomes. `crawler.worker.record` has their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from crawler.model.errors import BODY_FAULTS, ErrorCode
from crawler.model.work import Hold, Membership, Outcome, State
from crawler.rules.urls import host_of
from crawler.store.frontier.queue import read_memberships, set_stage
from crawler.store.links.alias_results import update_aliases
from crawler.store.links.aliases import Alias, LockedTargets, follow_aliases
from crawler.store.links.cookie_walls import note_walls
from crawler.store.links.following import PageLinks, read_stored_links
from crawler.store.mysql.sql import fit
from crawler.store.record import documents
from crawler.store.record.links import replace_links
from crawler.store.transaction import Transaction
from crawler.store.url_results import RESULT_COLUMNS, UrlResult, write_results


@dataclass(slots=True)
class LockedOutcome:
    """An outcome whose row is locked."""

    outcome: Outcome
    stored: UrlResult
    priority: int
    hops: int
    is_current: bool  # False if a user queued the URL again during the fetch
    fetched_at: datetime
    memberships: Sequence[Membership] = ()
    has_other_values: bool = False  # than the same extractors and record types found before

    @property
    def changed(self) -> bool:
        return self.outcome.changed or self.has_other_values

    @property
    def id(self) -> int:
        return self.stored.id


def lock_outcomes(tx: Transaction, outcomes: Sequence[Outcome]) -> tuple[list[LockedOutcome], set[int]]:
    """Returns what can be recorded now, and the ids that a lock holds up. A cancelled URL is in neither."""
    by_id = {outcome.claim.id: outcome for outcome in outcomes}
    locked = []
    for requeues, queued_at, hops, priority, *result in tx.rows_for(
        by_id,
        f"""SELECT STRAIGHT_JOIN q.version, q.queued_at, q.hops, u.priority, {RESULT_COLUMNS}
            FROM url u FORCE INDEX (PRIMARY) JOIN crawler_queue q ON q.id = u.id
            WHERE u.id IN :keys FOR UPDATE SKIP LOCKED""",
    ):
        outcome = by_id.pop(result[0])
        is_current = (requeues, queued_at) == (outcome.claim.requeues, outcome.claim.queued_at)
        fetched_at = tx.earliest_database_time(outcome.ended_at)
        fetched_at -= timedelta(microseconds=fetched_at.microsecond % 1000)  # as every table will have it
        locked.append(LockedOutcome(outcome, UrlResult(*result), priority, hops, is_current, fetched_at))
    held_up = tx.set_for(by_id, "SELECT id FROM crawler_queue WHERE id IN :keys")
    redirects = {each.id: each.outcome.redirect_to for each in locked if each.outcome.redirect_to}
    targets = LockedTargets(tx, {*redirects.values()})
    held_up |= {id for id, target in redirects.items() if targets.is_busy(target)}
    locked = sorted((each for each in locked if each.id not in held_up), key=lambda each: each.id)
    memberships = read_memberships(tx, [each.id for each in locked])
    for each in locked:
        each.memberships = memberships[each.id]
    return locked, held_up


def set_aside(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    """Moves each queue row to the stage of its hold."""
    for hold in Hold:
        set_stage(tx, [each.id for each in locked if each.is_current and each.outcome.hold is hold], hold)


def update_urls(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    write_results(tx, [_result(tx, each) for each in locked])


def update_hops(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    ended = [each for each in locked if each.outcome.state is not State.QUEUED]
    fetched_before = [each.id for each in ended if may_have_parts(each)]
    tx.delete("hop", "src_id", fetched_before)
    walls = {each.id: each.outcome.claim.url for each in locked if each.outcome.hands_out_cookie}
    note_walls(tx, walls, fetched_before)
    follow_aliases(
        tx, [_alias(each, each.outcome.redirect_to) for each in locked if each.outcome.redirect_to]
    )
    update_aliases(tx, [each.id for each in ended])


def _result(tx: Transaction, each: LockedOutcome) -> UrlResult:
    outcome, stored = each.outcome, each.stored
    result = replace(
        stored,
        state=outcome.state,
        error_code=outcome.error_code,
        error=fit(outcome.error, 2000),
        fail_cnt=outcome.claim.fail_cnt + outcome.is_failure,
    )
    is_unchanged = outcome.version and not outcome.document
    if is_unchanged and stored.error_code in BODY_FAULTS:
        result.error_code, result.error = stored.error_code, stored.error
    if outcome.state is not State.SKIPPED:
        result.http_status = 200 if is_unchanged else outcome.http_status
        result.fetched_at = each.fetched_at
    if outcome.retry_in is not None:
        return result
    result.redirect_to = outcome.redirect_to
    result.final_id = None if outcome.redirect_to else stored.id
    if outcome.document or outcome.redirect_to:
        result.content_type = fit(outcome.content_type, 255)
    if outcome.document:
        result.title = fit(outcome.document.title, documents.MAX_TITLE_CHARS)
    if each.changed:
        result.changed_at = each.fetched_at
    version = outcome.version
    is_pulled = outcome.claim.paged and not outcome.claim.paged.is_first  # whenever its first page is fetched
    interval = None if is_pulled else tx.policy.for_url(each.memberships).recrawl_after
    if interval and version and version.recrawl_interval:
        interval = version.recrawl_interval
    due_times = [stored.next_fetch_at, each.fetched_at + timedelta(seconds=interval) if interval else None]
    result.next_fetch_at = min((due for due in due_times if due and due > each.fetched_at), default=None)
    return result


def log_attempts(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    rows, locked = [], [each for each in locked if each.outcome.state is not State.SKIPPED]
    for each in locked:
        outcome, document = each.outcome, each.outcome.document
        title = document.title if document else each.stored.title if outcome.version else None
        rows.append(
            (
                each.id,
                each.fetched_at,
                outcome.http_status,
                outcome.error_code,
                round(outcome.duration * 1000),
                outcome.bytes,
                outcome.version.content_hash if outcome.version else None,
                fit(title, documents.MAX_TITLE_CHARS),
                each.is_current and each.changed and outcome.claim.previous is not None,
            )
        )
    tx.insert(
        "INSERT INTO fetch_log "
        "(url_id, fetched_at, http_status, error_code, duration_ms, bytes, content_hash, title, changed)",
        rows,
    )
    tx.counts["fetches"] += len(rows)
    tx.counts["own_fetches"] += sum(
        tx.cache.own_crawl in (None, *(member.crawl for member in each.memberships)) for each in locked
    )
    tx.counts["fetch_failures"] += sum(each.outcome.is_failure for each in locked)
    tx.counts["fetched_bytes"] += sum(each.outcome.bytes for each in locked)


def schedule_retries(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    rows = []
    for each in locked:
        if each.outcome.retry_in is None:
            continue
        outcome, due_at = each.outcome, tx.after(each.outcome.retry_in)
        rows.append((each.id, outcome.claim.fail_cnt + 1, tx.now, due_at))
        tx.frontier.add_retry(host_of(outcome.claim.url), due_at)
    tx.update("crawler_queue", {"fail_cnt": "INT", "failed_at": "DATETIME(3)", "due_at": "DATETIME(3)"}, rows)


def may_have_parts(each: LockedOutcome) -> bool:
    """Whether an earlier fetch may have left rows. Whoever queues a URL again may also clear its columns."""
    stored = each.stored
    return bool(stored.fetched_at or stored.changed_at or stored.final_id or each.outcome.claim.requeues)


def replace_documents(tx: Transaction, locked: Sequence[LockedOutcome]) -> None:
    locked = [each for each in locked if each.outcome.replaces_document]
    fetched_before = [each.id for each in locked if may_have_parts(each)]
    documents.delete_documents(tx, fetched_before)
    documents.insert_documents(tx, [each.outcome for each in locked])
    replace_links(tx, {each.id: each.outcome.links for each in locked}, fetched_before)


def links_of(tx: Transaction, locked: Sequence[LockedOutcome]) -> list[PageLinks]:
    fresh, unchanged = [], {}
    for each in locked:
        outcome, id, url = each.outcome, each.id, each.outcome.claim.url
        if document := outcome.document:
            fresh.append(
                PageLinks(
                    id, url, each.memberships, document.links, document.sitemap, outcome.link_priorities
                )
            )
        elif outcome.links:
            fresh.append(PageLinks(id, url, each.memberships, outcome.links, (), outcome.link_priorities))
        elif outcome.version:
            unchanged[id] = url, each.memberships
        elif outcome.claim.is_inserted and outcome.error_code in (ErrorCode.ROBOTS, ErrorCode.HTTP_ERROR):
            fresh.append(PageLinks(id, url, each.memberships))  # robots.txt may still name sitemaps
    return fresh + read_stored_links(tx, unchanged)


def _alias(source: LockedOutcome, target: str) -> Alias:
    claim = source.outcome.claim
    passed_on = source.memberships, source.priority, claim.download, source.hops, claim.queued_at
    return Alias(claim.id, target, "redirect", *passed_on, is_refetch=claim.requeues > 0)
