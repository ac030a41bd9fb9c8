"""Insert URLs on a user's behalf, exactly as that user's own INSERT would."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from crawler.model.errors import CrawlerError
from crawler.rules.keys import url_hash
from crawler.rules.urls import check_storable
from crawler.store.mysql.sql import Sql, batched

MAX_CRAWL_CHARS = 64
PRIORITIES = range(-(2**31), 2**31)
_ROWS_PER_STATEMENT = 1000


class Submitted(NamedTuple):
    added: int
    known: int  # had a row already, or stood in the list twice


def submit(
    connection: Connection,
    urls: Sequence[str],
    crawl: str = "default",
    priority: int = 0,
    refetch: bool = False,
) -> Submitted:
    """Store each text as typed; the caller commits. Known URLs join the crawl, and take a priority but 0."""
    # INSERT IGNORE would cut what does not fit, and say nothing.
    check_crawl_name(crawl)
    if priority not in PRIORITIES:
        raise CrawlerError(f"The priority must be from {PRIORITIES[0]:,} to {PRIORITIES[-1]:,}.")
    for url in urls:
        check_storable(url)
    added = 0
    for batch in batched(dict.fromkeys(urls), _ROWS_PER_STATEMENT):
        if priority or refetch:
            _steer_known(Sql(connection), batch, priority, refetch)
        added += connection.exec_driver_sql(
            "INSERT IGNORE INTO url (url, crawl, priority) VALUES (%s, %s, %s)",
            [(url, crawl, priority) for url in batch],
        ).rowcount
    return Submitted(added, len(urls) - added)


def check_crawl_name(name: str) -> None:
    if not 0 < len(name) <= MAX_CRAWL_CHARS or not name.isprintable():
        raise CrawlerError(f"The name of a crawl must have 1 to {MAX_CRAWL_CHARS} printable characters.")


def _steer_known(sql: Sql, urls: list[str], priority: int, refetch: bool) -> None:
    hashes = [url_hash(url) for url in urls]
    # Two statements, since the trigger takes a change of priority for nothing more than that.
    if priority:
        sql.run(
            "UPDATE url SET priority = :priority WHERE url_hash IN :hashes AND priority <> :priority",
            priority=priority,
            hashes=hashes,
        )
    if refetch:
        sql.run("UPDATE url SET state = 'queued' WHERE url_hash IN :hashes", hashes=hashes)
