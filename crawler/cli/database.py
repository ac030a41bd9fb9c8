"""Which database a command works on: the options that all commands share, and the way in."""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawler.cli.output.terminal import note
from crawler.model.errors import CrawlerError
from crawler.store.mysql.address import Address, parse_address, parse_dbi

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from crawler.embedded.server import EmbeddedServer


@dataclass(frozen=True, slots=True)
class Target:
    address: Address | None  # None for the embedded server
    data_dir: Path

    @property
    def default_storage(self) -> str:
        return str(self.data_dir / "storage")


@dataclass(frozen=True, slots=True)
class Connected:
    engine: "Engine"
    address: Address
    server: "EmbeddedServer | None" = None

    @property
    def embedded(self) -> bool:
        return self.server is not None

    def revive(self) -> bool:
        """Start the embedded server again if it has died, and say whether it had. Cheap enough to poll."""
        return self.server is not None and self.server.revive()


storage_option = click.option(
    "--storage",
    metavar="FOLDER|s3://…",
    envvar="CRAWLER_STORAGE",
    help="Where the archive and downloads are; also CRAWLER_STORAGE. Default: under --data-dir.",
)


def database_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --db, --dbi and --data-dir, and pass them on as one argument, `target`."""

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
    def with_target(*args: Any, db: str | None, dbi: str | None, data_dir: Path, **kwargs: Any) -> Any:
        return command(*args, target=Target(_address(db, dbi), data_dir.expanduser().absolute()), **kwargs)

    return with_target


@contextmanager
def connected(target: Target, migrate: bool = True) -> Iterator[Connected]:
    """Keep the database available for the block. A database error leaves it as a `CrawlerError`."""
    from crawler.store.mysql.connection import explain, is_database_error, open_engine
    from crawler.store.schema.migrate import ensure_schema

    with ExitStack() as stack:
        address, server = target.address, None
        if address is None:
            server = embedded_server(target)
            stack.enter_context(_unwinding_on_signals())
            address = parse_address(stack.enter_context(server.use()))
        engine = open_engine(address)
        try:
            if migrate:
                ensure_schema(engine, embedded=server is not None)
            yield Connected(engine, address, server)
        except Exception as error:
            if is_database_error(error):
                raise explain(error, address) from error
            raise


def embedded_server(target: Target) -> "EmbeddedServer":
    if os.name != "posix":
        raise CrawlerError("The embedded server needs Linux or macOS: pass a server with --db.")
    from crawler.embedded.server import EmbeddedServer

    return EmbeddedServer(target.data_dir, notify=note)


def _address(db: str | None, dbi: str | None) -> Address | None:
    if db is not None and dbi is not None:
        raise click.UsageError("Give --db or --dbi, not both.")
    if dbi is not None:
        return parse_dbi(dbi)
    if db is not None:
        return parse_address(db)
    return parse_address(text) if (text := os.environ.get("CRAWLER_DB")) else None


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """So that a closed terminal or a plain `kill` does not leave the server behind."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        n for n in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(n) == signal.SIG_DFL
    ]
    for number in numbers:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
