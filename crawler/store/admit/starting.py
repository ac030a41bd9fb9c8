"""What a command writes before its workers start: policy from flags, and the URLs that were typed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import Connection

from crawler.model.errors import InvalidUrl
from crawler.model.policy import Settings
from crawler.rules.hosts.addresses import is_loopback
from crawler.rules.keys import url_hash
from crawler.rules.urls import canonical_typed, host_of, hostname_of, why_not_crawlable
from crawler.store.admit.submit import check_crawl_name, submit
from crawler.store.mysql.sql import Sql
from crawler.store.policy import write_named_row, write_settings

_HOST_COLUMNS = {"delay": "delay", "host_concurrency": "concurrency"}


@dataclass(frozen=True, slots=True)
class CrawlStart:
    urls: Sequence[str] = ()
    crawl: str = "default"
    refetch: bool = False
    columns: Mapping[str, Any] = field(default_factory=dict)  # of `setting` and of the crawl
    pauses_all: bool = False  # whether `paused`, which both tables have, is meant for `setting`

    def __post_init__(self) -> None:
        check_crawl_name(self.crawl)
        for position, url in enumerate(self.urls, 1):
            if reason := why_not_crawlable(url):  # the URL may hold a password
                raise InvalidUrl(f"URL {position} cannot be crawled. {reason}")

    @property
    def hosts(self) -> frozenset[str]:
        return frozenset(host_of(canonical_typed(url)) for url in self.urls)


def start_crawl(connection: Connection, start: CrawlStart) -> list[str]:
    """Commits all of it at once, so that no worker fetches under the old policy. Returns what was set."""
    sql, said = Sql(connection), []
    of_setting = {each.name for each in fields(Settings) if each.name != "paused" or start.pauses_all}
    settings = {name: value for name, value in start.columns.items() if name in of_setting}
    for_crawl = {name: value for name, value in start.columns.items() if name not in of_setting}
    for_hosts = {
        _HOST_COLUMNS[name]: settings.pop(name) for name in _HOST_COLUMNS if start.urls and name in settings
    }
    if settings:
        write_settings(sql, settings)
        said.append(f"Set {_describe(settings)} in setting.")
    if for_crawl:
        write_named_row(sql, "crawl", start.crawl, for_crawl)
        said.append(f"Set {_describe(for_crawl)} for crawl {start.crawl!r}.")
    for host in sorted(start.hosts):
        values = dict(for_hosts)
        select = "SELECT 1 FROM host WHERE name = :name AND delay IS NOT NULL"
        if "delay" not in values and is_loopback(hostname_of(host)) and not sql.rows(select, name=host):
            values["delay"] = 0
        if values:
            write_named_row(sql, "host", host, values)
            said.append(f"Set {_describe(values)} for host {host!r}.")
    submit(connection, start.urls, start.crawl)
    if start.refetch:
        _queue_again(sql, start)
    if start.urls and (count := _queue_refused(sql, start.hosts)):
        said.append(f"Queued {count:,} of the host's URLs again, which an earlier run refused as private.")
    connection.commit()
    return said


def _queue_again(sql: Sql, start: CrawlStart) -> None:
    """The typed URLs, and what the crawl has on their hosts or found from them. Without URLs, all."""
    typed = sql.rows(
        "SELECT id, final_id FROM url WHERE url_hash IN :h", h=[url_hash(url) for url in start.urls]
    )
    ids = sql.column(
        """SELECT u.id FROM crawl_url c JOIN url u ON u.id = c.url_id
           WHERE c.crawl = :crawl AND u.state <> 'queued' AND NOT u.error_code <=> 'trap'
             AND (:everything OR c.seed_id IN :seeds OR u.host IN :hosts)""",
        crawl=start.crawl,
        everything=not start.urls,
        seeds=[id for row in typed for id in row],
        hosts=start.hosts,
    )
    ids = sorted({*ids, *(row.id for row in typed)})
    sql.run_for(ids, "UPDATE url SET state = 'queued' WHERE id IN :keys AND state <> 'queued'")


def _queue_refused(sql: Sql, hosts: Collection[str]) -> int:
    """This run may reach the typed hosts. One in between, without them, will have skipped their queue."""
    ids = sql.column(
        "SELECT id FROM url WHERE host IN :hosts AND state = 'skipped' AND error_code = 'private_address'",
        hosts=hosts,
    )
    sql.run_for(ids, "UPDATE url SET state = 'queued' WHERE id IN :keys AND state = 'skipped'")
    return len(ids)


def _describe(values: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        return "NULL" if value is None else repr(value) if isinstance(value, str) else f"{value:.15g}"

    return ", ".join(f"{name} = {spelled(value)}" for name, value in values.items())
