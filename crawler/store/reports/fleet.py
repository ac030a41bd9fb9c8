"""Hosts and nodes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from crawler.store.mysql.sql import Sql
from crawler.store.reports.session import like_literally
from crawler.store.schema import bundle

COUNTED_URLS = 5000  # of each host
_HELD_STAGES = ("new", "chain", "paused", "browser", "storage")  # whose rows name no host
_HELD_URLS = 3000  # of each stage


def read_hosts(sql: Sql, part: str, after: str, limit: int) -> Sequence[Any]:
    """In order of name."""
    names = sql.column(
        "SELECT name FROM host WHERE name > :after AND name LIKE :part ORDER BY name LIMIT :limit",
        after=after,
        part=f"%{like_literally(part)}%",
        limit=limit,
    )
    return sql.rows(
        """SELECT h.name, f.id, f.latency, f.last_start_at,
                  COALESCE(h.concurrency, s.host_concurrency) AS concurrency,
                  GREATEST(COALESCE(h.delay, s.delay),
                           COALESCE((SELECT MAX(crawl_delay) FROM robots WHERE host_id = f.id), 0)) AS delay
           FROM host h CROSS JOIN setting s
           LEFT JOIN frontier f ON f.id = CAST(CONV(LEFT(SHA2(h.name, 256), 16), 16, 10) AS UNSIGNED) >> 1
           WHERE h.name IN :names ORDER BY h.name""",
        names=names,
    )


def count_host_urls(sql: Sql, hosts: Sequence[Any]) -> dict[str, Any]:
    """`urls` and `queued` of each, which stop at one more than COUNTED_URLS."""
    branch = """SELECT :name AS name,
        (SELECT COUNT(*) FROM (SELECT 1 FROM url WHERE host = :name LIMIT :most) u) AS urls,
        (SELECT COUNT(*) FROM (SELECT 1 FROM crawler_queue WHERE stage = 'ready' AND host_id = :id
                               LIMIT :most) q) AS queued"""
    branches = [(branch, {"name": host.name, "id": host.id, "most": COUNTED_URLS + 1}) for host in hosts]
    return {row.name: row for row in sql.union(branches)}


def read_host_waits(sql: Sql, hosts: Sequence[Any]) -> dict[str, list[Any]]:
    """The rows of `host_wait` for each host, one for each of its crawls.

    The view reads every URL of a host to count those that are queued. Its reasons need only a few of them, so
    its statement runs here over a `url` that has been cut down to those.
    """
    if not hosts:
        return {}
    ids = {f"id{number}": host.id for number, host in enumerate(hosts)}
    queue = "SELECT id FROM crawler_queue WHERE"
    branches = [f"({queue} stage = 'ready' AND host_id = :{name} LIMIT 20)" for name in ids]
    branches += [f"({queue} stage = '{stage}' AND host_id = 0 LIMIT :held)" for stage in _HELD_STAGES]
    waits = defaultdict(list)
    for row in sql.rows(
        f"""WITH url AS (SELECT u.id, u.crawl, u.host, u.state FROM ({" UNION ALL ".join(branches)}) q
                         STRAIGHT_JOIN url u ON u.id = q.id WHERE u.host IN :names),
                 robots AS (SELECT * FROM robots WHERE host_id IN :ids)
            SELECT host, crawl, reason, detail, TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(3), wait_until) AS seconds
            FROM ({_host_wait_select()}) host_wait ORDER BY crawl""",
        names=[host.name for host in hosts],
        ids=[*ids.values()],
        held=_HELD_URLS,
        **ids,
    ):
        waits[row.host].append(row)
    return waits


def has_unseen_waits(sql: Sql) -> bool:
    """Whether more URLs are held back than `read_host_waits` looks at."""
    beyond = "SELECT 1 FROM crawler_queue WHERE stage = :stage LIMIT :seen, 1"
    return any(sql.rows(beyond, stage=stage, seen=_HELD_URLS) for stage in _HELD_STAGES)


@cache
def _host_wait_select() -> str:
    return bundle.views()["host_wait"].partition("VIEW host_wait AS")[2]


def read_nodes(sql: Sql) -> Sequence[Any]:
    live = "FROM worker w WHERE w.node_id = n.id AND w.lease_until > UTC_TIMESTAMP(3)"
    return sql.rows(
        f"""SELECT n.*, TIMESTAMPDIFF(SECOND, n.started_at, UTC_TIMESTAMP(3)) AS uptime,
                   TIMESTAMPDIFF(SECOND, n.heartbeat_at, UTC_TIMESTAMP(3)) AS silence,
                   (SELECT COUNT(*) {live}) AS live_workers, (SELECT MAX(problem) {live}) AS problem,
                   (SELECT MAX(has_browser) {live}) AS has_browser
            FROM node n ORDER BY n.name, n.pid"""
    )
