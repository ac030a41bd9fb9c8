"""The crawler's own engine and router, for coroutines. Nothing else connects on a page's behalf."""

import asyncio
import http.client
import socket
import ssl
from concurrent.futures import Future
from functools import cached_property

from crawler.fetch.engines.bodies import BodyStore
from crawler.fetch.engines.opening import ca_file_of, open_fetcher
from crawler.fetch.engines.requests_connection import BlockingTransfer, dial, proxy_headers
from crawler.fetch.engines.transfer import Clock
from crawler.fetch.network.dns import Resolver
from crawler.fetch.network.routing import Router, connect_allowance
from crawler.model.http import Failure, Flight, Request
from crawler.model.options import WorkerOptions

_POLL_SECONDS = 0.005


class Network:
    """For one page at a time."""

    def __init__(self, options: WorkerOptions, resolver: Resolver) -> None:
        self._options = options
        self._fetcher = open_fetcher(options.network, resolver, options.spool_dir)
        self._router = Router(options.network, resolver)
        self._landings: dict[Flight, asyncio.Future[None]] = {}
        self._polling: asyncio.TimerHandle | None = None

    async def fetch(self, request: Request) -> Flight:
        flight = self._fetcher.start(request)
        landing = self._landings[flight] = asyncio.get_running_loop().create_future()
        if not self._polling:
            self._poll()
        await landing
        return flight

    def _poll(self) -> None:
        for flight in self._fetcher.poll(0):
            if not (landing := self._landings.pop(flight)).cancelled():
                landing.set_result(None)
        loop = asyncio.get_running_loop()
        self._polling = loop.call_later(_POLL_SECONDS, self._poll) if self._landings else None

    async def connect(self, url: str, timeout: float) -> socket.socket:
        """A socket to the origin of an http or https URL, without TLS. Raises OSError."""
        transfer = BlockingTransfer(Request(url, {}, timeout, 0), BodyStore(self._options.spool_dir), Clock())
        if transfer.ended:
            raise OSError("not a valid address")
        route = self._router.route(transfer.origin)
        if isinstance(route, Future):
            route = self._router.route_to(transfer.origin, await asyncio.wrap_future(route))
        if isinstance(route, Failure):
            raise OSError(route.message)
        try:
            for tried, address in enumerate(route, 1):
                allowance = connect_allowance(timeout, len(route) - tried + 1)
                try:
                    return await asyncio.to_thread(self._dial, transfer, address, allowance)
                except (OSError, http.client.HTTPException):
                    continue
        finally:
            transfer.interrupt()
        raise OSError("no connection")

    def _dial(self, transfer: BlockingTransfer, address: str | None, timeout: float) -> socket.socket:
        proxy = self._router.proxy
        if not proxy or proxy.scheme != "http":
            return dial(transfer, address, proxy, timeout)
        tunnel = http.client.HTTPConnection(proxy.hostname, proxy.port, timeout)
        tunnel.set_tunnel(transfer.origin.hostname, transfer.origin.port, proxy_headers(proxy))
        tunnel.connect()
        return tunnel.sock

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=ca_file_of(self._options.network))
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def cancel_all(self) -> None:
        self._fetcher.cancel_all()
        self._landings.clear()

    def close(self) -> None:
        self._landings.clear()
        self._fetcher.close()
