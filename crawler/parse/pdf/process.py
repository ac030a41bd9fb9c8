"""The process that reads PDFs: a Job in, and Readings out."""

import hashlib
import re
import time
from collections.abc import Iterator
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

_PAGES_SEARCHED_FOR_A_TITLE = 3  # a cover may be a picture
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
        stated = _stated(pdf, "Title")
        title = None if not stated or _NO_TITLE.fullmatch(stated) else stated
        document = replace(document, title=title or stated, description=_stated(pdf, "Subject"))
        yield Reading(document, is_last=False)
        first = [*_pages(pdf, 0 if title else _PAGES_SEARCHED_FOR_A_TITLE)]
        document = replace(document, title=title or largest_words(first) or stated)
        if job.wants_text:
            yield Reading(document, is_last=False)
            yield _with_text(job, pdf, document)
        else:
            yield Reading(document) if document.title else _without_text(document, first)


def _with_text(job: Job, pdf: PdfDocument, document: Document) -> Reading:
    pages, chars, stop_at = [], 0, time.process_time() + MAX_CPU_SECONDS
    for page in _pages(pdf, len(pdf)):
        pages.append(page)
        chars += sum(len(line.text) + 1 for line in page.lines)
        if chars > MAX_CHARS or time.process_time() > stop_at:
            break
    allow_cpu(MAX_CPU_SECONDS)
    links = Links(job.url, follow=job.follow)
    for page in pages:
        for target, anchor in page.links:
            links.add(target, LinkKind.A, anchor)
    words = " ".join(line.text for page in pages for line in page.lines).split()
    text = " ".join(words)[:MAX_CHARS]
    cut, reason = _shortfall(pages, len(pdf), chars)
    document = replace(document, links=links.all(), text=text, word_count=len(words), cut=cut or links.cut)
    reading = Reading(document, reason) if words or cut else _without_text(document, pages)
    content = None
    if job.wants_markdown:
        content = content_of(as_markdown(pages), reading.reason or _pages_without_text(pages))
        content = content._replace(author=_stated(pdf, "Author"), published_at=_created_at(pdf))
    return reading._replace(
        document=replace(reading.document, content=content, signature=signature(text.encode()))
    )


def _pages(pdf: PdfDocument, count: int) -> Iterator[Page]:
    for number in range(min(count, len(pdf))):
        allow_cpu(MAX_CPU_SECONDS_OF_A_PAGE)
        yield read_page(pdf, number)


def _shortfall(pages: list[Page], count: int, chars: int) -> tuple[ErrorCode | None, str | None]:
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
