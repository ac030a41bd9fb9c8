"""One page of a PDF as lines and links. Only this file and `process` speak to PDFium."""

import ctypes
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median, mode
from typing import Any, NamedTuple

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, PdfTextPage, raw

from crawler.parse.html.text import collapse

_LINE = re.compile(r"\S[^\r\n]*(?<=\S)")
# \ufffe stands for a hyphen at the end of a line, where PDFium has already joined the word.
_REAL_HYPHEN = re.compile(r"(?<=\d)\ufffe|\ufffe(?=\d)|(?<=[a-z])\ufffe(?=[A-Z])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_TYPEWRITER = re.compile(
    rb"mono(?!type)|courier|consol|typewriter|menlo|(?:cm|sf|ec|tx)\w{0,2}tt|nimbusmon", re.I
)
_MOST_LINKS = 1000
_CHARS_SAMPLED = 15


class Line(NamedTuple):
    text: str
    size: float  # of its font, in points
    left: float
    top: float  # the baselines of its first and last characters; they fall as one reads on
    bottom: float
    is_code: bool


class Page(NamedTuple):
    lines: Sequence[Line] = ()
    links: Sequence[tuple[str, str | None]] = ()  # target and anchor
    is_picture: bool = False
    is_damaged: bool = False


def read_page(pdf: PdfDocument, number: int) -> Page:
    try:
        with closing(pdf[number]) as page, closing(_upright_text(page)) as text:
            lines = [*_lines(text, (-1j) ** (page.get_rotation() // 90))]
            is_picture = not lines and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            return Page(lines, [*_links(pdf, page, text)], is_picture)
    except PdfiumError:
        return Page(is_damaged=True)


def _upright_text(page: PdfPage) -> PdfTextPage:
    """Turns the page so that most of its text runs from left to right, since PDFium orders it as shown."""
    text = page.get_textpage()
    count = text.count_chars()
    matrices = (_matrix(text, at) for at in range(0, count, count // _CHARS_SAMPLED + 1))
    angles = (math.atan2(each.b, each.a) for each in matrices)
    turns = [round(2 * angle / math.pi) % 4 for angle in angles if not math.isnan(angle)]
    if not turns or (rotation := 90 * mode(turns)) == page.get_rotation():
        return text
    text.close()
    page.set_rotation(rotation)
    return page.get_textpage()


def _lines(text: PdfTextPage, turn: complex) -> Iterator[Line]:
    whole, position, units = text.get_text_range(errors="replace"), 0, 0
    for found in _LINE.finditer(whole):
        start = units + _units(whole[position : found.start()])
        position, units = found.end(), start + _units(found[0])
        if not (words := _CONTROL.sub("", _REAL_HYPHEN.sub("-", found[0])).translate(_LIGATURES).strip()):
            continue
        first, middle, last = (
            raw.FPDFText_GetCharIndexFromTextIndex(text, at)
            for at in (start, (start + units) // 2, units - 1)
        )
        begins, ends = _origin(text, first) * turn, _origin(text, last) * turn
        size = median(_size(text, at) for at in (first, middle, last))  # not a drop cap's or a footnote's
        is_code = all(_is_typewriter(text, at) for at in (first, last))
        is_code = is_code and _is_typewriter(text, middle, if_blank=True)
        yield Line(words, size, begins.real, begins.imag, ends.imag, is_code)


def _units(text: str) -> int:
    """PDFium counts in UTF-16."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _origin(text: PdfTextPage, index: int) -> complex:
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    return complex(x.value, y.value)


def _matrix(text: PdfTextPage, index: int) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text, index, matrix)
    return matrix


def _size(text: PdfTextPage, index: int) -> float:
    """Many programs set all text at size 1, and scale it."""
    matrix = _matrix(text, index)
    size: float = raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
    return round(abs(size), 1) if math.isfinite(size) else 0.0


def _is_typewriter(text: PdfTextPage, index: int, if_blank: bool = False) -> bool:
    name = ctypes.create_string_buffer(256)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
    return bool(_TYPEWRITER.search(name.value)) if name.value else if_blank


def _links(pdf: PdfDocument, page: PdfPage, text: PdfTextPage) -> Iterator[tuple[str, str | None]]:
    position, link, area = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    target = ctypes.create_string_buffer(8001)
    for _ in range(_MOST_LINKS):
        if not raw.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
            return
        action = raw.FPDFLink_GetAction(link)
        if action and 1 < raw.FPDFAction_GetURIPath(pdf, action, target, len(target)) <= len(target):
            raw.FPDFLink_GetAnnotRect(link, area)
            anchor = text.get_text_bounded(area.left, area.bottom, area.right, area.top, errors="replace")
            yield target.value.decode(errors="replace"), collapse(_CONTROL.sub("", anchor.replace("\r", " ")))
