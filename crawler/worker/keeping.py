"""What a worker keeps in storage: downloads and the archive."""

from collections.abc import Sequence
from concurrent.futures import Future

from crawler.fetch.credentials import Credentials
from crawler.model.errors import StorageUnavailable
from crawler.model.http import Exchange
from crawler.model.options import WorkerOptions
from crawler.model.work import Outcome, StoredFile
from crawler.store.results import Entry
from crawler.store.sql import Sql
from crawler.store.transaction import Transaction


class Keeper:
    def __init__(self, options: WorkerOptions, credentials: Credentials) -> None:
        self.problem: str | None = "This build has no storage."  # while set, rows that need storage wait

    def recheck(self) -> None:
        """Called every second: clears `problem` once the storage works again."""

    def note_problem(self, message: str) -> None:
        self.problem = message

    def take_spool(self, exchange: Exchange, as_file: bool, as_capture: bool) -> Future[StoredFile | None]:
        """Takes a spooled body over, off this thread. May fail with StorageUnavailable or BadDownload."""
        raise StorageUnavailable(self.problem)

    def secure(self, sql: Sql, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Before the transaction: makes the exchanges durable. What cannot be kept becomes a hold."""
        return list(outcomes)

    def record(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        """In the transaction, which may be tried again: indexes what `secure` wrote."""

    def close(self) -> None:
        pass
