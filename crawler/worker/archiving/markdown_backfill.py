"""Making Markdown from the archive, without a request."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from crawler.archive.storage import Storage
from crawler.model.document import Document, Source
from crawler.model.http import Headers
from crawler.parse.documents import parse_document
from crawler.parse.media import is_pdf, may_be_pdf, worth_reading
from crawler.parse.pdf.runner import Job, PdfReader
from crawler.rules.patterns import like
from crawler.store.mysql.sql import Sql
from crawler.store.policy import load_policy
from crawler.store.record import backfill
from crawler.worker.archiving.backfill import ArchivedSources, Report

_PAGES_PER_COMMIT = 50


class MarkdownBackfill:
    def __init__(self, connection: Connection, storage: Storage) -> None:
        self._sql, self._pdfs, self.report = Sql(connection), PdfReader(), Report()
        self._sources = ArchivedSources(storage, load_policy(self._sql).settings.max_bytes, self.report)

    def run(self, url_pattern: str, on_progress: Callable[[], None]) -> None:
        with closing(self._pdfs):
            for pages in backfill.archived_pages(self._sql, _PAGES_PER_COMMIT):
                wanted = {id: url for id, url in pages if url and like(url_pattern)(url)}
                selectors = backfill.content_selectors(self._sql, wanted)
                found = {
                    id: read for id, url in wanted.items() if (read := self._read(url, selectors.get(id)))
                }
                self.report.pages += backfill.write_contents(self._sql, found)
                self._sql.connection.commit()
                on_progress()

    def _read(self, url: str, selector: str | None) -> tuple[datetime, Document] | None:
        """The newest version, with the time of its fetch."""
        for capture in backfill.versions_of(self._sql, url)[-1:]:
            headers = Headers([("Content-Type", capture.content_type or "")])
            is_readable = worth_reading(capture.content_type, url) or may_be_pdf(headers, url)
            is_page = 200 <= capture.status < 300 and is_readable
            if is_page and capture.fetched_at and (source := self._sources.read(capture)):
                document = self._parse(replace(source, markdown=True, content_selector=selector))
                if document and document.content:
                    return capture.fetched_at, Document(
                        content=document.content, signature=document.signature
                    )
        return None

    def _parse(self, source: Source) -> Document | None:
        if not is_pdf(source.media_type, source.body):
            return parse_document(source)
        job = Job(source.url, source.body, wants_text=True, wants_markdown=True)
        return self._pdfs.read(job).result().document
