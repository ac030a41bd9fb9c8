"""Answering the requests that Chromium holds back: from the job, from a server, or not at all."""

import asyncio
import base64
import re
import time
from collections import Counter
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from crawler.fetch.browser.job import Job, Rendering, Setback
from crawler.fetch.browser.loader import Loader
from crawler.fetch.wire import is_header_name
from crawler.model.errors import ErrorCode
from crawler.model.http import Failure, Headers, Response
from crawler.rules.retry import NETWORK_ERRORS, is_temporary
from crawler.rules.urls import resolve

_DATA = frozenset({"XHR", "Fetch"})
_STATIC = frozenset({"Script", "Stylesheet", "Font", "Image"})
_NEVER_LOADED = frozenset(
    {"Media", "TextTrack", "Manifest", "Ping", "CSPViolationReport", "Prefetch", "EventSource"}
)
_PASSING = NETWORK_ERRORS | {ErrorCode.TRUNCATED, ErrorCode.ROBOTS_UNAVAILABLE, ErrorCode.HTTP_ERROR}
_NOT_PASSED_ON = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "content-disposition", "www-authenticate"}
)
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f]")
_MAY_BE_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*[\[{"]')
_MAX_NAVIGATIONS = 20
_REPEATS_BEFORE_POLL = 3  # a page may well ask again, after renewing a token for example
# Pages react to a broken image, so it gets a pixel.
_PIXEL = Response(
    "",
    200,
    Headers([("Content-Type", "image/gif"), ("Access-Control-Allow-Origin", "*")]),
    base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
)
_STAY = Response("", 204, Headers())


class Traffic:
    def __init__(self, session: CDPSession, loader: Loader, job: Job, rendering: Rendering) -> None:
        self._session, self.loader, self._job, self._rendering = session, loader, job, rendering
        self.main_frame = ""
        self.progress = 0  # goes up whenever the page gets something new
        self.bug: BaseException | None = None
        self._has_document = self._is_closed = False
        self._asked: Counter[tuple[str, int]] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._awaited: set[asyncio.Task[None]] = set()
        self._progress_at = time.monotonic()

    @property
    def is_waiting(self) -> bool:
        return bool(self._awaited)

    def forget_long_polls(self) -> bool:
        """Stops waiting if nothing has happened for half of the timeout, and returns whether it did."""
        is_stalled = time.monotonic() > self._progress_at + self._job.settings.timeout / 2
        if is_stalled:
            self._awaited.clear()
        return is_stalled

    def note_progress(self) -> None:
        self.progress += 1
        self._progress_at = time.monotonic()

    def note_data(self, data: bytes) -> None:
        if _MAY_BE_JSON.match(data):
            self._rendering.data.append(data)

    def start(self, work: Coroutine[Any, Any, None], is_awaited: bool) -> asyncio.Task[None]:
        """It ends with the page. The page is not finished while awaited work is under way."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        if self._is_closed:
            task.cancel()
        elif is_awaited:
            self._awaited.add(task)
            self.note_progress()
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task in self._awaited:
            self._awaited.discard(task)
            self.note_progress()
        self.bug = self.bug or (None if task.cancelled() else task.exception())

    def on_request(self, event: dict[str, Any]) -> None:
        request = event["request"]
        key = request["url"], hash(request.get("postData"))
        self._asked[key] += 1
        self.start(self._answer(event), is_awaited=self._asked[key] <= _REPEATS_BEFORE_POLL)

    def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        self.loader.network.cancel_all()

    async def _answer(self, event: dict[str, Any]) -> None:
        response = await self._response(event["request"], event["resourceType"], event.get("frameId"))
        answer: dict[str, Any] = {"requestId": event["requestId"]}
        if response:
            with suppress(Error):  # the page no longer wants it, or Chromium takes no such answer
                head = {"responseCode": response.status, "responsePhrase": "-"}
                body = {
                    "binaryResponseHeaders": _packed(response.headers.fields),
                    "body": _text(response.body),
                }
                await self._session.send("Fetch.fulfillRequest", answer | head | body)
                return
        with suppress(Error):
            await self._session.send("Fetch.failRequest", answer | {"errorReason": "BlockedByClient"})

    async def _response(self, request: dict[str, Any], kind: str, frame: str | None) -> Response | None:
        job, method, own = self._job, request["method"], request["headers"]
        url = resolve(job.url, request["url"])
        if kind == "Document" and frame == self.main_frame:
            return self._navigate(url if method == "GET" else None)
        if not url or _is_unwanted(kind, method, own, job.for_archive):
            return None
        if kind == "Image" and not job.for_archive:
            return _PIXEL
        if url == job.url and kind not in _DATA and method == "GET":
            return None
        entries = request.get("postDataEntries", ())
        body = b"".join(base64.b64decode(entry.get("bytes", "")) for entry in entries)
        has_body = body or method in ("POST", "PUT", "PATCH")
        result = await self.loader.load(url, own, method, body if has_body else None, kind in _STATIC)
        if kind in _DATA or kind == "Script":
            self._judge(url, result, kind in _DATA)
        return result if isinstance(result, Response) else None

    def _navigate(self, url: str | None) -> Response:
        """The page stays where it is. Another document is another row, with its own turn."""
        if not self._has_document:
            self._has_document = True
            return Response(self._job.url, 200, self._job.headers, self._job.body)
        if url and url != self._job.url and len(self._rendering.navigations) < _MAX_NAVIGATIONS:
            self._rendering.navigations[url] = None
        return _STAY

    def _judge(self, url: str, result: Response | Failure, is_data: bool) -> None:
        if isinstance(result, Failure):
            self._rendering.setbacks.append(Setback(url, result.message, result.code in _PASSING))
        elif result.status >= 400:
            reason = f"The server answered {result.status}."
            self._rendering.setbacks.append(Setback(url, reason, is_temporary(result.status)))
        elif is_data:
            self.note_data(result.body)


def _is_unwanted(kind: str, method: str, headers: dict[str, str], for_archive: bool) -> bool:
    lower = {name.lower(): value for name, value in headers.items()}
    accept = lower.get("accept", "")
    return (
        kind in _NEVER_LOADED
        or (kind == "Font" and not for_archive)
        or (kind == "Other" and accept.startswith("image/"))  # the tab's icon
        or "prefetch" in lower.get("sec-purpose", lower.get("purpose", ""))
        or accept == "text/event-stream"
        or (method not in ("GET", "OPTIONS") and kind not in _DATA)  # a form
    )


def _packed(fields: Iterable[tuple[str, str]]) -> str:
    lines = [
        f"{name}:{_CONTROLS.sub(' ', value)}"
        for name, value in fields
        if is_header_name(name) and name.lower() not in _NOT_PASSED_ON
    ]
    return _text("\0".join(lines or ["Content-Length:0"]).encode("latin-1"))


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
