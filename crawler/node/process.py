"""The body of a worker process, and what it tells its supervisor."""

import gc
import logging
import signal
import sys
import time
from collections import Counter
from collections.abc import MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from select import select

from crawler.model.errors import CrawlerError
from crawler.model.options import WorkerOptions
from crawler.worker.assembly import open_worker

log = logging.getLogger(__name__)

COUNTERS = (
    "fetches",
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
    try:
        with open_worker(options, setup.node_id, setup.index, setup.workers) as worker:

            def wait_for_stop(seconds: float) -> bool:
                _publish(worker.connection.counts, setup.counters)
                return bool(select([setup.stop], [], [], seconds)[0] or signals)

            gc.freeze()
            gc.set_threshold(20_000, 20, 100)  # a batch makes many small objects, and hardly any cycles
            worker.run(wait_for_stop)
            _publish(worker.connection.counts, setup.counters)
    except CrawlerError as error:
        log.log(FATAL, "%s", error)
        sys.exit(1)
    except Exception:
        log.exception("A worker has crashed.")
        sys.exit(1)


def _publish(counts: Counter[str], counters: MutableSequence[float]) -> None:
    for position, name in enumerate(COUNTERS):
        counters[position] += counts.pop(name, 0)
    counters[len(COUNTERS)] = time.monotonic()
