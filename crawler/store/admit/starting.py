"""What a run writes before its workers start: policy from flags, and the URLs that were typed."""

import ipaddress
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from crawler.rules.keys import url_hash
from crawler.rules.urls import canonical_typed, host_of, hostname_of
from crawler.store.admit.submit import check_crawl_name, submit
from crawler.store.mysql.sql import Sql, batched
from crawler.store.policy import write_named_row, write_settings

_HOST_COLUMNS = {"delay": "delay", "host_concurrency": "concurrency"}


@dataclass(frozen=True, slots=True)
class Order:
    urls: Sequence[str] = ()
    crawl: str = "default"
    refetch: bool = False
    setting_columns: Mapping[str, Any] = field(default_factory=dict)
    crawl_columns: Mapping[str, Any] = field(default_factory=dict)

    @property
    def hosts(self) -> frozenset[str]:
        """Raises InvalidUrl."""
        return frozenset(host_of(canonical_typed(url)) for url in self.urls)


def place_order(connection: Connection, order: Order) -> list[str]:
    """Commits all of it at once, so that no worker fetches under the old policy. Returns what was set."""
    check_crawl_name(order.crawl)
    sql, said = Sql(connection), []
    settings = dict(order.setting_columns)
    for_hosts = {
        _HOST_COLUMNS[name]: settings.pop(name) for name in _HOST_COLUMNS if order.urls and name in settings
    }
    if settings:
        write_settings(sql, settings)
        said.append(f"Set {_describe(settings)} in setting.")
    if order.crawl_columns:
        write_named_row(sql, "crawl", order.crawl, order.crawl_columns)
        said.append(f"Set {_describe(order.crawl_columns)} for crawl {order.crawl!r}.")
    for host in sorted(order.hosts):
        values = dict(for_hosts)
        select = "SELECT 1 FROM host WHERE name = :name AND delay IS NOT NULL"
        if "delay" not in values and _is_loopback(hostname_of(host)) and not sql.rows(select, name=host):
            values["delay"] = 0
        if values:
            write_named_row(sql, "host", host, values)
            said.append(f"Set {_describe(values)} for host {host!r}.")
    submit(connection, order.urls, order.crawl)
    if order.refetch:
        _queue_again(sql, order)
    if order.urls and (count := _queue_refused(sql, order.hosts)):
        said.append(f"Queued {count:,} of the host's URLs again, which an earlier run refused as private.")
    connection.commit()
    return said


def _queue_again(sql: Sql, order: Order) -> None:
    """The typed URLs, and what the crawl has on their hosts or found from them. Without URLs, all."""
    typed = sql.rows(
        "SELECT id, final_id FROM url WHERE url_hash IN :h", h=[url_hash(url) for url in order.urls]
    )
    ids = sql.column(
        """SELECT u.id FROM crawl_url c JOIN url u ON u.id = c.url_id
           WHERE c.crawl = :crawl AND u.state <> 'queued' AND NOT u.error_code <=> 'trap'
             AND (:everything OR c.seed_id IN :seeds OR u.host IN :hosts)""",
        crawl=order.crawl,
        everything=not order.urls,
        seeds=[id for row in typed for id in row],
        hosts=order.hosts,
    )
    for part in batched(sorted({*ids, *(row.id for row in typed)})):
        sql.run("UPDATE url SET state = 'queued' WHERE id IN :ids AND state <> 'queued'", ids=part)


def _queue_refused(sql: Sql, hosts: Collection[str]) -> int:
    """This run may reach the typed hosts. One in between, without them, will have skipped their queue."""
    ids = sql.column(
        "SELECT id FROM url WHERE host IN :hosts AND state = 'skipped' AND error_code = 'private_address'",
        hosts=hosts,
    )
    for part in batched(ids):
        sql.run("UPDATE url SET state = 'queued' WHERE id IN :ids AND state = 'skipped'", ids=part)
    return len(ids)


def _describe(values: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        return "NULL" if value is None else repr(value) if isinstance(value, str) else f"{value:.15g}"

    return ", ".join(f"{name} = {spelled(value)}" for name, value in values.items())


def _is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost" or hostname.endswith(".localhost")
