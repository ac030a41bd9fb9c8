"""`crawler [URL…]`: run the workers."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import click

from crawler.api.crawling import open_node
from crawler.api.database import Location
from crawler.cli import run_options
from crawler.cli.database import connected, database_options
from crawler.cli.output.progress import open_progress
from crawler.cli.output.summary import print_summary
from crawler.cli.signals import handling
from crawler.store.admit.starting import CrawlStart

if TYPE_CHECKING:
    from crawler.node.supervisor import Supervisor

log = logging.getLogger(__name__)


@click.command(cls=run_options.RunCommand)
@click.argument("urls", nargs=-1, metavar="[URL]…")
@click.option(
    "--num-workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Worker processes. Default: one per core.",
)
@click.option("--until-idle", is_flag=True, help="Exit once nothing is queued or in flight.")
@click.option("--crawl", metavar="NAME", help="The crawl for the URLs and the flags below. Default: default.")
@click.option("--refetch", is_flag=True, help="Start over: queue what the crawl has already fetched.")
@run_options.policy_and_machine_flags
@click.option("--metrics-port", metavar="[ADDRESS:]PORT", help="Serve /metrics for Prometheus, and /health.")
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    envvar="CRAWLER_LOG_FORMAT",
    help="Of log lines.",
)
@click.option("--verbose", "-v", is_flag=True, help="Log every fetch.")
@database_options
@click.version_option(package_name="mysql-crawler", message="crawler %(version)s")
def run(urls: tuple[str, ...], location: Location, **flags: Any) -> None:
    """Crawl the URLs and exit; without any, wait for rows in the table url until interrupted.

    Flags that are named after a column of crawl or setting write that column.
    """
    crawl = "default" if flags["crawl"] is None else flags["crawl"]
    pauses_all = not urls and flags["crawl"] is None
    start = CrawlStart(urls, crawl, flags["refetch"], run_options.columns(flags), pauses_all)
    options = run_options.worker_options(flags)
    with (
        open_progress(flags["log_format"], flags["verbose"], "fetch" in options.roles) as progress,
        connected(location) as database,
        open_node(database.engine, start, options, flags["num_workers"], flags["until_idle"]) as supervisor,
        _metrics(supervisor, flags["metrics_port"]) as refresh_metrics,
    ):
        if not supervisor.stop_when:
            workers = "1 worker is" if supervisor.workers == 1 else f"{supervisor.workers} workers are"
            log.info("%s waiting for rows. Try: INSERT INTO url (url) VALUES ('…')", workers)

        def on_tick() -> None:
            if not supervisor.has_database and database.revive():
                log.warning("The embedded server had stopped, and has been started again.")
            refresh_metrics()
            progress.update(supervisor, crawl if urls else None)
            if supervisor.stop_requests == 1:
                log.info("Stopping: finishing what is in flight. Ctrl-C again exits at once.")

        def on_signal(number: int) -> None:
            supervisor.stop_requests += 1

        started_at = time.monotonic()
        hang_up = [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # not under nohup
        with handling([signal.SIGINT, signal.SIGTERM, *hang_up], on_signal):
            is_done = supervisor.run(on_tick)
            progress.end()
            if supervisor.stop_requests < 2:
                figures = supervisor.fetches, time.monotonic() - started_at, is_done
                is_json = flags["log_format"] == "json"
                supervisor.ask(lambda sql: print_summary(sql, start, location, *figures, is_json))
    if supervisor.stop_requests > 1 or (supervisor.stop_when and not is_done):
        sys.exit(130)


def _metrics(supervisor: "Supervisor", where: str | None) -> AbstractContextManager[Callable[[], None]]:
    if not where:
        return nullcontext(lambda: None)
    from crawler.node.metrics import serve_metrics

    return serve_metrics(supervisor, where)
