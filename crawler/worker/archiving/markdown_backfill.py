"""Making Markdown from the archive, without a request."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from crawler.archive.storage import Storage
from crawler.model.document import Document
from crawler.parse.documents import parse_document
from crawler.parse.media import worth_reading
from crawler.rules.patterns import like
from crawler.store.mysql.sql import Sql
from crawler.store.policy import load_policy
from crawler.store.record import backfill
from crawler.worker.archiving.backfill import ArchivedSources, Report

_PAGES_PER_COMMIT = 50


class MarkdownBackfill:
    def __init__(self, connection: Connection, storage: Storage) -> None:
        self._sql, self.report = Sql(connection), Report()
        self._sources = ArchivedSources(storage, load_policy(self._sql).settings.max_bytes, self.report)

    def run(self, url_pattern: str, on_progress: Callable[[], None]) -> None:
        for pages in backfill.archived_pages(self._sql, _PAGES_PER_COMMIT):
            wanted = {id: url for id, url in pages if url and like(url_pattern)(url)}
            selectors = backfill.content_selectors(self._sql, wanted)
            found = {id: read for id, url in wanted.items() if (read := self._read(url, selectors.get(id)))}
            self.report.pages += backfill.write_contents(self._sql, found)
            self._sql.connection.commit()
            on_progress()

    def _read(self, url: str, selector: str | None) -> tuple[datetime, Document] | None:
        """The newest version, with the time of its fetch."""
        for capture in backfill.versions_of(self._sql, url)[-1:]:
            is_page = 200 <= capture.status < 300 and worth_reading(capture.content_type, url)
            if is_page and capture.fetched_at and (source := self._sources.read(capture)):
                document = parse_document(replace(source, markdown=True, content_selector=selector))
                if document and document.content:
                    return capture.fetched_at, Document(
                        content=document.content, signature=document.signature
                    )
        return None
