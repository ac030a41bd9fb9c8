"""Inserting URLs without waiting for them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from crawler.api.database import explained
from crawler.rules.urls import why_not_crawlable
from crawler.store.admit.submit import Submitted, check_crawl_name, submit
from crawler.store.mysql.errors import is_lock_conflict

_BATCH = 1000
_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Added:
    added: int
    known: int  # had a row already, or stood in the list twice
    rejected: dict[str, str]  # the reason for each text that is no URL


def add_urls(
    database: Engine,
    urls: Iterable[str],
    *,
    crawl: str = "default",
    priority: int = 0,
    refetch: bool = False,
    on_commit: Callable[[Added], None] | None = None,
) -> Added:
    """Inserts the URLs and returns. It commits in batches, and gives `on_commit` the totals after each."""
    check_crawl_name(crawl)
    totals = Added(0, 0, {})
    accepted = _accepted(urls, totals.rejected)
    while batch := list(islice(accepted, _BATCH)):
        with explained(database), database.connect() as connection:
            added, known = _commit(connection, batch, crawl, priority, refetch)
        totals = Added(totals.added + added, totals.known + known, totals.rejected)
        if on_commit:
            on_commit(totals)
    return totals


def _accepted(urls: Iterable[str], rejected: dict[str, str]) -> Iterator[str]:
    for url in [urls] if isinstance(urls, str) else urls:  # nobody means the letters of a string
        if reason := why_not_crawlable(url):
            rejected[url] = reason
        else:
            yield url


def _commit(connection: Connection, urls: list[str], crawl: str, priority: int, refetch: bool) -> Submitted:
    attempts = count(1)
    while True:
        try:
            with connection.begin():
                return submit(connection, urls, crawl, priority, refetch)
        except DBAPIError as error:
            if next(attempts) == _ATTEMPTS or not is_lock_conflict(error):
                raise
