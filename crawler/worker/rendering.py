"""Running pages in a browser."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from crawler.fetch.credentials import Credentials
from crawler.fetch.dns import Resolver
from crawler.model.document import Document, Source
from crawler.model.http import Exchange, Failure
from crawler.model.options import WorkerOptions
from crawler.model.work import Hold, Outcome

if TYPE_CHECKING:
    from crawler.worker.steps import Context


class Renderer:
    def __init__(self, options: WorkerOptions, resolver: Resolver, credentials: Credentials) -> None:
        pass

    @property
    def available(self) -> bool:
        """Asked only once some crawl has `render` on."""
        return False

    def render(
        self, context: "Context", outcome: Outcome, exchange: Exchange, source: Source, document: Document
    ) -> Generator[Any, Any, tuple[Source, Document] | Failure | Hold]:
        """A part of a visit with `render` on. Returns the page as the crawl should see it."""
        yield from ()
        return Hold.BROWSER if document.is_shell else (source, document)

    def close(self) -> None:
        pass
