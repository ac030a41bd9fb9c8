from datetime import datetime, timedelta

import pytest

from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.policy import Settings
from crawler.model.turn import HostSchedule, Lease, Turn, TurnReport
from crawler.rules.hosts.politeness import domain_share, ip_limit, learn, make_wait, ready_at, rows_per_turn

NOW = datetime(2030, 1, 1)
FAILURE = "http://a.test/", Failure(ErrorCode.TIMEOUT, "")


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def after_turn(host, **news):
    """The seconds that the host then has to wait, and why."""
    turn = Turn(HostSchedule(1, "a.test", latency=host.latency), Lease(1, 1, 1, False, [], []), 0.0)
    learn(host, TurnReport(turn, **news), Settings(), NOW)
    return (ready_at(host, NOW) - NOW).total_seconds(), host.wait_reason


@pytest.mark.parametrize(
    ("last_start", "wait", "ready"), [(None, None, 0), (-0.5, None, 1.5), (-9, -1, 0), (0, 7, 7), (0, 1, 2)]
)
def test_the_later_of_delay_and_pause_counts(last_start, wait, ready):
    host = HostSchedule(1, "a.test", delay=2, wait_until=wait and at(wait))
    host.last_start_at = None if last_start is None else at(last_start)
    assert ready_at(host, NOW) == at(ready)


def test_a_pause_is_never_shortened_and_replaces_a_place_in_line():
    host = HostSchedule(1, "a.test", wait_until=at(60), wait_reason="ip_limit")
    make_wait(host, at(30), "retry_after")
    make_wait(host, at(5), "slow")
    assert (host.wait_until, host.wait_reason) == (at(30), "retry_after")


def test_a_turn_is_about_half_a_second_of_work():
    assert rows_per_turn(HostSchedule(1, "a.test", delay=10), slots=8) == 1
    assert rows_per_turn(HostSchedule(1, "a.test", delay=0.125, latency=0.001), slots=1) == 4
    assert rows_per_turn(HostSchedule(1, "a.test", latency=0.25), slots=4) == 8
    assert rows_per_turn(HostSchedule(1, "a.test", latency=30), slots=4) == 4
    assert rows_per_turn(HostSchedule(1, "a.test", latency=0), slots=1000) <= 1000


def test_a_failing_host_is_asked_less_and_less_often_up_to_a_limit():
    waits = [
        after_turn(HostSchedule(1, "a.test"), failures=n, last_failure=FAILURE)[0]
        for n in (4, 5, 6, 7, 10**6)
    ]
    assert waits == [0, 1, 2, 4, 30]
    assert after_turn(HostSchedule(1, "a.test", failures=9), failures=0) == (0, None)
    assert after_turn(HostSchedule(1, "a.test"), retry_after=12.0) == (12, "retry_after")


def test_a_host_that_slows_down_gets_a_rest_but_not_for_one_heavy_page_or_its_usual_pace():
    host = HostSchedule(1, "a.test", latency=0.1, usual_latency=0.1)
    assert after_turn(host, durations=[8.0]) == (0, None)
    seconds, reason = after_turn(host, durations=[8.0])
    assert 1 < seconds <= 8 and reason == "slow"
    assert after_turn(HostSchedule(1, "a.test", latency=8, usual_latency=8), durations=[8.0, 9.0]) == (
        0,
        None,
    )


def test_the_default_limit_of_an_address_never_holds_a_host_below_its_own():
    assert ip_limit("192.0.2.1", HostSchedule(1, "a.test"), Settings()) == 8
    assert ip_limit("2001:db8::1", HostSchedule(1, "a.test", concurrency=50), Settings()) == 50
    assert ip_limit("127.0.0.9", HostSchedule(1, "a.test"), Settings()) is None
    assert ip_limit("127.0.0.9", HostSchedule(1, "a.test", concurrency=50), Settings(ip_concurrency=2)) == 2


def test_a_share_grows_with_the_root_of_the_linking_domains():
    assert [domain_share(count, Settings()) for count in (0, 1, 3, 4, 10_000)] == [1, 2, 2, 3, 101]
    assert domain_share(4, Settings(domain_share=10)) == 30
