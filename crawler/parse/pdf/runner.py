"""Has PDFs read, one at a time, while the worker goes on with other pages."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crawler.model.document import Document
from crawler.model.errors import ErrorCode
from crawler.parse.helper_process import Helper, HelperDied

MAX_CPU_SECONDS = 30
MAX_CPU_SECONDS_OF_A_PAGE = 5
MAX_MEMORY_BYTES = 512 * 1024 * 1024


class Job(NamedTuple):
    url: str
    content: bytes | Path
    wants_text: bool  # else only the title
    wants_markdown: bool = False
    follow: bool = True


class Reading(NamedTuple):
    document: Document
    reason: str | None = None  # the sentence for `document.cut`
    is_last: bool = True


class PdfReader:
    def __init__(self) -> None:
        self._helper = Helper("crawler.parse.pdf.process")
        self._thread = ThreadPoolExecutor(1, "pdf")

    def read(self, job: Job) -> Future[Reading]:
        return self._thread.submit(self._read, job)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._helper.interrupt()
        self._thread.shutdown()
        self._helper.stop()

    def _read(self, job: Job) -> Reading:
        """The title comes in an answer of its own, so that it outlasts a page that ends the process."""
        reading = Reading(Document(), is_last=False)
        self._helper.ask(job)
        with suppress(HelperDied):
            while not reading.is_last:
                reading = self._helper.answer()
            return reading
        reason = (
            f"A page of the PDF needed over {MAX_CPU_SECONDS_OF_A_PAGE} s or {MAX_MEMORY_BYTES >> 20} MB, "
            "or crashed the reader, so its text is not kept."
        )
        return Reading(replace(reading.document, cut=ErrorCode.TOO_LARGE), reason)
