"""Has PDFs read while the worker goes on with other pages."""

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
_AT_ONCE = 4  # so that a slow one does not hold up the others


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
        self._helpers = [Helper("crawler.parse.pdf.process") for _ in range(_AT_ONCE)]
        self._idle = [*self._helpers]  # the last used is the next, so the others seldom start a process
        self._threads = ThreadPoolExecutor(_AT_ONCE, "pdf")

    def read(self, job: Job) -> Future[Reading]:
        return self._threads.submit(self._read, job)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for helper in self._helpers:
            helper.interrupt()
        self._threads.shutdown()
        for helper in self._helpers:
            helper.stop()

    def _read(self, job: Job) -> Reading:
        helper = self._idle.pop()
        try:
            return _read_with(helper, job)
        finally:
            self._idle.append(helper)


def _read_with(helper: Helper, job: Job) -> Reading:
    """The title comes in an answer of its own, so that it outlasts a page that ends the process."""
    reading = Reading(Document(), is_last=False)
    helper.ask(job)
    with suppress(HelperDied):
        while not reading.is_last:
            reading = helper.answer()
        return reading
    reason = (
        f"A page of the PDF needed over {MAX_CPU_SECONDS_OF_A_PAGE} s or {MAX_MEMORY_BYTES >> 20} MB, "
        "or crashed the reader, so its text is not kept."
    )
    return Reading(replace(reading.document, cut=ErrorCode.TOO_LARGE), reason)
