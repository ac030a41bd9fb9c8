"""The closing words of a run."""

import logging
import os
import shlex
from dataclasses import asdict

import click

from crawler.api.database import Location
from crawler.cli.output.progress import without_passwords
from crawler.rules.cells import printable
from crawler.store.admit.starting import CrawlStart
from crawler.store.mysql.sql import Sql
from crawler.store.reports import status

log = logging.getLogger(__name__)

_ROWS = 5


def print_summary(
    sql: Sql,
    start: CrawlStart,
    location: Location,
    fetches: int,
    seconds: float,
    is_done: bool,
    as_log_line: bool,
) -> None:
    crawl = start.crawl if start.urls else None
    totals = status.read_totals(sql, crawl)
    headline = f"{totals}. This run made {fetches:,} fetch{'es' * (fetches != 1)} in {seconds:,.1f} s."
    if as_log_line:
        log.info("%s", headline, extra={"fields": asdict(totals) | {"fetches": fetches}})
        return
    lines = [headline]
    if samples := status.read_samples(sql, start.urls, _ROWS):
        width = min(max(len(row.url) for row in samples), 60)
        lines.append("")
        for row in samples:
            url = without_passwords(row.url)
            url = url if len(url) <= width else url[: width - 1] + "…"
            lines.append(
                f"  {row.http_status or row.state:<7} {url:<{width}}  {(row.title or '')[:70]}".rstrip()
            )
    if errors := status.read_errors(sql, crawl, _ROWS):
        lines += ["", *(f"  {row.urls:,} × {row.error_code}: {row.error}" for row in errors)]
    lines.append("")
    if totals.queued and not is_done:
        lines.append("Run the same command again to resume.")
    elif start.urls and not fetches and totals.done + totals.failed:
        lines.append("These URLs have been crawled already; --refetch starts over.")
    lines.append(
        f'Next: crawler sql{_same_database(location)} "SELECT url, http_status, title FROM page LIMIT 20"'
    )
    click.echo("\n".join(map(printable, lines)))


def _same_database(location: Location) -> str:
    if location.address:
        return "" if os.environ.get("CRAWLER_DB") else " --db …"
    is_default = location.data_dir == Location.of(None, None).data_dir
    return "" if is_default else f" --data-dir {shlex.quote(str(location.data_dir))}"
