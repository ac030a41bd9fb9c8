"""One turn while it runs: what may start when, and what there is to report."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from crawler.model.errors import ErrorCode
from crawler.model.http import Failure, Flight
from crawler.model.turn import TurnReport
from crawler.model.work import Claim, Outcome
from crawler.rules.hosts.politeness import FAILURES_TO_SLOW_DOWN, TURN_SECONDS
from crawler.rules.retry import NETWORK_ERRORS
from crawler.worker.turns.client import Context, Steps
from crawler.worker.turns.robots import fetch_robots, look_up
from crawler.worker.visit import visit

_HOST_ERRORS = NETWORK_ERRORS | {ErrorCode.HTTP_ERROR}


class Lane:
    def __init__(self, context: Context, claims: Iterable[Claim], screened: Iterable[Outcome]) -> None:
        self.context = context
        self.turn = turn = context.turn
        self.waiting: deque[Claim | None] = deque(claims if turn.claims else [None])  # None is the errand
        self.running: dict[Steps[Outcome | None], int] = {}  # and the url id of each
        self.unrecorded = {outcome.claim.id for outcome in screened}
        self.slots = turn.lease.slots  # as the database has them
        self.is_exclusive = turn.lease.exclusive
        self._failures = turn.host.failures
        self._next_start_at = turn.start_at
        self._closes_at: float | None = None
        self._unsent: Flight | None = None

    def start_at(self, now: float) -> float:
        """When the next piece of work may start. Rows that a turn is too slow for go back to the queue."""
        if self._unsent and self._unsent.sent_at is not None:
            self.note_sent(self._unsent.sent_at)
            self._unsent = None
        if self._closes_at is not None and max(now, self._next_start_at) > self._closes_at:
            self.waiting.clear()
        if not self.waiting or len(self.running) >= self.slots:
            return math.inf
        return now + 0.002 if self._unsent else self._next_start_at

    def next_steps(self, now: float) -> Steps[Outcome | None]:
        self._closes_at = self._closes_at or now + 2 * TURN_SECONDS
        steps: Steps[Outcome | None]
        if claim := self.waiting.popleft():
            self.unrecorded.add(claim.id)
            steps = visit(self.context, claim)
        else:
            steps = (
                fetch_robots(self.context, self.turn.errand) if self.turn.errand else look_up(self.context)
            )
        self.running[steps] = claim.id if claim else 0
        return steps

    def note_flight(self, flight: Flight) -> None:
        """The delay counts from the moment of sending, so nothing else starts before that is known."""
        if self.turn.host.delay:
            self._unsent = flight

    @property
    def is_sending(self) -> bool:
        return self._unsent is not None

    def note_landing(self, flight: Flight, now: float) -> None:
        if flight is self._unsent:
            self._unsent = None
        if flight.result:
            self.note_sent(flight.sent_at or now - flight.result.duration)
            if self.turn.claims and not getattr(flight.result, "spool", None):
                self.context.report.durations.append(flight.result.duration)

    def note_sent(self, sent_at: float) -> None:
        report = self.context.report
        report.last_sent_at = max(sent_at, report.last_sent_at or sent_at)
        self._next_start_at = max(self._next_start_at, sent_at + self.turn.host.delay)

    def note_outcome(self, outcome: Outcome) -> None:
        report, code = self.context.report, outcome.error_code
        if outcome.is_failure and code in _HOST_ERRORS:
            self._failures += outcome.claim.fail_cnt == 0  # one bad URL, retried, says nothing of its host
            report.last_failure = outcome.claim.url, Failure(code, outcome.error or "")
            if report.retry_after or self._failures >= FAILURES_TO_SLOW_DOWN:
                self.waiting.clear()
        elif outcome.http_status:
            self._failures, report.last_failure = 0, None
        report.failures = self._failures

    @property
    def has_news(self) -> bool:
        """Whether reporting now would let another turn start, or stop the other turns on the host."""
        if self._unsent:
            return False
        if self.waiting:  # rows that stand behind slow answers go back, since other slots may be free
            return self._closes_at is not None and time.monotonic() > self._closes_at
        if self.running:
            is_in_the_way = self.is_exclusive and self.turn.host.concurrency > 1 and bool(self.turn.claims)
            return is_in_the_way or len(self.running) < self.slots or bool(self.context.report.retry_after)
        return bool(self.slots)

    def report(self, recorded: set[int]) -> TurnReport:
        context = self.context
        context.report.cookies |= context.jar.take_changes()
        return replace(context.report, slots=len(self.running), url_ids=sorted(self.unrecorded - recorded))

    def note_reported(self) -> None:
        self.waiting.clear()
        self.slots, self.is_exclusive = len(self.running), False
        self.context.report = TurnReport(self.turn)

    @property
    def is_over(self) -> bool:
        return not (self.slots or self.unrecorded)
