"""What belongs to a worker's machine or is secret, and therefore never stands in a row."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

ROLES = ("resolve", "fetch", "upkeep")


@dataclass(frozen=True, slots=True)
class NetworkOptions:
    engine: Literal["requests", "curl"] = "requests"
    max_in_flight: int | None = None  # per worker; None leaves it to the engine
    allowed_networks: tuple[str, ...] = ()  # private CIDR ranges to allow; all are ("0.0.0.0/0", "::/0")
    allowed_hosts: frozenset[str] = frozenset()  # as in `host.name`; typed on the command line
    dns_servers: tuple[str, ...] = ()  # "address" or "address:port"; empty for the system's
    proxy: str | None = field(default=None, repr=False)
    ca_bundle: Path | None = None


@dataclass(frozen=True, slots=True)
class AccessOptions:
    credentials_file: Path | None = None
    cookie_files: tuple[Path, ...] = ()  # Netscape cookies.txt or Playwright storage state


@dataclass(frozen=True, slots=True)
class WorkerOptions:
    # These three are filled in from the database that the node is opened on.
    database: str = field(default="", repr=False)
    storage: str = ""  # unless it is given
    spool_dir: Path = Path()
    network: NetworkOptions = NetworkOptions()
    access: AccessOptions = AccessOptions()
    plugins: tuple[Path, ...] = ()
    roles: frozenset[str] = frozenset(ROLES)
    recrawls_due_by: datetime | None = None  # so that a command which is to end does not recrawl for ever
    crawl: str | None = None  # the one that the command is about, if any
    bloom_capacity: int = 3_000_000
