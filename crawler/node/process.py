"""The body of a worker process, and what it tells its supervisor."""

import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import time
from collections.abc import Mapping, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from select import select

from crawler.model.errors import CrawlerError
from crawler.model.options import WorkerOptions
from crawler.plugins.manager import PluginError, Plugins
from crawler.rules.seen import new_bloom_filter
from crawler.store.fleet.workers import Identity
from crawler.store.transaction import Judge, Memory
from crawler.store.worker_connection import Ledger
from crawler.worker.loop import Worker
from crawler.worker.tools import open_tools
from crawler.worker.upkeep import machine_id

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
_M_MXFAST = 1
FATAL = logging.CRITICAL  # the level of a message that ends the whole run


@dataclass(frozen=True, slots=True)
class Wiring:
    """What a supervisor hands to a worker."""

    node_id: int
    index: int
    siblings: int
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


def run_worker(options: WorkerOptions, wiring: Wiring, inherited: Sequence[Connection]) -> None:
    for connection in inherited:
        connection.close()
    signals: list[int] = []
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to all; the supervisor decides
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    logging.basicConfig(handlers=[_Forwarder(wiring.messages)], format="%(message)s", force=True)
    logging.getLogger("crawler").setLevel(wiring.log_level)
    for library in ("sqlalchemy", "urllib3"):  # what they would log has a row or a sentence of ours
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        with open_tools(options) as tools:
            memory = Memory(new_bloom_filter(options.bloom_capacity), _lenient_judge(tools.plugins))
            identity = Identity(wiring.node_id, machine_id(), os.getpid(), "fetch" in options.roles)
            ledger = Ledger(options.database, identity, memory)

            def wait_for_stop(seconds: float) -> bool:
                _publish(ledger, wiring.counters)
                return bool(select([wiring.stop], [], [], seconds)[0] or signals)

            _tune_allocators()
            Worker(options, ledger, tools, wiring.index, wiring.siblings).run(wait_for_stop)
            _publish(ledger, wiring.counters)
    except CrawlerError as error:
        log.log(FATAL, "%s", error)
        sys.exit(1)
    except Exception:
        log.exception("A worker has crashed.")
        sys.exit(1)


def _tune_allocators() -> None:
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)  # a batch makes many small objects, and hardly any cycles
    if platform.libc_ver()[0] == "glibc":  # it would sweep up each tree's thousands of nodes twice
        ctypes.CDLL(None).mallopt(_M_MXFAST, 0)


def _publish(ledger: Ledger, counters: MutableSequence[float]) -> None:
    for position, name in enumerate(COUNTERS):
        counters[position] += ledger.counts.pop(name, 0)
    counters[len(COUNTERS)] = time.monotonic()


def _lenient_judge(plugins: Plugins) -> Judge:
    """For stored links, where there is no page left to fail."""

    def judge(source_url: str, urls: Sequence[str]) -> Mapping[str, int | None]:
        try:
            return plugins.judge_links(source_url, urls)
        except PluginError as error:
            log.warning("%s No link of %s is followed.", error, source_url)
            return dict.fromkeys(urls)

    return judge
