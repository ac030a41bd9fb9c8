"""Which database a command works on: the options that all commands share, and the way in."""

import functools
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

from crawler.api.database import Connected, Location, connect, explained
from crawler.cli.output.terminal import note
from crawler.cli.signals import handling
from crawler.store.mysql.address import parse_dbi

storage_option = click.option(
    "--storage",
    metavar="FOLDER|s3://…",
    envvar="CRAWLER_STORAGE",
    help="Where the archive and downloads are; also CRAWLER_STORAGE. Default: under --data-dir.",
)


def database_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --db, --dbi and --data-dir, and pass them on as one argument, `location`."""

    @click.option(
        "--db",
        metavar="URL",
        help="mysql://user:password@host:port/name; also CRAWLER_DB. Default: the embedded server.",
    )
    @click.option("--dbi", metavar="SOURCE", help="The same as dbi:mysql:name;host=…;user=…;password=….")
    @click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default="crawl-data",
        envvar="CRAWLER_DATA_DIR",
        show_default=True,
        help="Folder of the embedded server and of stored files; also CRAWLER_DATA_DIR.",
    )
    @functools.wraps(command)
    def with_location(*args: Any, db: str | None, dbi: str | None, data_dir: Path, **kwargs: Any) -> Any:
        if db is not None and dbi is not None:
            raise click.UsageError("Give --db or --dbi, not both.")
        return command(
            *args, location=Location.of(db if dbi is None else parse_dbi(dbi).url, data_dir), **kwargs
        )

    return with_location


@contextmanager
def connected(location: Location, migrate: bool = True) -> Iterator[Connected]:
    """Keep the database available for the block. A database error leaves it as a `CrawlerError`."""
    with (
        nullcontext() if location.address else _unwinding_on_signals(),
        connect(location, note, migrate) as database,
        explained(database.engine),
    ):
        yield database


def _unwinding_on_signals() -> AbstractContextManager[None]:
    """So that a closed terminal or a plain `kill` does not leave the server behind."""
    unhandled = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    return handling(unhandled, lambda number: sys.exit(128 + number))
