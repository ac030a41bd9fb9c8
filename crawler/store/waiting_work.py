"""The one query with which a worker looks for something to do."""

from typing import NamedTuple

from crawler.store import inbox
from crawler.store.admit.new_rows import ANY_NEW
from crawler.store.frontier.due_hosts import ANY_DUE, HostFilter
from crawler.store.mysql.sql import Sql


class WaitingWork(NamedTuple):
    to_admit: bool
    to_claim: HostFilter | None  # the filter that was given, if hosts pass it or are about to


def find_waiting_work(sql: Sql, may_admit: bool, host_filter: HostFilter | None) -> WaitingWork:
    new = f"{inbox.ANY_DUE} OR {ANY_NEW}" if may_admit else "FALSE"
    due, values = (ANY_DUE, host_filter.parameters()) if host_filter else ("FALSE", {})
    has_new, has_due = sql.rows(f"SELECT {new}, {due}", **values)[0]
    return WaitingWork(bool(has_new), host_filter if has_new or has_due else None)
