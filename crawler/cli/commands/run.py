"""`crawler [URL…]`: run the workers."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import click

from crawler.cli import run_options
from crawler.cli.database import Target, connected, database_options
from crawler.cli.output.progress import open_progress
from crawler.cli.output.summary import print_summary
from crawler.model.errors import CrawlerError, InvalidUrl
from crawler.model.options import WorkerOptions
from crawler.rules.urls import canonical_typed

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
def run(urls: tuple[str, ...], target: Target, **flags: Any) -> None:
    """Crawl the URLs and exit; without any, wait for rows in the table url until interrupted.

    Flags that are named after a column of crawl or setting write that column.
    """
    from crawler.node.supervisor import Goal, Supervisor
    from crawler.store.admit.starting import Order, place_order

    _check(urls)
    settings = run_options.columns(flags, run_options.SETTING_FLAGS)
    for_crawl = run_options.columns(flags, run_options.CRAWL_FLAGS)
    if "paused" in settings and (urls or flags["crawl"] is not None):
        for_crawl["paused"] = settings.pop("paused")
    crawl = "default" if flags["crawl"] is None else flags["crawl"]
    order = Order(urls, crawl, flags["refetch"], settings, for_crawl)
    options = WorkerOptions(
        database="",
        storage=flags["storage"] or target.default_storage,
        spool_dir=target.data_dir / "spool",
        network=replace(run_options.network_options(flags), allowed_hosts=order.hosts),
        access=run_options.access_options(flags),
        plugins=flags["plugins"],
        roles=run_options.roles(flags),
        bloom_capacity=flags["bloom_capacity"],
    )
    goal = Goal() if flags["until_idle"] else Goal(order.crawl) if urls else None
    workers = flags["num_workers"] or _cores()
    with ExitStack() as stack:
        progress = stack.enter_context(
            open_progress(flags["log_format"], flags["verbose"], "fetch" in options.roles)
        )
        database = stack.enter_context(connected(target))
        with database.engine.connect() as connection:
            for change in place_order(connection, order):
                log.info("%s", change)
        supervisor = Supervisor(
            database.engine, replace(options, database=database.address.url), workers, goal
        )
        stack.enter_context(closing(supervisor))
        refresh_metrics = None
        if flags["metrics_port"]:
            from crawler.node.metrics import serve_metrics

            refresh_metrics = stack.enter_context(serve_metrics(supervisor, flags["metrics_port"]))
        if not goal:
            log.info(
                "%s waiting for rows. Try: INSERT INTO url (url) VALUES ('…')",
                "1 worker is" if workers == 1 else f"{workers} workers are",
            )

        def on_tick() -> None:
            if not supervisor.has_database and database.revive():
                log.warning("The embedded server had stopped, and has been started again.")
            if refresh_metrics:
                refresh_metrics()
            progress.update(supervisor, order.crawl if urls else None)
            if supervisor.stop_requests == 1:
                log.info("Stopping: finishing what is in flight. Ctrl-C again exits at once.")

        def on_signal() -> None:
            supervisor.stop_requests += 1

        started_at = time.monotonic()
        with _signals_to(on_signal):
            is_done = supervisor.run(on_tick)
            progress.end()
            if supervisor.stop_requests < 2:
                fetches, seconds = supervisor.pool.totals()["fetches"], time.monotonic() - started_at
                is_json = flags["log_format"] == "json"
                supervisor.ask(
                    lambda sql: print_summary(sql, order, target, fetches, seconds, is_done, is_json)
                )
    if supervisor.stop_requests > 1 or (goal and not is_done):
        sys.exit(130)


def _check(urls: tuple[str, ...]) -> None:
    for position, url in enumerate(urls, 1):
        try:
            canonical_typed(url)
        except InvalidUrl as error:
            raise CrawlerError(f"URL {position} of the command cannot be crawled. {error}") from None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _signals_to(handler: Any) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda number, frame: handler()) for number in numbers}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)
