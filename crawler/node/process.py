"""The body of a worker process, and what it tells its supervisor."""

import gc
import logging
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from select import select

from crawler.model.errors import CrawlerError
from crawler.model.options import WorkerOptions
from crawler.worker.assembly import close_run, open_worker

log = logging.getLogger(__name__)

COUNTERS = (
    "fetches",
    "own_fetches",  # for the command's own crawl
    "fetch_failures",
    "fetched_bytes",
    "seen_cache_hits",
    "seen_bloom_skips",
    "seen_lookups",
    "lock_conflicts",
)
FATAL = logging.CRITICAL  # the level of a message that ends the whole run


@dataclass(frozen=True, slots=True)
class WorkerSetup:
    """What a supervisor hands to a worker."""

    node_id: int
    index: int
    workers: int
    log_level: int
    stop: Connection  # ends when the supervisor closes it, or dies
    messages: Connection
    counters: MutableSequence[float]  # in shared memory: COUNTERS, and then the time of the last sign of life


class _Forwarder(logging.Handler):
    """The supervisor owns the terminal."""

    def __init__(self, messages: Connection) -> None:
        super().__init__()
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            self._messages.send((record.levelno, self.format(record)))


def run_worker(options: WorkerOptions, setup: WorkerSetup, inherited: Sequence[Connection]) -> None:
    with (
        _as_child(setup, inherited) as wait_for_stop,
        open_worker(options, setup.node_id, setup.index, setup.workers) as worker,
    ):

        def report_and_wait(seconds: float) -> bool:
            _publish(worker.connection.counts, setup.counters)
            return wait_for_stop(seconds)

        gc.freeze()
        gc.set_threshold(20_000, 20, 100)  # a batch makes many small objects, and hardly any cycles
        worker.run(report_and_wait)
        _publish(worker.connection.counts, setup.counters)


def run_closing_pass(
    run_id: int, options: WorkerOptions, setup: WorkerSetup, inherited: Sequence[Connection]
) -> None:
    with _as_child(setup, inherited) as wait_for_stop:
        close_run(options, setup.node_id, run_id, wait_for_stop)


@contextmanager
def _as_child(setup: WorkerSetup, inherited: Sequence[Connection]) -> Iterator[Callable[[float], bool]]:
    """Gives a function that sleeps for up to some seconds, and says whether the process is to end."""
    for connection in inherited:
        connection.close()
    signals: list[int] = []
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to all; the supervisor decides
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    logging.basicConfig(handlers=[_Forwarder(setup.messages)], format="%(message)s", force=True)
    logging.getLogger("crawler").setLevel(setup.log_level)
    for library in ("sqlalchemy", "urllib3"):  # what they would log has a row or a sentence of ours
        logging.getLogger(library).setLevel(logging.CRITICAL)

    def wait_for_stop(seconds: float) -> bool:
        setup.counters[len(COUNTERS)] = time.monotonic()
        return bool(select([setup.stop], [], [], seconds)[0] or signals)

    try:
        yield wait_for_stop
    except CrawlerError as error:
        log.log(FATAL, "%s", error)
        sys.exit(1)
    except Exception:
        log.exception("A worker has crashed.")
        sys.exit(1)


def _publish(counts: Counter[str], counters: MutableSequence[float]) -> None:
    for position, name in enumerate(COUNTERS):
        counters[position] += counts.pop(name, 0)
