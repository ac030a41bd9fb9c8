"""Rows of `crawl_access`: what the command that started a run could reach, and other workers may lack."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from crawler.model.options import NetworkOptions
from crawler.store.mysql.sql import Sql

_MOST_HOSTS = 1000


def save_access(
    sql: Sql, crawl: str, network: NetworkOptions, logins: Collection[str], replaces: bool
) -> None:
    """Later runs that are started through SQL need the same."""
    if replaces:
        sql.run(
            "DELETE FROM crawl_access WHERE crawl = :crawl AND (kind = 'network' OR name IN :hosts)",
            crawl=crawl,
            hosts=network.allowed_hosts,
        )
    names = {"host": network.allowed_hosts, "network": network.allowed_networks, "login": logins}
    rows = sorted((kind, name, crawl) for kind in names for name in names[kind])
    sql.insert("INSERT IGNORE INTO crawl_access (kind, name, crawl)", rows)


def read_networks(sql: Sql, hosts: Collection[str]) -> dict[str, NetworkOptions]:
    """For each running run, by crawl: its private ranges, and which of these hosts were typed."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"host": [], "network": []})
    for crawl, kind, name in sql.rows_for(
        hosts,
        """SELECT crawl, kind, name FROM crawl_access
           WHERE (kind = 'network' OR (kind = 'host' AND name IN :keys))
           AND crawl IN (SELECT running_crawl FROM run)""",
    ):
        found[crawl][kind].append(name)
    return {
        crawl: NetworkOptions(
            allowed_networks=tuple(names["network"]), allowed_hosts=frozenset(names["host"])
        )
        for crawl, names in found.items()
    }


def read_waiting_hosts(sql: Sql) -> Sequence[Any]:
    """The `id`, `host` and `addresses` of the hosts that a worker has left to others."""
    return sql.rows(
        """SELECT id, host, addresses FROM frontier FORCE INDEX (frontier_by_due)
           WHERE due_at <= UTC_TIMESTAMP(3) AND wait_reason IN ('login', 'private') LIMIT :limit""",
        limit=_MOST_HOSTS,
    )


def read_refused_hosts(sql: Sql, crawl: str | None) -> Sequence[Any]:
    """The `host` and `addresses` of those where URLs were skipped as private."""
    return sql.rows(
        """SELECT host, addresses FROM frontier WHERE host IN (
             SELECT u.host FROM url u WHERE u.state = 'skipped' AND u.error_code = 'private_address'
               AND (:crawl IS NULL OR EXISTS (SELECT 1 FROM crawl_url
                 WHERE url_id = u.id AND crawl = :crawl)))""",
        crawl=crawl,
    )
