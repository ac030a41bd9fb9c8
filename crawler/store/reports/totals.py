"""Counts of URLs and of recent fetches. A table too large to count at once is sampled by id."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from crawler.store.mysql.sql import Sql

SAMPLE_ROWS = 10_000
_ROWS_PER_RANGE = 5
_DISORDER = timedelta(seconds=15)  # by which fetch_log.id may disagree with the order of time

# Like `crawler status`, which does not count another spelling of a URL again.
IS_NOT_RESPELLED = "NOT EXISTS (SELECT 1 FROM hop h WHERE h.src_id = u.id AND h.kind = 'spelling')"


class Group(NamedTuple):
    state: str
    http_status: int | None
    error_code: str | None
    urls: int
    example_id: int


@dataclass(frozen=True, slots=True)
class Census:
    groups: Sequence[Group]
    is_exact: bool


@dataclass(frozen=True, slots=True)
class Throughput:
    fetches: list[float]  # in each step, oldest first
    failures: list[float]
    is_exact: bool


def has_more_urls_than(sql: Sql, count: int) -> bool:
    return bool(sql.rows("SELECT 1 FROM url LIMIT :count, 1", count=count))


def count_urls(sql: Sql) -> Census:
    """Reads the whole table."""
    return _census(sql, "TRUE", {}, 1)


def estimate_urls(sql: Sql, sample: int = SAMPLE_ROWS) -> Census:
    first, last = sql.rows("SELECT COALESCE(MIN(id), 0), COALESCE(MAX(id), 0) FROM url")[0]
    return _census(sql, *_spread(first, last, sample))


def _census(sql: Sql, condition: str, values: dict[str, Any], weight: float) -> Census:
    rows = sql.rows(
        f"""SELECT state, http_status, error_code, COUNT(*), MIN(id) FROM url u FORCE INDEX (PRIMARY)
            WHERE ({condition}) AND {IS_NOT_RESPELLED} GROUP BY state, http_status, error_code""",
        **values,
    )
    groups = [Group(state, status, code, round(urls * weight), id) for state, status, code, urls, id in rows]
    return Census(groups, weight == 1)


def _spread(first: int, last: int, sample: int) -> tuple[str, dict[str, Any], float]:
    """A condition for about `sample` of these ids, its parameters, and the number that each stands for."""
    ranges = sample // _ROWS_PER_RANGE
    stride = (last - first + 1) / ranges
    if stride < 4 * _ROWS_PER_RANGE:
        return "id BETWEEN :first AND :last", {"first": first, "last": last}, 1
    chance = random.Random(0)  # an even stride could keep step with a pattern in the rows
    starts = (
        first + int(n * stride) + chance.randrange(int(stride) - _ROWS_PER_RANGE + 1) for n in range(ranges)
    )
    # A list is searched by bisection; ranges joined by OR would each be tried on every row.
    ids = [start + n for start in starts for n in range(_ROWS_PER_RANGE)]
    return "id IN :ids", {"ids": ids}, stride / _ROWS_PER_RANGE


def last_fetch_at(sql: Sql) -> datetime | None:
    return next(iter(sql.column("SELECT fetched_at FROM fetch_log ORDER BY id DESC LIMIT 1")), None)


def read_throughput(
    sql: Sql, start: datetime, step: int, steps: int, sample: int = SAMPLE_ROWS
) -> Throughput:
    """`step` is in seconds."""
    fetches, failures = [0.0] * steps, [0.0] * steps
    first, last = sql.rows("SELECT COALESCE(MIN(id), 0), COALESCE(MAX(id), 0) FROM fetch_log")[0]
    condition, values, weight = _spread(_first_fetch_since(sql, start - _DISORDER, first, last), last, sample)
    for place, count, failed in sql.rows(
        f"""SELECT TIMESTAMPDIFF(SECOND, :start, fetched_at) DIV :step AS place, COUNT(*),
                   SUM(http_status IS NULL OR http_status >= 400)
            FROM fetch_log FORCE INDEX (PRIMARY)
            WHERE ({condition}) AND fetched_at >= :start AND fetched_at < :end GROUP BY place""",
        start=start,
        step=step,
        **values,
        end=start + timedelta(seconds=step * steps),
    ):
        fetches[place], failures[place] = count * weight, int(failed) * weight
    return Throughput(fetches, failures, weight == 1)


def _first_fetch_since(sql: Sql, since: datetime, low: int, high: int) -> int:
    """By bisection, since an index on the time would slow the crawl. May be a little early."""
    while high - low > 100:
        middle = (low + high) // 2
        found = sql.column("SELECT fetched_at FROM fetch_log WHERE id >= :id ORDER BY id LIMIT 1", id=middle)
        low, high = (middle, high) if found and found[0] < since else (low, middle)
    return low
