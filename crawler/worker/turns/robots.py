"""robots.txt: asking a host for it, and keeping the stored files parsed."""

from collections.abc import Sequence
from datetime import datetime

from crawler.fetch.decoding import decode
from crawler.model.errors import ErrorCode, PluginError
from crawler.model.http import Failure, Request, Response
from crawler.model.turn import RobotsAnswer, RobotsRecord, Turn
from crawler.rules.hosts.robots import MAX_ROBOTS_BYTES, Robots
from crawler.rules.hosts.robots_cache import MAX_REDIRECTS
from crawler.rules.policy import Policy
from crawler.rules.retry import is_temporary, redirect_target
from crawler.store.frontier.robots import read_bodies
from crawler.store.transaction import Transaction
from crawler.worker.turns.client import HostClient
from crawler.worker.turns.running import Steps

_CACHED_BYTES = 4_000_000


class RobotsCache:
    def __init__(self) -> None:
        self._parsed: dict[tuple[str, datetime | None, str], Robots] = {}
        self._bytes = 0

    def load(self, tx: Transaction, turns: Sequence[Turn]) -> None:
        if self._bytes > _CACHED_BYTES:
            self._parsed, self._bytes = {}, 0
        agent = tx.settings.user_agent
        records = [record for turn in turns for record in _with_file(turn)]
        missing = [each for each in records if (each.origin, each.fetched_at, agent) not in self._parsed]
        bodies = read_bodies(tx, missing) if missing else {}
        for record in missing:
            body = bodies.get(record.origin, b"")
            self._parsed[record.origin, record.fetched_at, agent] = Robots.parse(
                body, agent, record.origin + "/"
            )
            self._bytes += 500 + 4 * len(body)

    def for_turn(self, turn: Turn, policy: Policy) -> dict[str, Robots]:
        """By origin, for a turn that was just loaded. One whose file could not be had is left out."""
        agent = policy.settings.user_agent
        return {each.origin: self._parsed[each.origin, each.fetched_at, agent] for each in _with_file(turn)}


def _with_file(turn: Turn) -> list[RobotsRecord]:
    return [record for record in turn.robots if record.fetched_at and not record.error_code]


def fetch_robots(client: HostClient, record: RobotsRecord) -> Steps[None]:
    url, settings = record.next_url or "", client.settings
    try:
        headers = client.headers_for(url) | {"Accept": "text/plain,*/*;q=0.8"}
    except PluginError as error:
        client.report.robots = RobotsAnswer(failure=Failure(ErrorCode.PLUGIN, str(error)))
        return
    response = yield from client.send(Request(url, headers, settings.timeout, MAX_ROBOTS_BYTES + 1))
    if isinstance(response, Failure):
        client.report.robots = RobotsAnswer(failure=response)
        return
    client.report.robots = answer = _answer(response, record, settings.user_agent)
    if is_temporary(response.status):
        client.obey_retry_after(response.headers)
    if answer.body is not None and not record.hops:
        client.report.last_sent_at = None  # the first page may follow at once


def _answer(response: Response, record: RobotsRecord, user_agent: str) -> RobotsAnswer:
    """RFC 9309, 2.3.1: a missing file allows everything, and one that cannot be read allows nothing."""
    status = response.status
    if is_temporary(status):
        return _unavailable(status, f"answered {status}")
    if record.hops < MAX_REDIRECTS and (target := redirect_target(response)):
        return RobotsAnswer(status, redirect_to=target)
    if not 200 <= status < 300:
        return RobotsAnswer(status, b"")
    body, cut = decode(response, MAX_ROBOTS_BYTES + 1)
    cut = response.cut or cut
    if cut not in (None, ErrorCode.TOO_LARGE):
        return _unavailable(status, "arrived incomplete")
    robots = Robots.parse(body, user_agent, response.url)
    return RobotsAnswer(status, body, robots.crawl_delay, robots.sitemaps)


def _unavailable(status: int, what: str) -> RobotsAnswer:
    message = f"The host's robots.txt {what}, and nothing is fetched until it can be read. Try again later."
    return RobotsAnswer(status, failure=Failure(ErrorCode.ROBOTS_UNAVAILABLE, message))
