"""What the work of a turn is made of.

Each piece of work is a generator. It yields a Request, and is resumed with the Response or Failure; or it
yields a Future, and is resumed once that is done. So it reads from top to bottom while thousands run at once.
"""

from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from crawler.fetch.decoding import ACCEPT_ENCODING
from crawler.fetch.identity.cookies import Jar
from crawler.model.http import Headers, Request, Response
from crawler.model.turn import Turn, TurnReport
from crawler.rules.hosts.robots import Robots
from crawler.rules.policy import Policy
from crawler.worker.tools import Tools

T = TypeVar("T")
Steps = Generator[Request | Future[Any], Any, T]

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


@dataclass(slots=True)
class Context:
    tools: Tools
    policy: Policy
    turn: Turn
    report: TurnReport
    jar: Jar  # the one that all workers share
    send_by: float
    robots: dict[str, Robots] = field(default_factory=dict)  # by origin, for what a rendered page loads

    def jar_for(self, url: str) -> Jar:
        private = self.tools.credentials.private_jar(url)
        return self.jar if private is None else private

    def headers_for(self, url: str) -> dict[str, str]:
        headers = {
            "User-Agent": self.policy.settings.user_agent,
            "Accept": _ACCEPT,
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        if cookies := self.jar_for(url).header(url):
            headers["Cookie"] = cookies
        headers |= self.tools.credentials.headers_for(url)
        self.tools.plugins.call("alter_request", url=url, headers=headers)
        return headers

    def receive(self, response: Response) -> Response:
        """Takes the cookies, and blots out any of the user's secrets that the headers repeat."""
        self.jar_for(response.url).accept(response.url, response.headers)
        if not (credentials := self.tools.credentials):
            return response
        fields = response.headers.fields
        return replace(
            response,
            headers=Headers(
                (name, credentials.redact(text.encode("latin-1")).decode("latin-1")) for name, text in fields
            ),
        )
