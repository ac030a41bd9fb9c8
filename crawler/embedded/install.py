"""Find the server program and mysqldump: in the user's cache, downloaded on first use, or on PATH."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs

from crawler.embedded.locks import locked
from crawler.model.errors import CrawlerError

BUNDLED_SERIES = "MySQL 8.4"
_OLDEST = {"MySQL": (8, 0, 23), "MariaDB": (10, 11)}


@dataclass(frozen=True, slots=True)
class Program:
    path: Path
    series: str  # such as "MySQL 8.4": files that one series wrote are not given to another

    @property
    def is_mariadb(self) -> bool:
        return self.series.startswith("MariaDB")


class _Package(NamedTuple):
    title: str
    spec: str
    folder: str
    program: str
    megabytes: int


_SERVER = _Package(BUNDLED_SERIES, "mysql-server 8.4.*", "mysql-8.4", "mysqld", 50)
_CLIENT = _Package("mysqldump", "mysql-client 8.4.*", "mysql-client-8.4", "mysqldump", 15)


def find_program(series: str | None, notify: Callable[[str], None]) -> Program:
    """A server of `series`, or the best one for a new data directory."""
    if chosen := os.environ.get("CRAWLER_MYSQLD"):
        program = _examine(chosen)
        if not program or series not in (None, program.series):
            wanted = series or "MySQL 8.0.23, MariaDB 10.11 or later"
            raise CrawlerError(
                f"CRAWLER_MYSQLD must name a server program of {wanted}, and {chosen} is none."
            )
        return program
    problem = f"This data directory was made by {series}"
    if series in (None, BUNDLED_SERIES):
        try:
            return Program(_install(_SERVER, notify), BUNDLED_SERIES)
        except (CrawlerError, OSError) as error:
            problem = f"{BUNDLED_SERIES} could not be installed ({error})"
    for name in ("mysqld", "mariadbd"):
        program = _examine(name)
        if program and series in (None, program.series):
            if series is None:
                notify(f"{problem}; using {program.series} at {program.path}.")
            return program
    raise CrawlerError(
        f"{problem}, and no mysqld or mariadbd on PATH can stand in: "
        "install one, or pass a server with --db mysql://user:password@host:port/name."
    )


def find_mysqldump(notify: Callable[[str], None]) -> Program:
    """Either product's can dump the other."""
    chosen = os.environ.get("CRAWLER_MYSQLDUMP")
    for name in [chosen] if chosen else ["mysqldump", "mariadb-dump"]:
        if program := _examine(name):
            return program
    if chosen:
        raise CrawlerError(
            f"CRAWLER_MYSQLDUMP must name a mysqldump of MySQL 8 or MariaDB 10.11, and {chosen} is none."
        )
    try:
        return Program(_install(_CLIENT, notify), BUNDLED_SERIES)
    except (CrawlerError, OSError) as error:
        raise CrawlerError(f"mysqldump could not be installed ({error}): put one on PATH.") from None


def _examine(name: str) -> Program | None:
    path = shutil.which(name)
    if not path:
        return None
    answer = subprocess.run([path, "--no-defaults", "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"(?:Ver|Distrib|from) (\d+)\.(\d+)\.(\d+)", answer.stdout)
    product = "MariaDB" if "MariaDB" in answer.stdout else "MySQL"
    if not version or tuple(map(int, version.groups())) < _OLDEST[product]:
        return None
    return Program(Path(path).resolve(), f"{product} {version[1]}.{version[2]}")


def _install(package: _Package, notify: Callable[[str], None]) -> Path:
    cache = platformdirs.user_cache_path("mysql-crawler")
    prefix, downloads = cache / package.folder, cache / "downloads"
    program, finished = prefix / "bin" / package.program, prefix / "installed"
    if finished.exists() and program.exists():
        return program
    cache.mkdir(parents=True, exist_ok=True)
    with locked(cache / "install.lock") as lock:
        if finished.exists() and program.exists():
            return program
        notify(f"Installing {package.title} into {prefix} (about {package.megabytes} MB to download, once).")
        for leftover in (prefix, downloads):
            shutil.rmtree(leftover, ignore_errors=True)
        download = subprocess.run(
            [sys.executable, "-P", "-m", "crawler.embedded.download", package.spec, prefix, downloads],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            pass_fds=[lock],  # if we are killed, the next command waits for this process
            check=False,
        )
        shutil.rmtree(downloads, ignore_errors=True)
        if download.returncode != 0:
            raise CrawlerError(_reason(download.stderr))
        if not _examine(str(program)):
            raise CrawlerError("the downloaded program does not run on this machine")
        finished.touch()
    return program


def _reason(output: str) -> str:
    """The last line, without addresses: that of a mirror may hold a token."""
    lines = output.strip().splitlines() or ["the download was interrupted"]
    return re.sub(r"\(?\w+://\S+", "…", lines[-1]).strip(" .")
