"""Making Markdown from the archive, without a request."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from crawler.archive.storage import Storage
from crawler.model.capture import Capture
from crawler.model.document import Document
from crawler.parse.documents import parse_document
from crawler.parse.media import is_pdf, may_be_pdf, worth_reading
from crawler.parse.pdf.runner import Job, PdfReader
from crawler.rules.patterns import like
from crawler.store.mysql.sql import Sql
from crawler.store.policy import load_policy
from crawler.store.record import backfill
from crawler.worker.archiving.backfill import ArchivedSources, Report
from crawler.worker.bodies.pdfs import content_of_spool

_PAGES_PER_COMMIT = 50


class MarkdownBackfill:
    def __init__(self, connection: Connection, storage: Storage) -> None:
        self._sql, self._pdfs, self.report = Sql(connection), PdfReader(), Report()
        self._max_bytes = load_policy(self._sql).settings.max_bytes
        self._sources = ArchivedSources(storage, self._max_bytes, self.report)

    def run(self, url_pattern: str, on_progress: Callable[[], None]) -> None:
        with closing(self._pdfs):
            for pages in backfill.archived_pages(self._sql, _PAGES_PER_COMMIT, with_downloads=True):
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
            is_page = 200 <= capture.status < 300
            document = self._parse(capture, selector) if is_page else None
            if document and document.content and capture.fetched_at:
                return capture.fetched_at, Document(content=document.content, signature=document.signature)
        return None

    def _parse(self, capture: Capture, selector: str | None) -> Document | None:
        if worth_reading(capture.content_type, capture.url):
            if not (source := self._sources.read(capture)):
                return None
            if is_pdf(source.media_type, source.body):
                return self._parse_pdf(source.url, source.body)
            return parse_document(replace(source, markdown=True, content_selector=selector))
        head = self._sources.read_head(capture)
        if not (head and may_be_pdf(head.headers, capture.url)):
            return None
        with TemporaryDirectory() as folder:
            head = replace(head, spool=(path := Path(folder, "body")))
            is_copied = self._sources.copy_body(capture, path)
            pdf = content_of_spool(head, self._max_bytes)[0] if is_copied else None
            return self._parse_pdf(capture.url, pdf) if pdf else None

    def _parse_pdf(self, url: str, content: bytes | Path) -> Document:
        return self._pdfs.read(Job(url, content, wants_text=True, wants_markdown=True)).result().document
