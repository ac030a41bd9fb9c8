"""The closing words of a run."""

import logging
import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli.database import Target
from crawler.cli.output.progress import without_passwords
from crawler.cli.output.terminal import printable

if TYPE_CHECKING:
    from crawler.store.admit.starting import Order
    from crawler.store.mysql.sql import Sql

log = logging.getLogger(__name__)

_ROWS = 5


def print_summary(
    sql: "Sql", order: "Order", target: Target, fetches: int, seconds: float, is_done: bool, as_log_line: bool
) -> None:
    from crawler.store.reports import status

    crawl = order.crawl if order.urls else None
    totals = status.read_totals(sql, crawl)
    headline = f"{totals}. This run made {fetches:,} fetch{'es' * (fetches != 1)} in {seconds:,.1f} s."
    if as_log_line:
        log.info("%s", headline, extra={"fields": asdict(totals) | {"fetches": fetches}})
        return
    lines = [headline]
    if samples := status.read_samples(sql, order.urls, _ROWS):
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
    elif order.urls and not fetches and totals.done + totals.failed:
        lines.append("These URLs have been crawled already; --refetch starts over.")
    lines.append(
        f'Next: crawler sql{_same_database(target)} "SELECT url, http_status, title FROM page LIMIT 20"'
    )
    click.echo("\n".join(map(printable, lines)))


def _same_database(target: Target) -> str:
    if target.address:
        return "" if os.environ.get("CRAWLER_DB") else " --db …"
    is_default = target.data_dir == Path(os.environ.get("CRAWLER_DATA_DIR", "crawl-data")).absolute()
    return "" if is_default else f" --data-dir {shlex.quote(str(target.data_dir))}"
