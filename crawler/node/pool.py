"""The worker processes of one node. One that dies or hangs is replaced."""

import logging
import multiprocessing
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from crawler.model.errors import CrawlerError
from crawler.model.options import WorkerOptions
from crawler.node.process import COUNTERS, FATAL, Wiring, run_worker

log = logging.getLogger(__name__)

# A fork saves each worker the imports and shares their memory, but is only safe on Linux.
_PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_HUNG_SECONDS = 300.0
_RESTART_PAUSE = 0.5  # since the last start, so that a worker that cannot start does not spin


@dataclass(slots=True)
class _Seat:
    counters: Any
    process: BaseProcess | None = None
    messages: Connection | None = None
    started_at: float = -_RESTART_PAUSE


class Pool:
    def __init__(self, options: WorkerOptions, node_id: int, size: int) -> None:
        self._options, self._node_id = options, node_id
        self._stop_reader, self._stop_writer = _PROCESSES.Pipe(duplex=False)
        self._seats = [_Seat(_PROCESSES.RawArray("d", len(COUNTERS) + 1)) for _ in range(size)]
        self._said: dict[str, float] = {}
        self.restarts = 0

    @property
    def alive(self) -> int:
        return sum(seat.process is not None for seat in self._seats)

    def totals(self) -> dict[str, int]:
        return {name: int(sum(seat.counters[i] for seat in self._seats)) for i, name in enumerate(COUNTERS)}

    def tend(self, timeout: float) -> None:
        """Starts missing workers, and passes their messages on for up to `timeout` seconds."""
        now = time.monotonic()
        for index, seat in enumerate(self._seats):
            if seat.process and now - seat.counters[len(COUNTERS)] > _HUNG_SECONDS:
                log.warning("Worker %s has made no progress for %d s.", seat.process.pid, _HUNG_SECONDS)
                seat.process.kill()
            elif not seat.process and not self._stop_writer.closed and now > seat.started_at + _RESTART_PAUSE:
                self._start(index, seat)
        running = [
            (seat, seat.process, seat.messages) for seat in self._seats if seat.process and seat.messages
        ]
        wait([each for _, process, messages in running for each in (process.sentinel, messages)], timeout)
        for seat, process, messages in running:
            has_ended = process.exitcode is not None
            with suppress(EOFError, OSError):
                while messages.poll():
                    self._pass_on(*messages.recv())
            if has_ended:
                if not self._stop_writer.closed:
                    log.warning(
                        "Worker %s ended with status %s, and is replaced.", process.pid, process.exitcode
                    )
                    self.restarts += 1
                messages.close()
                process.close()
                seat.process = seat.messages = None

    def _start(self, index: int, seat: _Seat) -> None:
        seat.messages, writer = _PROCESSES.Pipe(duplex=False)
        seat.started_at = seat.counters[len(COUNTERS)] = time.monotonic()
        level = logging.getLogger("crawler").getEffectiveLevel()
        wiring = Wiring(
            self._node_id, index, len(self._seats), level, self._stop_reader, writer, seat.counters
        )
        inherited = [self._stop_writer, *(each.messages for each in self._seats if each.messages)]
        process = _PROCESSES.Process(target=run_worker, args=(self._options, wiring, inherited))
        process.start()
        seat.process = process
        writer.close()

    def _pass_on(self, level: int, message: str) -> None:
        if level == FATAL:
            raise CrawlerError(message)
        now = time.monotonic()
        if level > logging.DEBUG:  # all workers notice the same outage
            self._said = {text: at for text, at in self._said.items() if at > now - 2}
            if self._said.setdefault(message, now) != now:
                return
        log.log(level, "%s", message)

    def ask_to_stop(self) -> None:
        self._stop_writer.close()

    def kill(self) -> None:
        self.ask_to_stop()
        for seat in self._seats:
            if seat.process:
                seat.process.kill()
                seat.process.join()
                seat.process = None
