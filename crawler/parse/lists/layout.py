"""Work out from its first lines how a list is laid out: separator, heading, and the column of URLs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from crawler.model.errors import CrawlerError
from crawler.parse.lists.text import SPACES, WIDE_SPACES, Row, read_rows

WHOLE_LINE = "none"  # as a separator

_SEPARATORS = ("\t", ",", ";", "|", WIDE_SPACES, SPACES)
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's own first line
_WITH_SCHEME = re.compile(r"""['"<“]?[a-z]+://""", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(r"(?:(?:[\w-]+\.)+[^\W\d_][\w-]+|\d+(?:\.\d+){3}|localhost)(?::\d+)?(?:[/?#]|$)")
# From the surest name of a column of URLs to the least sure.
_NAMES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\W*ur[li]s?\W*",
        r"\W*(?:address|link|href|loc|web ?site|homepage|site|page|domain|host)(?:e?s)?\W*",
        r"(?:\w+[ _-]){0,2}(?:url|uri|link)s?(?:[ _-]\w+)?\W*",
    )
)


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str | None = None
    column: int = 0
    first_line: int = 1  # of the data
    header: list[str] | None = None
    width: int | None = None  # cells in a row, where a surplus means that a cell was split


def looks_like_url(cell: str) -> bool:
    return bool(_WITH_SCHEME.match(cell) or _WITHOUT_SCHEME.match(cell))


def find_layout(lines: list[str], separator: str | None = None, column: str | None = None) -> Layout:
    """`separator` and `column` are the user's, if given. Raises where only the user can know."""
    if not separator and lines and (declared := _DECLARED_SEPARATOR.fullmatch(lines[0])):
        separator = declared[1]
    candidates = () if separator == WHOLE_LINE else (separator,) if separator else _SEPARATORS
    tables = [(each, _filled(read_rows(lines, each))) for each in candidates]
    plain = _filled(read_rows(lines, None))
    # A title may hold a separator and a word like "URLs", so of several headers the lowest is the real one.
    named = [found for each, rows in [(None, plain), *tables] if (found := _by_header(each, rows, column))]
    if named:
        return max(named, key=lambda layout: (layout.first_line, layout.separator is not None))
    if column and not column.isdecimal():
        raise CrawlerError(f"No header names a column '{column}': give its name, or its number from 1.")
    for each, rows in tables:
        if found := _by_content(each, rows, column, is_certain=bool(separator)):
            return found
    if column and int(column) != 1:
        raise CrawlerError(f"The list has no column {column} that holds URLs.")
    return Layout(first_line=_first_data_line(plain))


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(row.cells)]


def _by_header(separator: str | None, rows: list[Row], column: str | None) -> Layout | None:
    if column and column.isdecimal():
        return None
    found = None
    for position, row in enumerate(rows):
        if any(map(looks_like_url, row.cells)):
            if found or (position >= 1 and any(map(looks_like_url, rows[position - 1].cells))):
                break  # the data has begun; one such line alone may be part of the title
            continue
        if separator and len(row.cells) < 2:
            continue
        below = rows[position + 1 :]
        index = _named_column(row, below, column)
        if index is None or not _fits(separator, row, below):
            continue
        above = [each.cells for each in rows[:position] if len(each.cells) == len(row.cells)]
        if not any(_WITH_SCHEME.match(cells[index]) for cells in above):
            width = len(row.cells) if separator and separator.strip(" ") else None
            found = Layout(separator, index, row.line + 1, row.cells, width)
    return found


def _named_column(header: Row, below: list[Row], column: str | None) -> int | None:
    names = [cell.casefold() for cell in header.cells]
    if column:
        return names.index(column.casefold()) if column.casefold() in names else None
    holding = {index for row in below for index, cell in enumerate(row.cells) if looks_like_url(cell)}
    for pattern in _NAMES:
        matches = [
            i for i, name in enumerate(names) if pattern.fullmatch(name) and (i in holding or not holding)
        ]
        if len(matches) > 1 and holding:
            raise _several_columns([f"'{header.cells[index]}'" for index in matches])
        if matches:
            return matches[0]
    return None


def _fits(separator: str | None, header: Row, below: list[Row]) -> bool:
    """Whether the rows below are split as the header is, which those below a title are not."""
    data = [row.cells for row in below if any(map(_WITH_SCHEME.search, row.cells))]
    if separator is None:
        return not data or not all("\t" in cells[0] for cells in data)
    if separator in (SPACES, WIDE_SPACES):
        return bool(data) and all(len(cells) > 1 for cells in data)
    return not data or any(len(cells) > 1 for cells in data)


def _by_content(separator: str, rows: list[Row], column: str | None, is_certain: bool) -> Layout | None:
    holding = _url_columns(rows)
    data = [row for row in rows if any(map(looks_like_url, row.cells))]
    if not holding:
        return None
    split = [row for row in data if len(row.cells) > 1]
    if not is_certain and len(split) <= len(data) * (0.5 if separator == "\t" or column else 0.8):
        return None
    if column:
        index = int(column) - 1
        if not any(0 <= index < len(row.cells) for row in data):
            return None
    elif len(holding) > 1:
        if not is_certain and separator != "\t" and holding[0] == 0 and len({len(r.cells) for r in data}) > 1:
            return None  # URLs that hold other URLs
        raise _several_columns([str(index + 1) for index in holding])
    else:
        (index,) = holding
    above = [row for row in rows if row.line < data[0].line]
    has_header = bool(above) and len(above[-1].cells) == len(data[0].cells)
    is_table = is_certain or column or index or separator == "\t" or (has_header and separator != SPACES)
    if not is_table and not _is_split_after_url(separator, split):
        return None
    return Layout(separator, index, _first_data_line(rows), above[-1].cells if has_header else None)


def _is_split_after_url(separator: str, rows: list[Row]) -> bool:
    """A comma after the start of a URL may end a cell, or be part of the URL."""
    if separator == WIDE_SPACES:
        return True
    if separator != SPACES:
        for _, (url, *rest) in rows:
            is_whole = "/" not in url.partition("://")[2] or url.endswith(("/", ".html", ".htm", ".php"))
            if is_whole or not all(rest) or any(len(cell.split()) > 1 for cell in rest):
                return True
    if len(rows) == 1:
        return False
    raise CrawlerError(
        f"Every URL from line {rows[0].line} on is followed by '{separator}', which may be part of it: "
        f"pass --separator {WHOLE_LINE} if it is, or --column 1 if another column begins there."
    )


def _url_columns(rows: list[Row]) -> list[int]:
    """Cells with a scheme decide, where there are any: `report.pdf` looks like a host too."""
    for test in (_WITH_SCHEME.match, _WITHOUT_SCHEME.match):
        counts = Counter(index for row in rows for index, cell in enumerate(row.cells) if test(cell))
        if counts:
            return sorted(index for index, count in counts.items() if 2 * count > max(counts.values()))
    return []


def _first_data_line(rows: list[Row]) -> int:
    """What stands above is a title. A failed attempt at a URL is not: it is to be reported."""
    attempts = (
        row for row in rows if any(looks_like_url(cell) or re.match(r"\w+:\S", cell) for cell in row.cells)
    )
    return next((row.line for row in attempts), 1)


def _several_columns(names: list[str]) -> CrawlerError:
    return CrawlerError(f"Columns {' and '.join(names)} hold URLs: choose one with --column.")
