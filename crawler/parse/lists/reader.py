"""A saved list of URLs, read line by line into URLs and reasons."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, NamedTuple

from crawler.parse.lists.layout import Layout, find_layout
from crawler.parse.lists.text import read_lines, read_rows
from crawler.rules.urls import why_not_crawlable

_SAMPLE_LINES = 300
_ONE_WORD_HOST = re.compile(r"(?!localhost\b)[^.:/]+(?:/|$)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]")


class Entry(NamedTuple):
    line: int
    url: str
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class ListOptions:
    column: str | None = None
    separator: str | None = None
    encoding: str | None = None


def read_url_list(stream: IO[bytes], options: ListOptions, notify: Callable[[str], None]) -> Iterator[Entry]:
    lines = read_lines(stream, options.encoding, notify)
    sample = list(islice(lines, _SAMPLE_LINES))
    layout = find_layout(sample, options.separator, options.column)
    if heading := _describe_heading(sample, layout):
        notify(heading)
    rows = read_rows(chain(sample[layout.first_line - 1 :], lines), layout.separator)
    for line, cells in rows:
        line += layout.first_line - 1
        url = cells[layout.column] if layout.column < len(cells) else ""
        problem = find_problem(url) if url else f"Column {layout.column + 1} is empty."
        if problem and (
            cells == layout.header or cells[0].startswith("#") or not any(map(_WORD.search, cells))
        ):
            continue  # the header again, a comment, a blank row or a rule
        if layout.width and any(cells[layout.width :]):
            problem = (
                f"The row has more cells than the header: put a cell with '{layout.separator}' in quotes."
            )
        yield Entry(line, url, problem)


def find_problem(url: str) -> str | None:
    if reason := why_not_crawlable(url):
        return reason
    if _ONE_WORD_HOST.match(url):  # such as "Total" or "N/A"
        return "The text is not a URL: a host name without a dot needs http:// before it."
    return None


def _describe_heading(sample: list[str], layout: Layout) -> str | None:
    skipped = [number for number, line in enumerate(sample[: layout.first_line - 1], 1) if line.strip()]
    if not skipped:
        return None
    lines = f"line {skipped[0]}" if len(skipped) == 1 else f"lines {skipped[0]} to {skipped[-1]}"
    is_table = layout.header and len(layout.header) > max(layout.column, 1)
    return f"{lines} taken as a heading" + (f"; URLs from column {layout.column + 1}" if is_table else "")
