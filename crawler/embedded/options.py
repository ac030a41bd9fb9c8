"""The command lines of the server."""

import os
import shutil

from crawler.embedded.install import Program
from crawler.embedded.state import DATABASE, USER, Files, State
from crawler.model.errors import CrawlerError

# Beside the tables. In a shared folder, a starting server deletes the temporary tables of others,
# which can crash them. The path is relative because the server splits one at colons.
_OWN_TEMPORARY_FOLDER = "--tmpdir=."
_COMMON = (
    _OWN_TEMPORARY_FOLDER,
    "--bind-address=127.0.0.1",
    "--socket=",  # none: its path could have 107 bytes at most
    "--character-set-server=utf8mb4",
    "--default-time-zone=+00:00",
    "--transaction-isolation=READ-COMMITTED",
    "--local-infile=ON",
    "--skip-log-bin",
    "--performance-schema=OFF",  # it costs 200 MB, and time in every statement
    "--max-connections=500",
    "--max-allowed-packet=256M",
    "--innodb-flush-log-at-trx-commit=1",
    "--innodb-doublewrite=ON",
    "--innodb-use-native-aio=OFF",  # the kernel's slots run out after a few servers
)
_MYSQL = (
    "--mysqlx=OFF",
    "--loose-innodb-redo-log-capacity=512M",
    "--loose-innodb-log-writer-threads=OFF",  # they pay only with many more writers
)
_MARIADB = ("--innodb-log-file-size=256M",)


def initialize_command(program: Program, files: Files) -> list[str]:
    """To be run in `files.root`."""
    if not program.is_mariadb:
        return [
            *_start_of(program),
            "--initialize-insecure",  # `init_sql` locks root before the port opens
            f"--datadir={files.unfinished_tables}",
            "--innodb-use-native-aio=OFF",
            _OWN_TEMPORARY_FOLDER,
        ]
    base = program.path.parent.parent
    folders = os.pathsep.join([str(base / "bin"), str(base / "scripts"), os.environ.get("PATH", "")])
    script = shutil.which("mariadb-install-db", path=folders)
    if not script:
        raise CrawlerError(f"{program.path} came without mariadb-install-db: install it, or pass --db.")
    # The path is relative because the script splits one at blanks.
    tables = f"--datadir=./{files.unfinished_tables.name}"
    return [script, "--no-defaults", tables, "--skip-test-db", _OWN_TEMPORARY_FOLDER]


def serve_command(program: Program, files: Files, state: State) -> list[str]:
    return [
        *_start_of(program),
        f"--datadir={files.tables}",
        f"--port={state.port}",
        f"--init-file={files.init_sql}",
        f"--secure-file-priv={files.exchange}",
        f"--pid-file={files.tables / 'mysqld.pid'}",
        f"--innodb-buffer-pool-size={_buffer_pool_megabytes()}M",
        *_COMMON,
        *(_MARIADB if program.is_mariadb else _MYSQL),
    ]


def init_sql(state: State) -> str:
    """Runs at every start, so that a lost password or a dropped database heals."""
    account = f"'{USER}'@'localhost'"
    return (
        f"CREATE DATABASE IF NOT EXISTS {DATABASE} CHARACTER SET utf8mb4;\n"
        f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{state.password}';\n"
        f"ALTER USER {account} IDENTIFIED BY '{state.password}';\n"
        f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        "ALTER USER IF EXISTS 'root'@'localhost' ACCOUNT LOCK;\n"
    )


def _start_of(program: Program) -> list[str]:
    return [str(program.path), "--no-defaults", *(["--user=root"] if os.geteuid() == 0 else [])]


def _buffer_pool_megabytes() -> int:
    """An eighth of the machine's memory, from 128 MB to 1 GB. Pages are taken only as they fill."""
    if chosen := os.environ.get("CRAWLER_BUFFER_POOL_MB"):
        if not chosen.isdecimal():
            raise CrawlerError("CRAWLER_BUFFER_POOL_MB must be a whole number of megabytes.")
        return int(chosen)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return min(max(memory // 8, 128), 1024)
