"""From the bytes of a saved list to numbered rows of cells."""

import csv
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from crawler.model.errors import CrawlerError
from crawler.rules.encodings import guess_encoding, python_codec

SPACES = " "  # as a separator: any run of blanks
WIDE_SPACES = "  "  # two or more, as between aligned columns

_HEAD_BYTES = 256 * 1024  # from which the encoding is guessed
_MAX_LINE_CHARS = 1 << 22
_MAX_LINES_IN_CELL = 200
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PADDING = re.compile(r"^[\s\ufeff\u200b\x1a]+|(?<![\s\ufeff\u200b\x1a])[\s\ufeff\u200b\x1a]+$")


class Row(NamedTuple):
    line: int  # the first, from 1
    cells: list[str]


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were looked at put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_lines(stream: IO[bytes], encoding: str | None, notify: Callable[[str], None]) -> Iterator[str]:
    """Lines end at LF, CRLF or CR, and come with LF."""
    try:
        text = _decode(stream, encoding, notify)
        while line := text.readline(_MAX_LINE_CHARS):
            if len(line) == _MAX_LINE_CHARS:
                raise CrawlerError(
                    f"A line has over {_MAX_LINE_CHARS:,} characters: put one URL on each line."
                )
            yield line
    except (UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CrawlerError(f"The file is damaged or cut short ({error}).") from None


def read_rows(lines: Iterable[str], separator: str | None) -> Iterator[Row]:
    """Without a separator, each line is one cell."""
    source = iter(lines)
    ahead: deque[str] = deque()
    number = 0
    while (line := ahead.popleft() if ahead else next(source, None)) is not None:
        first = number = number + 1
        if separator is None:
            cells = [_unquote(_trim(line))]
        elif separator.isspace() and separator != "\t":
            cells = [_unquote(cell) for cell in re.split(rf"\s{{{len(separator)},}}", _trim(line))]
        elif '"' not in line:
            cells = line.split(separator)
        else:
            cells, more = _split_quoted(line, separator, ahead, source)
            number += more
        yield Row(first, [_trim(cell) for cell in cells])


def _split_quoted(
    line: str, separator: str, ahead: deque[str], source: Iterator[str]
) -> tuple[list[str], int]:
    """The cells, and how many further lines they took. A stray quote must not swallow the rows below it."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        yield line
        while len(taken) < _MAX_LINES_IN_CELL and (more := ahead.popleft() if ahead else next(source, "")):
            taken.append(more)
            yield more

    csv.field_size_limit(_MAX_LINE_CHARS)
    try:
        return next(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)), len(taken)
    except csv.Error:
        ahead.extendleft(reversed(taken))
    if line.count('"') % 2 == 0:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True)), 0
    return [_unquote(_trim(cell)) for cell in line.split(separator)], 0


def _trim(text: str) -> str:
    text = text.strip()
    return text if text.isascii() and text[-1:] != "\x1a" else _PADDING.sub("", text)


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text


def _decode(stream: IO[bytes], encoding: str | None, notify: Callable[[str], None]) -> IO[str]:
    source: IO[bytes] | gzip.GzipFile = stream
    head = source.read(_HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        source = gzip.GzipFile(fileobj=io.BufferedReader(_Rejoined(head, stream)))
        head = source.read(_HEAD_BYTES)
    if head.startswith(_WORKBOOKS):
        raise CrawlerError("This is a workbook or a zip file, not text: save the list as CSV.")
    if not encoding:
        start = head[: head.rfind(b"\n") + 1] or head  # whole characters
        encoding = "utf-8" if start.isascii() else python_codec(guess_encoding(start)).name
        if encoding != "utf-8":
            notify(f"not UTF-8, so read as {encoding}; --encoding names another")
    if "\0" in head.decode(encoding, "ignore"):
        raise CrawlerError(
            "This is not a text file, or not in the encoding that was tried: --encoding names another."
        )
    return io.TextIOWrapper(io.BufferedReader(_Rejoined(head, source)), encoding, errors="surrogateescape")
