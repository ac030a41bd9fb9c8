"""Handing the archive on."""

import os
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from sqlalchemy import Engine

from crawler.api.database import DATA_DIR, StrPath, default_storage, explained
from crawler.api.files import replacing
from crawler.archive.storage import open_storage
from crawler.model.errors import CrawlerError
from crawler.store.mysql.sql import Sql
from crawler.store.reports.catalogue import has_crawl, listed_captures


@dataclass(frozen=True, slots=True)
class Exported:
    captures: int
    pages: int  # the captures that a viewer lists


def export_wacz(
    database: Engine, file: StrPath | IO[bytes], crawl: str | None = None, *, storage: StrPath | None = None
) -> Exported:
    """Writes the captures of one crawl, or all. A path is replaced only once the export is whole."""
    from crawler.archive.wacz import write_wacz

    location = os.fspath(storage or default_storage(database.get_execution_options()[DATA_DIR]))
    with (
        closing(open_storage(location)) as opened,
        explained(database),
        database.connect() as connection,
    ):
        sql = Sql(connection.execution_options(isolation_level="AUTOCOMMIT"))
        if crawl is not None and not has_crawl(sql, crawl):
            raise CrawlerError(f"There is no crawl named {crawl!r}: see `SELECT name FROM crawl`.")
        captures = listed_captures(sql, crawl)
        if not (first := next(captures, None)):
            whose = "The archive" if crawl is None else f"The crawl {crawl!r}"
            raise CrawlerError(f"{whose} has no captures: crawl with --archive --refetch to make some.")
        with replacing(Path(file)) if isinstance(file, str | os.PathLike) else nullcontext(file) as output:
            return Exported(*write_wacz(output, opened, chain([first], captures), crawl))
