"""One page's requests to servers: which may go, how many at once, and what is kept of the answers."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace

from crawler.fetch.browser.cache import Cache, conditions
from crawler.fetch.browser.job import Job, Rendering
from crawler.fetch.browser.network import Network
from crawler.fetch.decoding import decode
from crawler.model.errors import ErrorCode
from crawler.model.http import Exchange, Failure, Request, Response
from crawler.rules.hosts.robots import MAX_ROBOTS_BYTES, Robots
from crawler.rules.hosts.robots_cache import MAX_REDIRECTS
from crawler.rules.retry import is_temporary, redirect_target
from crawler.rules.urls import host_of, origin_of

MAX_REQUESTS = 1000
MAX_PAGE_BYTES = 64 * 2**20
_LONG_POLL_SECONDS = 5.0  # a request that takes longer is probably meant to stay open
_AT_ONCE_ELSEWHERE = 4
_ARCHIVED_HEADERS = frozenset({"user-agent", "accept", "accept-encoding", "accept-language"})

_REFUSED = Failure(ErrorCode.EXCLUDED, "It logs out, or a row of url_rule excludes it.")
_FORBIDDEN = Failure(ErrorCode.ROBOTS, "robots.txt forbids it.")
_TOO_MUCH = Failure(
    ErrorCode.TOO_LARGE, f"A page may load {MAX_REQUESTS:,} URLs and {MAX_PAGE_BYTES >> 20} MiB."
)


class Loader:
    def __init__(self, network: Network, cache: Cache, job: Job, rendering: Rendering) -> None:
        self.network, self._cache, self._job, self._rendering = network, cache, job, rendering
        self._requests = self._bytes = 0
        self._archived: set[str] = {job.url}
        self._robots: dict[str, Robots | Failure] = dict(job.robots)
        self._asking_robots: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # The visit holds one slot of its host, and the page's requests take turns in it.
        self._slots = defaultdict(
            lambda: asyncio.Semaphore(_AT_ONCE_ELSEWHERE), {host_of(job.url): asyncio.Semaphore(1)}
        )

    async def headers_or_refusal(
        self, url: str, own: dict[str, str], method: str = "GET"
    ) -> dict[str, str] | Failure:
        """The headers to send, if the request may go."""
        self._requests += 1
        if self._requests > MAX_REQUESTS or self._bytes > MAX_PAGE_BYTES:
            return _TOO_MUCH
        if (headers := await self._headers_for(url, own, method)) is None:
            return _REFUSED
        robots = await self._robots_of(origin_of(url))
        if isinstance(robots, Failure):
            return robots
        return headers if robots.allows(url) else _FORBIDDEN

    async def load(
        self, url: str, own: dict[str, str], method: str, body: bytes | None, is_static: bool
    ) -> Response | Failure:
        """The response's body is decoded."""
        headers = await self.headers_or_refusal(url, own, method)
        if isinstance(headers, Failure):
            return headers
        settings = self._job.settings
        request = Request(url, headers, settings.timeout, settings.max_bytes, method=method, body=body)
        exchange = await (self._through_cache(request) if is_static else self._send(request))
        if isinstance(exchange, Failure):
            return exchange
        response = exchange.response
        content, cut = decode(response, settings.max_bytes)
        if cut := response.cut or cut:
            return Failure(cut, "It is too large." if cut is ErrorCode.TOO_LARGE else "It arrived in part.")
        if not self.spend(max(len(content), len(response.body))):
            return _TOO_MUCH
        if self._job.for_archive and method == "GET" and url not in self._archived and response.status != 304:
            self._archived.add(url)
            plain = {name: value for name, value in headers.items() if name.lower() in _ARCHIVED_HEADERS}
            self._rendering.exchanges.append(Exchange(replace(request, headers=plain), response))
        return replace(response, body=content)

    def spend(self, size: int) -> bool:
        self._bytes += size
        return self._bytes <= MAX_PAGE_BYTES

    async def _headers_for(self, url: str, own: dict[str, str], method: str) -> dict[str, str] | None:
        job = self._job
        return await asyncio.wrap_future(job.mailbox.call(job.visitor.headers_for, url, own, method))

    async def _through_cache(self, request: Request) -> Exchange | Failure:
        # What was fetched with the user's secrets must not reach a stranger's page.
        key = request.url, request.headers.get("Origin"), self._job.has_secrets and origin_of(self._job.url)
        entry = self._cache.files.get(key)
        if entry and time.monotonic() < entry.fresh_until:
            return entry.exchange
        asking = replace(request, headers=request.headers | conditions(entry.exchange)) if entry else request
        exchange = await self._send(asking)
        if isinstance(exchange, Exchange):
            exchange = entry.exchange if entry and exchange.response.status == 304 else exchange
            self._cache.keep(key, exchange)
        return exchange

    async def _send(self, request: Request) -> Exchange | Failure:
        job, host = self._job, host_of(request.url)
        async with self._slot(host):
            if self._bytes > MAX_PAGE_BYTES:
                return _TOO_MUCH
            if self._rendering.overload and host == host_of(job.url):
                return Failure(ErrorCode.HTTP_ERROR, "The host has asked for a pause.")
            flight = await self.network.fetch(request)
            assert flight.result  # it has no `send_by`
            if isinstance(flight.result, Failure):
                return flight.result
            if flight.result.status in (429, 503) and host == host_of(job.url):
                self._rendering.overload = flight.result
        received = job.mailbox.call(job.visitor.receive, Exchange(request, flight.result), flight.sent_at)
        return Exchange(request, await asyncio.wrap_future(received))

    @asynccontextmanager
    async def _slot(self, host: str) -> AsyncIterator[None]:
        """A long poll gives its slot up, or nothing else would ever load."""
        with ExitStack() as held:
            await self._slots[host].acquire()
            held.callback(self._slots[host].release)
            held.callback(asyncio.get_running_loop().call_later(_LONG_POLL_SECONDS, held.close).cancel)
            yield

    async def _robots_of(self, origin: str) -> Robots | Failure:
        async with self._asking_robots[origin]:
            if origin not in self._robots:
                entry = self._cache.robots.get((origin, self._job.settings.user_agent))
                self._robots[origin] = entry[0] if entry else await self._ask(origin)
        return self._robots[origin]

    async def _ask(self, origin: str) -> Robots | Failure:
        settings, url = self._job.settings, f"{origin}/robots.txt"
        own = {"User-Agent": settings.user_agent, "Accept": "text/plain,*/*;q=0.8"}
        for _ in range(MAX_REDIRECTS + 1):
            headers = await self._headers_for(url, own, "GET") or own
            exchange = await self._send(Request(url, headers, settings.timeout, MAX_ROBOTS_BYTES + 1))
            if isinstance(exchange, Failure):
                return exchange
            response = exchange.response
            if not (url := redirect_target(response) or ""):
                break
        body, cut = decode(response, MAX_ROBOTS_BYTES + 1) if 200 <= response.status < 300 else (b"", None)
        if is_temporary(response.status) or (response.cut or cut) not in (None, ErrorCode.TOO_LARGE):
            return Failure(ErrorCode.ROBOTS_UNAVAILABLE, "Its host's robots.txt cannot be read.")
        robots = Robots.parse(body, settings.user_agent, response.url)
        self._cache.robots[origin, settings.user_agent] = robots, 500 + 4 * len(body)
        return robots
