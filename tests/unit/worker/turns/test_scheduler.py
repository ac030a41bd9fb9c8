"""Turns, delays and slots, on a clock that moves only while the fetcher waits."""

import math
import random
from concurrent.futures import Future
from datetime import datetime
from itertools import pairwise

import pytest
from pytest import approx

from crawler.model.errors import ErrorCode
from crawler.model.http import Flight, Headers, Request, Response
from crawler.model.turn import HostSchedule, Lease, Turn
from crawler.model.work import Claim, Outcome, State
from crawler.worker.turns.running import RunningTurn
from crawler.worker.turns.scheduler import Scheduler

START = 1000.0


class Network:
    """A Fetcher. A request is written after `connecting` seconds, and answered `latency` later."""

    capacity = 10

    def __init__(self):
        self.now, self.connecting, self.latency, self.status = START, 0.0, 0.01, 200
        self.sent, self.answered, self._flights = {}, {}, {}

    def start(self, request):
        flight = Flight(request)
        self._flights[flight] = self.now + self.connecting, self.now + self.connecting + self.latency
        return flight

    def poll(self, timeout):
        self.now = min([self.now + timeout, *(answer_at for _, answer_at in self._flights.values())])
        ended = []
        for flight, (send_at, answer_at) in [*self._flights.items()]:
            url = flight.request.url
            if send_at <= self.now and send_at < flight.request.send_by:
                flight.sent_at = self.sent[url] = send_at
                if answer_at > self.now:
                    continue
                flight.result = Response(url, self.status, Headers(), duration=answer_at - send_at)
                self.answered[url] = answer_at
            elif send_at > self.now:
                continue
            ended.append(flight)
            del self._flights[flight]
        return ended

    def cancel_all(self):
        self._flights.clear()


class Bench:
    def __init__(self):
        self.network = Network()
        self.scheduler = Scheduler(self.network, lambda: self.network.now)
        self.scheduler.lease_ends_at = math.inf

    def turn(self, ids, slots=1, delay=0.0, concurrency=None, start_at=START):
        claims = [Claim(id, str(id), (), datetime.min) for id in ids]
        host = HostSchedule(1, "a.test", delay=delay, concurrency=concurrency or slots)
        running = RunningTurn(Turn(host, Lease(1, 1, slots, bool(delay), [*ids], []), start_at, claims))
        for claim in claims:
            running.add(self._visit(claim), claim.id)
        self.scheduler.add(running)
        return running

    def _visit(self, claim):
        status = (yield Request(claim.url, {}, 30, 1)).status
        code = ErrorCode.HTTP_ERROR if status >= 500 else None
        return Outcome(claim, State.DONE, self.network.now, status, code, is_failure=bool(code))

    def run(self, seconds=60):
        until = self.network.now + seconds
        while self.scheduler.is_busy and self.network.now < until:
            self.scheduler.run(until)

    def record(self, held_up=()):
        """The url ids of the outcomes, and the slots and url ids that each reporting turn keeps."""
        batch = self.scheduler.finished_batch()
        if batch is None:
            return None
        ids, self.reports = [each.claim.id for each in batch.outcomes], batch.reports(held_up)
        self.scheduler.note_recorded(batch, held_up)
        return ids, [(report.slots, report.url_ids) for report in self.reports]

    @property
    def sent(self):
        return [at - START for at in self.network.sent.values()]


@pytest.fixture
def bench():
    return Bench()


def test_a_turn_waits_for_its_start_and_then_for_each_delay(bench):
    bench.turn([1, 2, 3], delay=0.2, start_at=START + 0.15)
    assert bench.scheduler.rests_until(START) == START + 0.15
    bench.run()
    assert bench.sent == approx([0.15, 0.35, 0.55])
    assert bench.record() == ([1, 2, 3], [(0, [])])
    assert bench.reports[0].last_sent_at == approx(START + 0.55)
    assert (bench.scheduler.turns, bench.scheduler.free_slots) == ([], 10)


def test_the_delay_counts_from_the_write_and_not_from_the_start(bench):
    bench.network.connecting, bench.network.latency = 0.3, 5
    bench.turn([1, 2], slots=2, delay=0.1)
    bench.run(0.2)
    assert bench.record() is None
    bench.network.connecting = 0
    bench.run()
    assert bench.sent == approx([0.3, 0.4])


def test_slots_bound_the_requests_in_flight(bench):
    bench.turn(range(1, 8), slots=3)
    assert bench.scheduler.free_slots == 7
    bench.run()
    assert bench.sent == approx([0, 0, 0, 0.01, 0.01, 0.01, 0.02])


def test_a_slow_host_holds_up_no_other(bench):
    bench.turn([1, 2], delay=0.5)
    bench.turn([3, 4])
    bench.run()
    assert [*bench.network.sent] == ["1", "3", "4", "2"]


def test_urls_that_a_turn_is_too_slow_for_go_back(bench):
    bench.network.latency = 0.6
    bench.turn([1, 2, 3, 4])
    bench.run()
    assert bench.record() == ([1, 2], [(0, [])])


def test_a_slow_answer_keeps_only_its_own_slot_and_url(bench):
    bench.network.latency = 5
    bench.turn([1, 2, 3], slots=2)
    bench.run(0.9)
    assert bench.record() is None
    bench.run(0.2)
    assert bench.record() == ([], [(2, [1, 2])])
    bench.run()
    assert bench.record() == ([1, 2], [(0, [])])


def test_a_host_with_a_delay_is_handed_on_once_the_request_is_written(bench):
    bench.network.latency = 5
    bench.turn([1], delay=1, concurrency=2)
    bench.run(0.1)
    assert bench.record() == ([], [(1, [1])])
    assert bench.reports[0].last_sent_at == START
    assert bench.record() is None


def test_an_outcome_that_a_lock_holds_up_keeps_its_lease_but_no_slot(bench):
    bench.turn([1, 2])
    bench.run()
    assert bench.record(held_up={2}) == ([1, 2], [(0, [2])])
    assert (bench.scheduler.free_slots, bench.scheduler.has_outcomes) == (10, True)
    assert bench.record(held_up={2}) == ([2], [])
    assert bench.record() == ([2], [(0, [])])
    assert (bench.scheduler.turns, bench.scheduler.has_outcomes) == ([], False)


def test_a_failing_host_ends_its_turn(bench):
    bench.network.status = 503
    bench.turn(range(1, 21))
    bench.run()
    assert bench.record() == ([1, 2, 3, 4, 5], [(0, [])])
    assert bench.reports[0].failures == 5


def test_nothing_is_sent_or_waited_for_after_the_lease(bench):
    bench.scheduler.lease_ends_at, bench.network.latency = START + 0.25, 5
    bench.turn([1, 2, 3], slots=3, delay=0.2)
    bench.run(1)
    assert (bench.sent, bench.scheduler.is_busy) == (approx([0, 0.2]), False)
    assert bench.record() == ([], [(0, [])])


def test_a_request_that_connects_too_late_is_not_an_outcome(bench):
    bench.scheduler.lease_ends_at, bench.network.connecting = START + 0.1, 0.2
    bench.turn([1, 2])
    bench.run()
    assert (bench.sent, bench.record()) == ([], ([], [(0, [])]))


def test_a_cancelled_request_counts_as_sent_just_now(bench):
    bench.network.connecting = 5
    bench.turn([1], delay=1)
    bench.run(0.5)
    bench.scheduler.cancel_all()
    assert bench.record() == ([], [(0, [])])
    assert bench.reports[0].last_sent_at == approx(START + 0.5, abs=0.003)


def test_a_task_waits_for_a_future(bench):
    future, seen = Future(), []

    def look_up():
        yield future
        seen.append(future.result())

    bench.turn([]).add(look_up())
    bench.run(1)
    assert (seen, bench.record()) == ([], None)
    future.set_result("found")
    bench.run()
    assert (seen, bench.record()) == (["found"], ([], [(0, [])]))


@pytest.mark.parametrize("seed", range(30))
def test_delays_and_slots_hold_whatever_the_timing(bench, seed):
    chance, network = random.Random(seed), bench.network
    limits = [(chance.randint(1, 3), chance.choice([0, 0.05, 0.3])) for _ in range(3)]
    for host, (slots, delay) in enumerate(limits, 1):
        bench.turn(range(100 * host, 100 * host + 12), slots, delay)
    recorded = []
    while bench.scheduler.turns:
        network.connecting, network.latency = chance.choice([0, 0, 0.1]), chance.uniform(0.001, 0.3)
        bench.run(chance.uniform(0.01, 0.2))
        recorded += (bench.record() or [[]])[0]
    assert sorted(map(str, recorded)) == sorted(network.sent)
    for host, (slots, delay) in enumerate(limits, 1):
        spans = sorted((at, network.answered[url]) for url, at in network.sent.items() if url[0] == str(host))
        assert spans
        assert all(later[0] - earlier[0] >= delay - 1e-9 for earlier, later in pairwise(spans))
        assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= slots
