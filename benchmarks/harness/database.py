"""An embedded server of the benchmark's own: on disk, with the settings that every user gets."""

import os
import secrets
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import platformdirs
import psutil

from benchmarks.harness.processes import CRAWLER, Memory, Running, cpu_seconds
from crawler.embedded.server import EmbeddedServer
from crawler.store.mysql.address import parse_address
from crawler.store.mysql.connection import connect, create_database, open_engine
from crawler.store.schema.migrate import migrate

CACHE = platformdirs.user_cache_path("mysql-crawler") / "benchmarks"  # /tmp is often in memory


class Database:
    """Statements commit at once and take `%s` parameters."""

    def __init__(self, address):
        self.address = address
        self._connection = connect(address)
        self._connection.autocommit(True)

    def execute(self, statement, *parameters):
        cursor = self._connection.cursor()
        cursor.execute(statement, parameters or None)
        return cursor

    def rows(self, statement, *parameters):
        return list(self.execute(statement, *parameters).fetchall())

    def value(self, statement, *parameters):
        return next((row[0] for row in self.rows(statement, *parameters)), None)

    def crawler(self, *arguments, command=CRAWLER, wrapper=()):
        """Starts the installed command on this database. It may connect to loopback only."""
        line = [*wrapper, command, "--allow-private=127.0.0.0/8", *arguments]
        return Running(line, env={"CRAWLER_DB": self.address.url})

    def close(self):
        self._connection.close()


class Server:
    def __init__(self, address, pid):
        self.address, self._process = address, psutil.Process(pid)
        with closing(Database(address)) as database:
            version = database.value("SELECT VERSION()")
        self.version = f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}"

    def cpu_seconds(self):
        return cpu_seconds(self._process)

    def memory(self):
        return Memory.of(self._process.pid)

    def open(self, name, migrated=True):
        """The database of this name, made if need be."""
        address = replace(self.address, database=name)
        create_database(address)
        if migrated:
            migrate(open_engine(address))
        return Database(address)

    @contextmanager
    def fresh(self, migrated=True):
        """A new database. It is dropped after the block, so that no flushing falls into the next run."""
        with closing(self.open(f"run_{secrets.token_hex(4)}", migrated)) as database:
            try:
                yield database
            finally:
                database.execute(f"DROP DATABASE {database.address.database}")


@contextmanager
def running_server(directory=None, buffer_pool_mb=None):
    """Without `directory`, in one that is deleted afterwards."""
    with ExitStack() as stack:
        if directory is None:
            CACHE.mkdir(parents=True, exist_ok=True)
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=CACHE)))
        embedded = EmbeddedServer(directory)
        with patch.dict(
            os.environ, {"CRAWLER_BUFFER_POOL_MB": str(buffer_pool_mb)} if buffer_pool_mb else {}
        ):
            url = stack.enter_context(embedded.use())
        yield Server(parse_address(url), int(embedded.files.pid.read_text()))
