"""A page's WebSockets. Playwright stands in for them in the page, and the real one is opened here."""

import asyncio
import logging
from contextlib import suppress

from playwright.async_api import WebSocketRoute
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.typing import Subprotocol

from crawler.fetch.browser.job import Job
from crawler.fetch.browser.traffic import Traffic
from crawler.fetch.wire import RESERVED_HEADERS
from crawler.model.http import Failure
from crawler.rules.urls import origin_of, resolve

_SECONDS_FOR_A_REPLY = 1.0
_NOT_SENT = RESERVED_HEADERS | {"accept-encoding"}
_SILENT = logging.Logger(__name__, logging.CRITICAL)  # its messages would quote headers


class Relay:
    def __init__(self, route: WebSocketRoute, traffic: Traffic, job: Job) -> None:
        self._route, self._traffic, self._job = route, traffic, job
        self._server: ClientConnection | None = None
        self._outgoing: asyncio.Queue[str | bytes | None] = asyncio.Queue()
        self._heard = asyncio.Event()

    async def open(self) -> None:
        """The page sees its socket open, or close, when this returns."""
        self._route.on_message(self._on_message)
        self._route.on_close(lambda code, reason: self._outgoing.put_nowait(None))
        await asyncio.wait([self._traffic.start(self._connect(), is_awaited=True)])

    async def _connect(self) -> None:
        job, loader = self._job, self._traffic.loader
        url = resolve(job.url, "http" + self._route.url.removeprefix("ws"))
        own = {"User-Agent": job.settings.user_agent, "Origin": origin_of(job.url)}
        headers = await loader.headers_or_refusal(url, own) if url else None
        if url and headers and not isinstance(headers, Failure):
            with suppress(OSError, ValueError, WebSocketException):
                # Given a socket, the library follows no redirect and looks for no proxy.
                self._server = await connect(
                    "ws" + url.removeprefix("http"),
                    sock=await loader.network.connect(url, job.settings.timeout),
                    ssl=loader.network.tls if url.startswith("https") else None,
                    subprotocols=[Subprotocol(name) for name in self._route.protocols] or None,
                    additional_headers={k: v for k, v in headers.items() if k.lower() not in _NOT_SENT},
                    user_agent_header=None,
                    open_timeout=job.settings.timeout,
                    max_size=job.settings.max_bytes,
                    logger=_SILENT,
                )
        if self._server:
            self._traffic.start(self._listen(self._server), is_awaited=False)
            self._traffic.start(self._speak(self._server), is_awaited=False)
            self._traffic.start(self._expect_reply(), is_awaited=True)
        else:
            await self._route.close(code=1006)

    def _on_message(self, message: str | bytes) -> None:
        if self._server and self._traffic.loader.spend(1000 + len(message)):
            self._outgoing.put_nowait(message)
            self._heard.clear()
            self._traffic.start(self._expect_reply(), is_awaited=True)

    async def _expect_reply(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), _SECONDS_FOR_A_REPLY)

    async def _speak(self, server: ClientConnection) -> None:
        with suppress(WebSocketException):
            while (message := await self._outgoing.get()) is not None:
                await server.send(message)
            await server.close()

    async def _listen(self, server: ClientConnection) -> None:
        try:
            with suppress(WebSocketException):
                async for message in server:
                    if not self._traffic.loader.spend(1000 + len(message)):
                        break
                    self._traffic.note_data(message.encode() if isinstance(message, str) else message)
                    self._route.send(message)
                    self._heard.set()
            await self._route.close(code=server.close_code, reason=server.close_reason)
        finally:
            server.transport.abort()
