"""For Python programs: what `crawler add` and `crawler URL…` do. Results are read with SQL.

with open_database() as database:
    run_crawl(database, ["https://example.com/"], max_depth=1)
    with database.connect() as connection:
        print(connection.exec_driver_sql("SELECT url, title FROM page").all())
"""

import ipaddress
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from crawler.model.errors import CrawlerError, InvalidUrl
from crawler.model.options import AccessOptions, NetworkOptions, WorkerOptions
from crawler.model.policy import Settings
from crawler.rules.urls import canonical_typed, check_storable
from crawler.store.admit.submit import Submitted, check_crawl_name, submit
from crawler.store.mysql.address import parse_address
from crawler.store.mysql.connection import (
    address_of,
    explain,
    is_database_error,
    is_lock_conflict,
    open_engine,
)
from crawler.store.schema.migrate import ensure_schema

__all__ = ["Added", "CrawlerError", "PolicyColumns", "Summary", "add_urls", "open_database", "run_crawl"]

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]

_BATCH = 1000
_ATTEMPTS = 5
_DATA_DIR = "crawler_data_dir"  # the execution option in which an engine carries its folder


class PolicyColumns(TypedDict, total=False):
    """Columns of `crawl` and `setting`, written as by the flags of the same names. None is NULL."""

    scope: Literal["page", "prefix", "host", "domain", "any"]
    max_depth: int | None
    max_pages: int | None
    recrawl_after: float | None
    recrawl_adaptive: bool
    check_external: bool
    archive: bool
    render: Literal[0, 1, 2]
    download: str | None
    store_text: bool
    obey_nofollow: bool
    detect_traps: bool
    submit_forms: bool
    max_form_urls: int
    delay: float
    host_concurrency: int
    ip_concurrency: int | None
    max_retries: int
    retry_interval: float
    timeout: float
    max_bytes: int
    max_file_bytes: int
    user_agent: str
    fetch_log_days: float | None
    max_retry_after: float
    domain_share: int
    lease_seconds: float
    paused: bool  # of the crawl


@dataclass(frozen=True, slots=True)
class Added:
    added: int
    known: int  # had a row already, or stood in the list twice
    rejected: dict[str, str]  # the reason for each text that is no URL


@dataclass(frozen=True, slots=True)
class Summary:
    """The crawl's URLs by state, those of earlier runs included."""

    done: int
    queued: int
    failed: int
    skipped: int
    fetches: int  # by this run


@contextmanager
def open_database(url: str | None = None, *, data_dir: StrPath | None = None) -> Iterator[Engine]:
    """`url`, else CRAWLER_DB, else the embedded server, which runs for as long as the block."""
    folder = Path(data_dir or os.environ.get("CRAWLER_DATA_DIR") or "crawl-data").expanduser().absolute()
    url = os.environ.get("CRAWLER_DB") or None if url is None else url
    with ExitStack() as stack:
        address = parse_address(stack.enter_context(_embedded_server(folder)) if url is None else url)
        database = open_engine(address)
        database.update_execution_options(**{_DATA_DIR: folder})
        with _explained(database):
            ensure_schema(database, embedded=url is None)
        yield database


def add_urls(
    database: Engine, urls: Iterable[str], *, crawl: str = "default", priority: int = 0, refetch: bool = False
) -> Added:
    """Inserts the URLs and returns. It commits in batches, so `urls` may be of any length."""
    check_crawl_name(crawl)
    added, known, rejected = 0, 0, dict[str, str]()
    accepted = _accepted(urls, rejected)
    while batch := list(islice(accepted, _BATCH)):
        with _explained(database):
            submitted = _commit_batch(database, batch, crawl, priority, refetch)
        added, known = added + submitted.added, known + submitted.known
    return Added(added, known, rejected)


def run_crawl(
    database: Engine,
    urls: Iterable[str] = (),
    *,
    crawl: str = "default",
    refetch: bool = False,
    workers: int | None = None,
    plugins: Iterable[StrPath] = (),
    engine: Literal["requests", "curl"] = "requests",
    allow_private: bool | Sequence[str] = False,
    proxy: str | None = None,
    credentials: StrPath | None = None,
    storage: StrPath | None = None,
    **columns: Unpack[PolicyColumns],
) -> Summary:
    """Inserts the URLs, and runs workers until their crawl has ended; without URLs, until all have."""
    from crawler.node.supervisor import Goal, Supervisor
    from crawler.store.admit.starting import Order, place_order
    from crawler.store.mysql.sql import Sql
    from crawler.store.reports.status import read_totals

    if unknown := columns.keys() - PolicyColumns.__optional_keys__:
        raise TypeError(f"run_crawl() got an unexpected keyword argument {min(unknown)!r}")
    if workers is not None and workers < 1:
        raise CrawlerError("A crawl needs at least one worker.")
    if engine not in ("requests", "curl"):
        raise CrawlerError(f"The engine must be requests or curl, not {engine!r}.")
    rejected: dict[str, str] = {}
    seeds = list(_accepted(urls, rejected))
    if rejected:
        raise InvalidUrl("{!r:.100} cannot be crawled. {}".format(*next(iter(rejected.items()))))
    settings = {field.name for field in fields(Settings)} - {"paused"}
    order = Order(
        seeds,
        crawl,
        refetch,
        {name: value for name, value in columns.items() if name in settings},
        {name: value for name, value in columns.items() if name not in settings},
    )
    folder: Path = database.get_execution_options()[_DATA_DIR]
    options = WorkerOptions(
        database=address_of(database).url,
        storage=os.fspath(storage or folder / "storage"),
        spool_dir=folder / "spool",
        network=NetworkOptions(engine, None, _networks(allow_private), order.hosts, proxy=proxy),
        access=AccessOptions(Path(credentials).resolve() if credentials else None),
        plugins=tuple(Path(path).resolve() for path in plugins),
    )
    goal = Goal(crawl if seeds else None)
    with _explained(database):
        with database.connect() as connection:
            for change in place_order(connection, order):
                log.info("%s", change)
        with closing(Supervisor(database, options, workers or os.cpu_count() or 1, goal)) as supervisor:
            supervisor.run(lambda: None)
        with database.connect() as connection:
            totals = read_totals(Sql(connection), crawl)
    return Summary(**asdict(totals), fetches=supervisor.pool.totals()["fetches"])


@contextmanager
def _embedded_server(folder: Path) -> Iterator[str]:
    if os.name != "posix":
        raise CrawlerError("The embedded server needs Linux or macOS: pass the URL of a server.")
    from crawler.embedded.server import EmbeddedServer

    with EmbeddedServer(folder, notify=log.info).use() as url:
        yield url


@contextmanager
def _explained(database: Engine) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_database_error(error):
            raise explain(error, address_of(database)) from error
        raise


def _accepted(urls: Iterable[str], rejected: dict[str, str]) -> Iterator[str]:
    for url in [urls] if isinstance(urls, str) else urls:  # nobody means the letters of a string
        try:
            check_storable(url)
            canonical_typed(url)
        except InvalidUrl as error:
            rejected[url] = str(error)
        else:
            yield url


def _commit_batch(database: Engine, urls: list[str], crawl: str, priority: int, refetch: bool) -> Submitted:
    attempts = 0
    while True:
        try:
            with database.begin() as connection:
                return submit(connection, urls, crawl, priority, refetch)
        except DBAPIError as error:
            attempts += 1
            if attempts == _ATTEMPTS or not is_lock_conflict(error):
                raise


def _networks(allowed: bool | Sequence[str]) -> tuple[str, ...]:
    if isinstance(allowed, bool):
        return ("0.0.0.0/0", "::/0") if allowed else ()
    try:
        ranges = [allowed] if isinstance(allowed, str) else allowed
        return tuple(str(ipaddress.ip_network(each, strict=False)) for each in ranges)
    except ValueError as error:
        raise CrawlerError(f"allow_private: {error}. Write ranges like 10.0.0.0/8.") from None
