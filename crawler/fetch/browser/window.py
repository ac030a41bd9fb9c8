"""A browser profile with one tab. It serves page after page, since a new one costs more than a page does."""

import json
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Self

from playwright.async_api import Browser, CDPSession, Page, WebSocketRoute

from crawler.fetch.browser.job import Job
from crawler.rules.urls import origin_of

_BEFORE_PAGE = files(__package__).joinpath("before_page.js").read_text(encoding="utf-8")


class Window:
    def __init__(self, page: Page, session: CDPSession, frame: str, job: Job) -> None:
        self.page, self.session, self.frame = page, session, frame
        self.on_socket: Callable[[WebSocketRoute], Awaitable[None]] | None = None
        self._kind = _kind_of(job)
        self._script = ""

    @classmethod
    async def open(cls, browser: Browser, job: Job) -> Self:
        context = await browser.new_context(
            user_agent=job.settings.user_agent,
            viewport={"width": 1280, "height": 1024},
            service_workers="block",
            accept_downloads=False,
            reduced_motion="reduce",
        )
        await context.route_web_socket(lambda url: True, lambda route: window._route(route))
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        await session.send("Page.enable")
        # With a cache of its own, Chromium would keep requests from the rules and the archive.
        await session.send("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
        await session.send("Network.setCacheDisabled", {"cacheDisabled": True})
        frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        window = cls(page, session, frame, job)
        return window

    def suits(self, job: Job) -> bool:
        return self._kind == _kind_of(job)

    async def prepare(self, job: Job) -> None:
        state = json.dumps({"cookies": job.script_cookies, "storage": job.local_storage})
        source = {"source": f"({_BEFORE_PAGE})({state})"}
        self._script = (await self.session.send("Page.addScriptToEvaluateOnNewDocument", source))[
            "identifier"
        ]

    async def wipe(self, job: Job) -> None:
        self.on_socket = None
        await self.session.send("Page.removeScriptToEvaluateOnNewDocument", {"identifier": self._script})
        await self.page.goto("about:blank", wait_until="commit", timeout=0)
        await self.page.context.clear_cookies()
        storage = {"origin": origin_of(job.url), "storageTypes": "local_storage,indexeddb,cache_storage"}
        await self.session.send("Storage.clearDataForOrigin", storage)

    async def _route(self, route: WebSocketRoute) -> None:
        await (self.on_socket(route) if self.on_socket else route.close())


def _kind_of(job: Job) -> tuple[str, str | None]:
    """A profile that has held secrets serves no other origin."""
    return job.settings.user_agent, origin_of(job.url) if job.has_secrets else None
