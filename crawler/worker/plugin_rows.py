"""Calling the hook `record_page` inside the transaction that records a batch."""

import time
from collections.abc import Sequence

from crawler.model.errors import ErrorCode, PluginError
from crawler.model.http import Failure
from crawler.plugins.manager import Plugins
from crawler.plugins.specs import Page
from crawler.rules.outcomes import failed_attempt
from crawler.store.mysql.errors import DEADLOCK, is_disconnect, mysql_errno
from crawler.store.record.results import LockedOutcome
from crawler.store.transaction import Transaction


def write_plugin_rows(tx: Transaction, plugins: Plugins, locked: Sequence[LockedOutcome]) -> None:
    """A plugin's error undoes its rows for that page, and turns the page's outcome into a failure."""
    for each in locked if plugins.uses("record_page") else ():
        outcome, claim, status = each.outcome, each.outcome.claim, each.outcome.http_status
        if not (each.is_current and outcome.document and status):
            continue
        page = Page(claim.id, claim.url, status, outcome.document, outcome.source)
        tx.run("SAVEPOINT page")
        try:
            with tx.as_a_user():
                plugins.call("record_page", connection=tx.connection, page=page)
        except PluginError as error:
            cause = error.__cause__
            if cause and (is_disconnect(cause) or mysql_errno(cause) == DEADLOCK):
                raise cause from None
            tx.run("ROLLBACK TO SAVEPOINT page")
            failure = Failure(ErrorCode.PLUGIN, str(error), outcome.duration)
            each.outcome = failed_attempt(claim, failure, tx.settings, time.monotonic(), 0, status)
