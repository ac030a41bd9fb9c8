"""Admitting rows that a user has inserted, queued again or reordered: canonical form, host and crawl."""

from dataclasses import replace

from crawler.model.errors import ErrorCode, InvalidUrl
from crawler.model.work import Role, State
from crawler.rules.keys import host_id, urgency
from crawler.rules.urls import canonical_typed, host_of
from crawler.store.chains import Chains, Lead, lead_on
from crawler.store.queue import read_reaches
from crawler.store.settling import read_results, write_results
from crawler.store.transaction import Transaction

# An SQL expression.
ANY_NEW = "EXISTS (SELECT 1 FROM crawler_queue FORCE INDEX (queue_in_order) WHERE stage = 'new')"


def admit_new_rows(tx: Transaction, limit: int) -> int:
    """Returns how many rows it took."""
    rows = tx.rows(
        """SELECT STRAIGHT_JOIN u.id, u.url, u.host, u.crawl, u.depth, u.priority, u.download,
                  q.due_at, q.queued_at, q.version
           FROM crawler_queue q FORCE INDEX (queue_in_order) JOIN url u ON u.id = q.id
           WHERE q.stage = 'new' LIMIT {limit} FOR UPDATE SKIP LOCKED""",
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
    ready = []
    for row in rows:
        if canonical.get(row.id) == row.url:
            rank = urgency(row.priority, min((reach.depth for reach in reaches[row.id]), default=0))
            ready.append((row.id, "ready", host_id(hosts[row.id]), rank))
            tx.schedule.feed(hosts[row.id], rank)
            if row.due_at:
                tx.schedule.feed_retry(hosts[row.id], row.due_at)
    tx.update("crawler_queue", {"stage": "VARCHAR(8)", "host_id": "BIGINT", "urgency": "BIGINT"}, ready)

    leads = [
        Lead(
            row.id,
            url,
            "spelling",
            reaches[row.id],
            row.priority,
            row.download,
            0,
            row.queued_at,
            row.version > 0,
        )
        for row in rows
        if (url := canonical.get(row.id, row.url)) != row.url
    ]
    # A refetch must reach its target, so it waits for one that is locked.
    chains = Chains(tx, {lead.target for lead in leads if lead.is_refetch})
    lead_on(tx, [lead for lead in leads if not chains.is_busy(lead.target)])
    return len(rows)
