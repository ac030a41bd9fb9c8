"""Runs the lanes of one worker on one thread: starts what is due, and resumes what has its answer."""

import math
import time
from concurrent.futures import Future
from typing import Any

from crawler.model.http import Flight, Request
from crawler.model.work import Outcome
from crawler.rules.urls import hostname_of
from crawler.store.frontier.claims import backlog_of
from crawler.worker.tools import Tools
from crawler.worker.turns.client import Steps
from crawler.worker.turns.running import Lane

_FUTURE_POLL = 0.005


class Dispatcher:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.lanes: dict[int, Lane] = {}  # by turn number
        self.outcomes: list[tuple[Lane, Outcome]] = []
        self.send_by = 0.0
        self._startable: set[Lane] = set()
        self._flights: dict[Flight, tuple[Lane, Steps[Outcome | None]]] = {}
        self._futures: dict[Future[Any], list[tuple[Lane, Steps[Outcome | None]]]] = {}
        self.weight = 0  # roughly the bytes that `outcomes` holds

    def add(self, lane: Lane, screened: list[Outcome]) -> None:
        self.lanes[lane.turn.lease.turn] = lane
        self.outcomes += [(lane, outcome) for outcome in screened]
        self._startable.add(lane)

    @property
    def is_busy(self) -> bool:
        return bool(self._flights or self._futures or self._startable)

    @property
    def is_flat_out(self) -> bool:
        """Whether quick hosts have rows left, and no host with a delay is waiting for its next turn."""
        lanes = self.lanes.values()
        has_backlog = any(lane.waiting and backlog_of(len(lane.turn.claims), lane.slots) for lane in lanes)
        return has_backlog and not any(lane.turn.host.delay for lane in lanes)

    def rests_until(self, now: float) -> float:
        """If nothing is under way, when the next lane may start."""
        if self._flights or self._futures:
            return now
        return min((lane.start_at(now) for lane in self._startable), default=math.inf)

    def run(self, until: float) -> None:
        """One round: returns after some answers have been dealt with, or at `until`."""
        now = time.monotonic()
        wake_at = min(until, self._start_due(now), now + _FUTURE_POLL if self._futures else math.inf)
        for future in [future for future in self._futures if future.done()]:
            wake_at = now
            for lane, steps in self._futures.pop(future):
                self._resume(lane, steps, None)
        if not self.is_busy:
            return
        for flight in self._tools.fetcher.poll(max(0.0, wake_at - time.monotonic())):
            lane, steps = self._flights.pop(flight)
            lane.note_landing(flight, time.monotonic())
            if flight.result:
                self._note_address(lane)
                self._resume(lane, steps, flight.result)
            else:  # the lease ran out before it was sent
                self._drop(lane, steps)

    def _start_due(self, now: float) -> float:
        wake_at = math.inf
        for lane in list(self._startable):
            while (start_at := lane.start_at(now)) <= now < self.send_by:
                lane.context.send_by = self.send_by
                self._resume(lane, lane.next_steps(now), None)
            if start_at == math.inf and not lane.is_sending:
                self._startable.discard(lane)
            wake_at = min(wake_at, start_at if now < self.send_by else math.inf)
        return wake_at

    def _resume(self, lane: Lane, steps: Steps[Outcome | None], answer: object) -> None:
        try:
            step = steps.send(answer)
        except StopIteration as end:
            del lane.running[steps]
            if outcome := end.value:
                lane.note_outcome(outcome)
                self.outcomes.append((lane, outcome))
                self.weight += _weight(outcome)
            if lane.waiting:
                self._startable.add(lane)
            return
        if isinstance(step, Request):
            flight = self._tools.fetcher.start(step)
            self._flights[flight] = lane, steps
            lane.note_flight(flight)
        else:
            self._futures.setdefault(step, []).append((lane, steps))

    def _note_address(self, lane: Lane) -> None:
        if lane.turn.address_ttl <= 0:
            lane.turn.address_ttl = math.inf
            if known := self._tools.resolver.known(hostname_of(lane.turn.host.host)):
                lane.context.report.addresses = known.addresses, known.ttl

    def _drop(self, lane: Lane, steps: Steps[Outcome | None]) -> None:
        steps.close()
        lane.unrecorded.discard(lane.running.pop(steps))  # back to the queue
        lane.waiting.clear()

    def stop_starting(self) -> None:
        for lane in self.lanes.values():
            lane.waiting.clear()

    def cancel_all(self) -> None:
        """Gives up what is under way. The lanes stay, to report that."""
        self.stop_starting()
        self._tools.fetcher.cancel_all()
        now = time.monotonic()
        for flight, (lane, _) in self._flights.items():
            lane.note_landing(flight, now)
            lane.note_sent(now)
        for lane, steps in [
            *self._flights.values(),
            *(each for many in self._futures.values() for each in many),
        ]:
            self._drop(lane, steps)
        self._flights, self._futures, self._startable = {}, {}, set()

    def forget_all(self) -> None:
        self.cancel_all()
        self.lanes, self.outcomes, self.weight = {}, [], 0


def _weight(outcome: Outcome) -> int:
    document = outcome.document
    parts = 300 * (len(document.links) + len(document.sitemap)) + len(document.text or "") if document else 0
    return 2000 + parts + (outcome.bytes if outcome.exchanges or outcome.source or outcome.extractions else 0)
