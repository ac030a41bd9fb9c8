"""Driving a Fetcher from a test."""

import time

from crawler.model.http import BodyPlan, Request


def request(url, headers=None, timeout=20, max_bytes=2**24, plan=BodyPlan.READ, **fields):
    fields.setdefault("plan_body", lambda status, headers: plan)
    return Request(url, headers or {}, timeout, max_bytes, **fields)


def finish(fetcher, count):
    """Yield the next `count` flights as they end."""
    give_up = time.monotonic() + 90
    while count > 0:
        assert time.monotonic() < give_up, f"{count} flights never ended"
        flights = fetcher.poll(5)
        count -= len(flights)
        yield from flights


def fetch(fetcher, url, **fields):
    """The result of one request."""
    flight = fetcher.start(request(url, **fields))
    assert list(finish(fetcher, 1)) == [flight]
    return flight.result


def poll_until(fetcher, condition):
    """Keep the flights going until `condition()` holds. None of them may end."""
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        assert [flight.result for flight in fetcher.poll(0.02)] == []
