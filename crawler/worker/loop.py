"""The life of one worker: claim, fetch, record."""

import logging
import math
import time
from collections.abc import Callable

from crawler.model.options import WorkerOptions
from crawler.store.admit import notes as intake
from crawler.store.frontier.due_hosts import ANY_DUE
from crawler.store.transaction import LeaseLost
from crawler.store.worker_connection import Ledger, Unavailable
from crawler.worker.claim import Claimer
from crawler.worker.record import has_anything_to_record, record_finished
from crawler.worker.tools import Tools
from crawler.worker.turns.scheduler import Dispatcher
from crawler.worker.upkeep import Upkeep

log = logging.getLogger(__name__)

POLL = 0.05
_IDLE_POLL = 0.11  # the workers of an idle node take turns, so that together they look this often
_RECENTLY = 2.0
_LONGEST_BATCH = 0.15
_OVERTIME = 0.35  # added while the processor is the limit, since each batch has a fixed cost
_HEAVIEST_BATCH = 8_000_000
_FINISHING_SECONDS = 5.0


class Worker:
    def __init__(
        self, options: WorkerOptions, ledger: Ledger, tools: Tools, index: int, siblings: int
    ) -> None:
        self._roles, self._ledger, self._tools = options.roles, ledger, tools
        self._index, self._siblings = index, siblings
        self._dispatcher = Dispatcher(tools)
        self._claimer = Claimer(ledger, self._dispatcher, tools, index, siblings)
        self._upkeep = Upkeep(ledger, tools, options, is_first=index == 0)
        self._worked_at = -math.inf
        self._intake_at = 0.0

    def run(self, wait_for_stop: Callable[[float], bool]) -> None:
        """`wait_for_stop` sleeps for up to that many seconds, and says whether the worker is to end."""
        pause = 0.0
        while not wait_for_stop(0.0 if self._dispatcher.is_busy else pause):
            if self._dispatcher.is_busy:
                self._fetch_for(pause)
            pause = self._visit_database(takes_more=True)
        self._finish()

    def _fetch_for(self, seconds: float) -> None:
        dispatcher, until = self._dispatcher, time.monotonic() + seconds
        while dispatcher.is_busy and dispatcher.weight < _HEAVIEST_BATCH:
            dispatcher.run(max(until, time.monotonic() + POLL / 5))
            if (now := time.monotonic()) > self._ledger.lease_ends_at:
                dispatcher.cancel_all()  # another worker may have these hosts by now
            if now >= until and (now >= until + _OVERTIME or not dispatcher.is_flat_out):
                break
            if dispatcher.outcomes and dispatcher.rests_until(now) > now + POLL:
                break
        self._worked_at = time.monotonic()

    def _visit_database(self, takes_more: bool) -> float:
        """Returns the seconds until the next visit."""
        started_at, dispatcher = time.monotonic(), self._dispatcher
        try:
            is_recording = has_anything_to_record(dispatcher)
            if is_recording:
                record_finished(self._ledger, dispatcher, self._tools)
            if started_at >= self._upkeep.due_at:
                self._claimer.fleet = self._upkeep.run() or self._claimer.fleet
            has_more = takes_more and self._take_more()
        except Unavailable:
            return 0.1
        except LeaseLost as error:
            log.warning("%s", error)
            dispatcher.forget_all()
            self._ledger.abandon_lease()
            self._upkeep.due_at = 0.0
            return 0.0
        finally:
            dispatcher.send_by = self._ledger.lease_ends_at
        now = time.monotonic()
        if has_more:
            return min(now - started_at, _LONGEST_BATCH) if dispatcher.is_busy else 0.0
        if dispatcher.is_busy:  # batches grow with the load, so that their fixed cost stays a small part
            return min(max(4 * (now - started_at), 0.01 if is_recording else POLL / 2), _LONGEST_BATCH)
        if dispatcher.lanes or now < self._worked_at + _RECENTLY:
            return POLL / 2 if now < self._worked_at + 0.2 else POLL
        own_turn_in = (self._index * _IDLE_POLL - time.time()) % (_IDLE_POLL * self._siblings)
        return max(0.0, min(own_turn_in, self._upkeep.due_at - now))

    def _take_more(self) -> bool:
        """One cheap look decides whether a transaction is worth starting. Returns whether more is waiting."""
        now, claimer = time.monotonic(), self._claimer
        may_claim = "fetch" in self._roles and claimer.free_slots() > 0
        may_take_in = self._roles != {"resolve"} and now >= self._intake_at
        interest = claimer.interest(is_idle=now > self._worked_at + POLL / 3 and not self._dispatcher.is_busy)
        with self._ledger.reading() as sql:
            due, waiting = sql.rows(
                f"SELECT {ANY_DUE if may_claim else 0}, {intake.ANY_WAITING if may_take_in else 0}",
                **interest.parameters(),
            )[0]
        if may_take_in and not waiting and (took := time.monotonic() - now) > 0.1:
            self._intake_at = now + 5 * took  # it had to step over the rows of a client's open bulk insert
        has_more = False
        if waiting:
            has_more = self._ledger.transact(intake.take_in)
        if may_claim and (due or waiting):
            has_more |= claimer.claim(interest) and claimer.free_slots() > 0
        return has_more

    def _finish(self) -> None:
        """Waits a little for what is in flight, and releases the rest."""
        dispatcher, deadline = self._dispatcher, time.monotonic() + _FINISHING_SECONDS
        dispatcher.stop_starting()
        while dispatcher.is_busy and time.monotonic() < deadline:
            self._fetch_for(0.1)
            self._visit_database(takes_more=False)
        dispatcher.cancel_all()
        try:
            if has_anything_to_record(dispatcher):
                record_finished(self._ledger, dispatcher, self._tools)
            self._ledger.leave(holds_turns=bool(dispatcher.lanes))
        except (Unavailable, LeaseLost):
            log.warning("Could not release the last turns. They are handed on when their lease ends.")
