"""A worker's browsers, run by a thread of their own: started on demand, reused, and replaced."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

from playwright.async_api import Playwright, async_playwright

from crawler.fetch.browser.cache import Cache
from crawler.fetch.browser.chromium import Chromium
from crawler.fetch.browser.installation import Installation
from crawler.fetch.browser.job import Job, NoBrowser, Rendering
from crawler.fetch.browser.network import Network
from crawler.fetch.browser.tab import Broken, Tab
from crawler.fetch.network.dns import Resolver
from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.options import WorkerOptions

IDLE_SECONDS = 60.0
_SECONDS_TO_START = 90.0
_SECONDS_TO_STOP = 5.0


@dataclass(slots=True, eq=False)
class _Seat:
    network: Network | None = None
    # A Node.js process, which closes its browser when the worker dies.
    driver: asyncio.Task[Playwright] | None = None
    chromium: Chromium | None = None


class Pool:
    _installation: Installation

    def __init__(self, size: int, options: WorkerOptions, resolver: Resolver) -> None:
        self._size, self._resolver = size, resolver
        self._options = replace(options, network=replace(options.network, engine="requests"))
        self._cache = Cache()
        self._jobs: asyncio.Queue[tuple[Job, Future[Rendering | Failure]]] = asyncio.Queue()
        self._seats: list[asyncio.Task[None]] = []
        self._unfinished = 0
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(_ignore)
        self._thread = threading.Thread(target=self._loop.run_forever, name="browser", daemon=True)
        self._thread.start()

    def render(self, job: Job, installation: Installation) -> Future[Rendering | Failure]:
        """Raises NoBrowser through the future. The caller answers `job.mailbox` until it is done."""
        self._installation = installation
        result: Future[Rendering | Failure] = Future()
        result.add_done_callback(lambda _: job.mailbox.ring())
        self._loop.call_soon_threadsafe(self._accept, job, result)
        return result

    def close(self) -> None:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(3 * _SECONDS_TO_STOP)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _accept(self, job: Job, result: Future[Rendering | Failure]) -> None:
        self._unfinished += 1
        self._jobs.put_nowait((job, result))
        if len(self._seats) < min(self._size, self._unfinished):
            self._seats.append(asyncio.create_task(self._serve()))

    async def _close(self) -> None:
        for task in self._seats:
            task.cancel()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _serve(self) -> None:
        """Works until no page has come for a while."""
        seat = _Seat()
        try:
            while True:
                try:
                    async with asyncio.timeout(IDLE_SECONDS):
                        job, result = await self._jobs.get()
                except TimeoutError:
                    if self._jobs.empty():
                        return
                    continue
                await self._carry_out(seat, job, result)
                del job, result
                if seat.chromium and seat.chromium.pages_left <= 0:
                    await self._vacate(seat)
        finally:
            self._seats = [task for task in self._seats if task is not asyncio.current_task()]
            if seat.network:
                seat.network.close()
            await self._vacate(seat)

    async def _carry_out(self, seat: _Seat, job: Job, result: Future[Rendering | Failure]) -> None:
        if result.cancelled():
            self._unfinished -= 1
            return
        task = asyncio.create_task(self._render(seat, job))
        result.add_done_callback(
            lambda _: result.cancelled() and not task.done() and self._loop.call_soon_threadsafe(task.cancel)
        )
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._unfinished -= 1
        if task.cancelled() or not result.set_running_or_notify_cancel():
            pass
        elif isinstance(error := task.exception(), Broken):
            result.set_result(Failure(ErrorCode.RENDER, str(error)))
        elif error:
            result.set_exception(error)
        else:
            result.set_result(task.result())
        if task.cancelled() or task.exception():
            await self._vacate(seat, at_once=True)

    async def _render(self, seat: _Seat, job: Job) -> Rendering:
        seat.network = seat.network or Network(self._options, self._resolver)
        while True:
            is_used = seat.chromium is not None
            tab = Tab(seat.chromium or await self._launch(seat), seat.network, self._cache, job)
            try:
                return await tab.render()
            except Broken:
                if tab.has_opened or not is_used:
                    raise
            await self._vacate(seat, at_once=True)  # it had died before this page came

    async def _launch(self, seat: _Seat) -> Chromium:
        try:
            async with asyncio.timeout(_SECONDS_TO_START):
                seat.driver = asyncio.create_task(async_playwright().start())
                driver = await asyncio.shield(seat.driver)  # one that is half started cannot be stopped
                seat.chromium = await Chromium.launch(driver, self._installation)
        except NoBrowser:
            raise
        except Exception as error:
            raise NoBrowser(str(error).partition("\n")[0] or "it took too long") from None
        return seat.chromium

    async def _vacate(self, seat: _Seat, at_once: bool = False) -> None:
        if chromium := seat.chromium:
            if at_once:
                chromium.kill()
            await chromium.close()
        if seat.driver:
            with suppress(Exception):
                async with asyncio.timeout(_SECONDS_TO_STOP):
                    await (await asyncio.shield(seat.driver)).stop()
            seat.driver = None
        if chromium:
            chromium.remove_profile()
            seat.chromium = None


def _ignore(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """Playwright leaves failed futures behind when a browser dies, and their messages may quote the page."""
