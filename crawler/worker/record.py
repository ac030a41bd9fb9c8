"""Committing what the lanes have finished."""

import logging
import time
from collections.abc import Sequence

from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.work import Outcome, State
from crawler.plugins.manager import PluginError, Plugins
from crawler.plugins.specs import Page
from crawler.rules.outcomes import failed_attempt
from crawler.store.mysql.connection import is_disconnect, mysql_errno
from crawler.store.record import results
from crawler.store.transaction import Transaction
from crawler.store.worker_connection import Ledger
from crawler.worker.tools import Tools
from crawler.worker.turns.scheduler import Dispatcher

log = logging.getLogger(__name__)

_DEADLOCK = 1213


def has_anything_to_record(dispatcher: Dispatcher) -> bool:
    return bool(dispatcher.outcomes) or any(lane.has_news for lane in dispatcher.lanes.values())


def record_finished(ledger: Ledger, dispatcher: Dispatcher, tools: Tools) -> None:
    """An outcome whose row someone else has locked stays behind, for the next time."""
    lanes = [lane for lane, _ in dispatcher.outcomes]
    with ledger.reading() as sql:
        outcomes = tools.keeper.secure(sql, [outcome for _, outcome in dispatcher.outcomes])
    dispatcher.outcomes = list(zip(lanes, outcomes, strict=True))
    ids = {outcome.claim.id for outcome in outcomes}
    having_news = [lane for lane in dispatcher.lanes.values() if lane.has_news]

    def work(tx: Transaction) -> tuple[set[int], list[results.Entry]]:
        entries, waiting = results.lock_entries(tx, outcomes)
        if tools.plugins.uses("record_page"):
            _let_plugins_record(tx, tools.plugins, entries)
        tools.keeper.record(tx, entries)
        results.record(tx, entries)
        recorded = ids - {outcome.claim.id for outcome in waiting}
        # A lane that has given its slots back reports once more, when its last row is recorded.
        emptied = {lane for lane in lanes if not lane.slots and lane.unrecorded <= recorded}
        tx.schedule.reports += [lane.report(recorded) for lane in (*having_news, *emptied)]
        return recorded, entries

    recorded, entries = ledger.transact(work)
    for lane in having_news:
        lane.note_reported()
    for lane, outcome in dispatcher.outcomes:
        if outcome.claim.id in recorded:
            lane.unrecorded.discard(outcome.claim.id)
    dispatcher.outcomes = [each for each in dispatcher.outcomes if each[1].claim.id not in recorded]
    dispatcher.weight = 0
    dispatcher.lanes = {number: lane for number, lane in dispatcher.lanes.items() if not lane.is_over}
    _log([entry.outcome for entry in entries])


def _let_plugins_record(tx: Transaction, plugins: Plugins, entries: Sequence[results.Entry]) -> None:
    for entry in entries:
        outcome, claim = entry.outcome, entry.outcome.claim
        if not (entry.is_current and outcome.document and outcome.http_status):
            continue
        tx.run("SAVEPOINT page")
        tx.run("SET @crawler_worker = NULL, foreign_key_checks = 1")  # a plugin's SQL is like a user's
        try:
            page = Page(claim.id, claim.url, outcome.http_status, outcome.document, outcome.source)
            plugins.call("record_page", connection=tx.connection, page=page)
        except PluginError as error:
            cause = error.__cause__
            if cause and (is_disconnect(cause) or mysql_errno(cause) == _DEADLOCK):
                raise cause from None
            tx.run("ROLLBACK TO SAVEPOINT page")
            failure = Failure(ErrorCode.PLUGIN, str(error), outcome.duration)
            entry.outcome = failed_attempt(
                claim, failure, tx.settings, time.monotonic(), 0, outcome.http_status
            )
        finally:
            if not tx.connection.invalidated:
                tx.run("SET @crawler_worker = 1, foreign_key_checks = 0")


def _log(outcomes: Sequence[Outcome]) -> None:
    if log.isEnabledFor(logging.DEBUG):
        for outcome in outcomes:
            log.debug("%s %s", outcome.hold or outcome.error_code or outcome.http_status, outcome.claim.url)
    if failed := [outcome for outcome in outcomes if outcome.state is State.FAILED]:
        more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
        log.warning("Failed: %s%s: %s", failed[0].claim.url, more, failed[0].error)
