"""The turns that come before a host's pages: looking its name up, and asking for robots.txt."""

from datetime import UTC, datetime

from crawler.fetch.decoding import decode
from crawler.model.errors import ErrorCode
from crawler.model.http import Failure, Request, Response
from crawler.model.turn import RobotsAnswer, RobotsRecord
from crawler.plugins.manager import PluginError
from crawler.rules.hosts.robots import MAX_ROBOTS_BYTES, Robots
from crawler.rules.hosts.robots_cache import MAX_REDIRECTS
from crawler.rules.retry import is_temporary, redirect_target, retry_after
from crawler.rules.urls import hostname_of
from crawler.worker.turns.client import Context, Steps


def look_up(context: Context) -> Steps[None]:
    """The address must be known before the first request, or the limit of the address could not hold."""
    future = context.tools.resolver.lookup(hostname_of(context.turn.host.host))
    yield future
    context.report.addresses = future.result().addresses, future.result().ttl


def fetch_robots(context: Context, errand: RobotsRecord) -> Steps[None]:
    url, settings = errand.next_url or "", context.policy.settings
    try:
        headers = context.headers_for(url) | {"Accept": "text/plain,*/*;q=0.8"}
    except PluginError as error:
        context.report.robots = RobotsAnswer(failure=Failure(ErrorCode.PLUGIN, str(error)))
        return
    result = yield Request(url, headers, settings.timeout, MAX_ROBOTS_BYTES + 1, send_by=context.send_by)
    if isinstance(result, Failure):
        context.report.robots = RobotsAnswer(failure=result)
        return
    response = context.receive(result)
    context.report.robots = answer = _answer(response, errand, settings.user_agent)
    if is_temporary(response.status):
        context.report.retry_after = retry_after(response.headers, datetime.now(UTC), settings)
    if answer.body is not None and not errand.hops:
        context.report.last_sent_at = None  # the first page may follow at once


def _answer(response: Response, errand: RobotsRecord, user_agent: str) -> RobotsAnswer:
    """RFC 9309, 2.3.1: a missing file allows everything, and one that cannot be read allows nothing."""
    status = response.status
    if is_temporary(status):
        return _unavailable(status, f"answered {status}")
    if errand.hops < MAX_REDIRECTS and (target := redirect_target(response)):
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
