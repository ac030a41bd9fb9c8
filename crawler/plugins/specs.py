"""The hooks. A plugin names only the arguments that it needs."""

from dataclasses import dataclass

import pluggy
from sqlalchemy import Connection

from crawler.model.document import Document, Source

hookspec = pluggy.HookspecMarker("crawler")


@dataclass(frozen=True, slots=True)
class Page:
    id: int  # the url.id
    url: str
    http_status: int
    document: Document
    source: Source | None  # None if the body was not read


@hookspec
def filter_url(url: str, source_url: str) -> bool | None:
    """Return False to keep a discovered URL out of the crawl. The link itself is still stored."""


@hookspec(firstresult=True)
def prioritize_url(url: str, source_url: str) -> int | None:
    """Return the `url.priority` for a discovered URL."""


@hookspec
def alter_request(url: str, headers: dict[str, str]) -> None:
    """Change the headers of a request for a page or for robots.txt, in place."""


@hookspec(firstresult=True)
def reads_media_type(media_type: str) -> bool | None:
    """Return True to have bodies of a binary type read, so that `parse_document` gets them."""


@hookspec(firstresult=True)
def parse_document(source: Source) -> Document | None:
    """Return what the body holds, or None to leave it to the next parser. The built-in ones come last."""


@hookspec
def record_page(connection: Connection, page: Page) -> None:
    """Write your own rows in the page's transaction. Never commit, and run no DDL, which commits."""
