"""Admitting rows that a user has inserted, queued again or reordered: canonical form, host and crawl."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crawler.model.errors import ErrorCode, InvalidUrl
from crawler.model.work import Reach, Role, State
from crawler.rules.keys import host_id, urgency
from crawler.rules.urls import canonical_typed, host_of
from crawler.store.frontier.queue import read_reaches
from crawler.store.links.alias_results import read_results, write_results
from crawler.store.links.aliases import Chains, Lead, lead_on
from crawler.store.transaction import Transaction

# An SQL expression.
ANY_NEW = "EXISTS (SELECT 1 FROM crawler_queue FORCE INDEX (queue_in_order) WHERE stage = 'new')"


def admit_new_rows(tx: Transaction, limit: int) -> int:
    """Returns how many rows it took."""
    rows = tx.rows(
        """SELECT STRAIGHT_JOIN u.id, u.url, u.host, u.crawl, u.depth, u.priority, u.download,
                  q.due_at, q.queued_at, q.version, q.hops,
                  IF(u.fetched_at > q.queued_at AND u.error_code IS NULL, u.redirect_to, NULL) AS redirect_to
           FROM crawler_queue q FORCE INDEX (queue_in_order) JOIN url u ON u.id = q.id
           WHERE q.stage = 'new' LIMIT :limit FOR UPDATE SKIP LOCKED""",
        limit=limit,
    )
    if not rows:
        return 0
    canonical, invalid = {}, {}
    for row in rows:
        try:
            canonical[row.id] = canonical_typed(row.url)
        except InvalidUrl as error:
            invalid[row.id] = str(error)
    tx.new_crawls.update(row.crawl for row in rows)
    tx.insert(
        "INSERT IGNORE INTO crawl_url (url_id, crawl, depth, seed_id, role)",
        [(row.id, row.crawl, max(row.depth, 0), row.id, Role.PAGE) for row in rows],
    )
    hosts = {id: host_of(url) for id, url in canonical.items()}
    tx.update(
        "url",
        {"host": "VARCHAR(260) CHARACTER SET utf8mb4"},
        [(row.id, hosts[row.id]) for row in rows if row.id in hosts and row.host != hosts[row.id]],
    )
    write_results(
        tx,
        [
            replace(result, state=State.SKIPPED, error_code=ErrorCode.INVALID_URL, error=invalid[id])
            for id, result in read_results(tx, invalid).items()
        ],
    )

    reaches = read_reaches(tx, canonical)
    ready, leads = [], []
    for row in rows:
        if row.id not in canonical:
            continue
        if canonical[row.id] != row.url:
            leads.append(_lead(row, canonical[row.id], "spelling", reaches[row.id]))
        elif row.redirect_to:  # it has had its answer, and was only reordered
            leads.append(_lead(row, row.redirect_to, "redirect", reaches[row.id]))
        else:
            rank = urgency(row.priority, min((reach.depth for reach in reaches[row.id]), default=0))
            ready.append((row.id, "ready", host_id(hosts[row.id]), rank))
            budgeted = all(r.depth and tx.policy.of(r.crawl).crawl.scope == "any" for r in reaches[row.id])
            tx.schedule.feed(hosts[row.id], rank, budgeted)
            if row.due_at:
                tx.schedule.feed_retry(hosts[row.id], row.due_at)
    tx.update("crawler_queue", {"stage": "VARCHAR(8)", "host_id": "BIGINT", "urgency": "BIGINT"}, ready)

    # A refetch must reach its target, so it waits for one that is locked.
    chains = Chains(tx, {lead.target for lead in leads if lead.is_refetch})
    lead_on(tx, [lead for lead in leads if not chains.is_busy(lead.target)])
    return len(rows)


def _lead(row: Any, target: str, kind: str, reaches: Sequence[Reach]) -> Lead:
    is_refetch = row.version > 0
    return Lead(
        row.id,
        target,
        kind,
        reaches,
        row.priority,
        row.download,
        row.hops,
        row.queued_at,
        is_refetch,
        reorders=row.host is not None and not is_refetch,
    )
