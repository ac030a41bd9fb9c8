"""The process that reads PDFs: a Job in, and Readings out."""

import hashlib
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

from pypdfium2 import PdfDocument, PdfiumError, raw
from xxhash import xxh3_128

from crawler.model.document import Document, LinkKind
from crawler.model.errors import ErrorCode
from crawler.parse.content.reading import MAX_CHARS, content_of
from crawler.parse.dates import w3c_time
from crawler.parse.helper_process import allow_cpu, serve
from crawler.parse.html.signature import signature
from crawler.parse.html.text import collapse
from crawler.parse.links import Links
from crawler.parse.pdf.layout import as_markdown, largest_words
from crawler.parse.pdf.pages import Page, read_page
from crawler.parse.pdf.runner import (
    MAX_CPU_SECONDS,
    MAX_CPU_SECONDS_OF_A_PAGE,
    MAX_MEMORY_BYTES,
    Job,
    Reading,
)

_BYTES_PER_OPENING = 64 * 2**20  # PDFium keeps all that it has read until the file is closed
# What programs write where the author has given no title.
_NO_TITLE = re.compile(
    r"untitled.{0,10}|unknown|\(?anonymous\)?|document ?\d*|slide 1|powerpoint presentation"
    r"|microsoft (?:word|powerpoint) - .*|.*\.(?:docx?|pptx?|xlsx?|odt|rtf|dvi|tex|indd|qxd|e?ps|pdf)",
    re.I,
)
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?(?:([+-]\d\d)'?(\d\d)?)?)?")
_SCANNED = "The PDF has no text, as when it is a scan. It needs OCR, which the crawler does not do."
_DAMAGED = ErrorCode.BAD_DOCUMENT, "The PDF is damaged, or is no PDF, so it cannot be read."
_ENCRYPTED = ErrorCode.ENCRYPTED, "The PDF is encrypted, and cannot be read without its password or key."


def _answers(job: Job) -> Iterator[Reading]:
    document = Document(content_hash=_digest(job.content))
    yield Reading(document, is_last=False)
    allow_cpu(MAX_CPU_SECONDS_OF_A_PAGE)
    try:
        pdf = PdfDocument(job.content)
    except PdfiumError as error:
        code, reason = (
            _ENCRYPTED if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) else _DAMAGED
        )
        yield Reading(replace(document, cut=code), reason)
        return
    with closing(pdf):
        stated, count = _stated(pdf, "Title"), len(pdf)
        document = replace(document, title=stated, description=_stated(pdf, "Subject"))
        byline = _stated(pdf, "Author"), _created_at(pdf)
    yield Reading(document, is_last=False)
    title = None if not stated or _NO_TITLE.fullmatch(stated) else stated
    pages, links = [], Links(job.url, follow=job.follow)
    with closing(_pages(job.content, count)) as unread:
        while (job.wants_text or not title) and (page := next(unread, None)):
            pages.append(page._replace(links=()))
            for target, anchor in page.links:
                links.add(target, LinkKind.A, anchor)
            if not title and (title := largest_words(page)):
                yield Reading(document := replace(document, title=title), is_last=False)
    allow_cpu(MAX_CPU_SECONDS)
    first_line = next((line.text for page in pages for line in page.lines), None)
    document = replace(document, title=document.title or first_line)
    if job.wants_text:
        yield _with_text(job, replace(document, links=links.all(), cut=links.cut), pages, count, byline)
    else:
        yield Reading(document) if document.title else _without_text(document, pages)


def _with_text(
    job: Job, document: Document, pages: list[Page], count: int, byline: tuple[str | None, datetime | None]
) -> Reading:
    words = " ".join(line.text for page in pages for line in page.lines).split()
    text = " ".join(words)[:MAX_CHARS]
    cut, reason = _shortfall(pages, count)
    document = replace(document, text=text, word_count=len(words), cut=cut or document.cut)
    reading = Reading(document, reason) if words or cut else _without_text(document, pages)
    content = None
    if job.wants_markdown:
        content = content_of(as_markdown(pages), reading.reason or _pages_without_text(pages))
        content = content._replace(author=byline[0], published_at=byline[1])
    return reading._replace(
        document=replace(reading.document, content=content, signature=signature(text.encode()))
    )


def _pages(content: bytes | Path, count: int) -> Generator[Page, None, None]:
    """Until the limit of text or of time."""
    size = content.stat().st_size if isinstance(content, Path) else len(content)
    chars, stop_at = 0, time.process_time() + MAX_CPU_SECONDS
    for first in range(0, count, step := count * _BYTES_PER_OPENING // size + 1):
        allow_cpu(MAX_CPU_SECONDS_OF_A_PAGE)
        with closing(PdfDocument(content)) as pdf:
            for number in range(first, min(first + step, count)):
                allow_cpu(MAX_CPU_SECONDS_OF_A_PAGE)
                yield (page := read_page(pdf, number))
                chars += _chars(page)
                if chars > MAX_CHARS or time.process_time() > stop_at:
                    return


def _chars(page: Page) -> int:
    return sum(len(line.text) + 1 for line in page.lines)


def _shortfall(pages: list[Page], count: int) -> tuple[ErrorCode | None, str | None]:
    chars = sum(map(_chars, pages))
    if len(pages) < count or chars > MAX_CHARS:
        limit = f"{MAX_CHARS:,} characters" if chars > MAX_CHARS else f"{MAX_CPU_SECONDS} s"
        return ErrorCode.TOO_LARGE, f"The reading stopped after {limit}, at page {len(pages):,} of {count:,}."
    if damaged := sum(page.is_damaged for page in pages):
        return (
            ErrorCode.BAD_DOCUMENT,
            f"The PDF is damaged: {damaged:,} of its {count:,} pages cannot be read.",
        )
    return None, None


def _without_text(document: Document, pages: list[Page]) -> Reading:
    code, reason = _DAMAGED if any(page.is_damaged for page in pages) else (ErrorCode.NO_TEXT, _SCANNED)
    return Reading(replace(document, cut=code), reason)


def _pages_without_text(pages: list[Page]) -> str | None:
    count = sum(page.is_picture for page in pages)
    return f"{count:,} of the PDF's {len(pages):,} pages are pictures, without text." if count else None


def _stated(pdf: PdfDocument, key: str) -> str | None:
    try:
        return collapse(pdf.get_metadata_value(key).replace("\0", ""))
    except UnicodeDecodeError:  # half of a surrogate pair
        return None


def _created_at(pdf: PdfDocument) -> datetime | None:
    if not (found := _DATE.match(_stated(pdf, "CreationDate") or "")):
        return None
    zone = f"{found[7] or '+00'}:{found[8] or '00'}"
    return w3c_time(
        found.expand(r"\1-\2-\3") + f"T{found[4] or '00'}:{found[5] or '00'}:{found[6] or '00'}{zone}"
    )


def _digest(content: bytes | Path) -> bytes:
    with content.open("rb") if isinstance(content, Path) else BytesIO(content) as file:
        return hashlib.file_digest(file, xxh3_128).digest()


if __name__ == "__main__":
    serve(_answers, MAX_MEMORY_BYTES)
