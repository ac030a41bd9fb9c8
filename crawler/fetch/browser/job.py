"""What passes between a visit, on the worker's thread, and a browser, on the pool's."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from crawler.model.http import Exchange, Headers, Response
from crawler.model.policy import Settings
from crawler.rules.hosts.robots import Robots

T = TypeVar("T")


class NoBrowser(Exception):
    """Chromium does not start. No page is to blame."""


class Visitor(Protocol):
    """The crawl's side of a page's requests. It is called through the mailbox."""

    def headers_for(self, url: str, own: dict[str, str], method: str) -> dict[str, str] | None:
        """What to send in place of the browser's `own` headers. None refuses the request."""

    def receive(self, exchange: Exchange, sent_at: float | None) -> Response:
        """Takes the cookies, and returns what the browser may see."""


class Mailbox:
    """Runs the browser's calls on the worker's thread, which owns the jars, the secrets and the plugins."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls: list[tuple[Callable[[], Any], Future[Any]]] = []
        self.bell: Future[None] = Future()  # done when it is time to `answer`

    def call(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        result: Future[T] = Future()
        with self._lock:
            self._calls.append((partial(function, *arguments), result))
        self.ring()
        return result

    def ring(self) -> None:
        with self._lock:
            if not self.bell.done():
                self.bell.set_result(None)

    def answer(self) -> None:
        with self._lock:
            calls, self._calls, self.bell = self._calls, [], Future()
        for function, result in calls:
            if result.set_running_or_notify_cancel():
                result.set_result(function())


@dataclass(frozen=True, slots=True, repr=False)
class Job:
    """A page that has been fetched already."""

    url: str
    headers: Headers
    body: bytes  # decoded
    settings: Settings
    for_archive: bool
    robots: Mapping[str, Robots]  # by origin, as far as the crawl knows them
    script_cookies: list[str]  # the `name=value` pairs that scripts may read
    local_storage: dict[str, str]
    has_secrets: bool
    visitor: Visitor
    mailbox: Mailbox = field(default_factory=Mailbox)


class Setback(NamedTuple):
    """A script or data that the page asked for and did not get."""

    url: str
    reason: str
    may_pass: bool


@dataclass(slots=True, repr=False)
class Rendering:
    html: str = ""
    location: str = ""  # differs from the job's URL after history.pushState
    passed_links: list[str] = field(default_factory=list)  # seen while scrolling
    navigations: dict[str, None] = field(default_factory=dict)  # where the page tried to go
    data: list[bytes] = field(default_factory=list)  # what its scripts loaded, if it may be JSON
    exchanges: list[Exchange] = field(default_factory=list)
    setbacks: list[Setback] = field(default_factory=list)
    is_unfinished: bool = False  # it was still loading when its time ran out
    overload: Response | None = None  # a 429 or 503 of the page's own host
