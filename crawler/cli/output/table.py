"""Rows for a person to read."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from rich.cells import cell_len, set_cell_size

from crawler.rules.cells import as_text, printable
from crawler.store.mysql.query import Kind, Rows

_MEASURED_ROWS = 1000  # later rows stream, and may stick out
_NARROWEST = 24  # holds a time
_GAP = "  "
_NUMBERS = (Kind.INTEGER, Kind.UNSIGNED, Kind.FLOAT, Kind.DECIMAL)


def write_table(result: Rows, output: IO[bytes]) -> int:
    """On a terminal, long cells are cut to fit; one wide row, or too many columns, go down the page."""
    rows = iter(result.rows)
    first = list(islice(rows, _MEASURED_ROWS))
    names = [printable(column.name) for column in result.columns]
    widths = [max(map(cell_len, column)) for column in zip(names, *map(_cells, first), strict=True)]
    is_number = [column.kind in _NUMBERS for column in result.columns]
    may_cut = output.isatty()
    fitted = _fit(widths, shutil.get_terminal_size().columns) if may_cut else widths
    count = 0

    def counted() -> Iterator[tuple[Any, ...]]:
        nonlocal count
        for row in chain(first, rows):
            count += 1
            yield row

    if fitted is None or (len(first) == 1 and fitted != widths):
        lines = _down(names, counted())
    else:
        heading = [names, ["-" * width for width in fitted]]
        lines = (
            _across(cells, fitted, is_number, may_cut) for cells in chain(heading, map(_cells, counted()))
        )
    for line in lines:
        output.write(f"{line}\n".encode())
    return count


def _cells(row: tuple[Any, ...]) -> list[str]:
    return ["NULL" if value is None else printable(as_text(value)) for value in row]


def _fit(widths: list[int], room: int) -> list[int] | None:
    room -= len(_GAP) * (len(widths) - 1)
    for limit in range(max(room, _NARROWEST), _NARROWEST - 1, -1):
        if sum(fitted := [min(width, limit) for width in widths]) <= room:
            return fitted
    return None


def _across(cells: list[str], widths: list[int], is_number: list[bool], may_cut: bool) -> str:
    parts = []
    for cell, width, to_right in zip(cells, widths, is_number, strict=True):
        padding = " " * (width - cell_len(cell))
        if may_cut and cell_len(cell) > width >= _NARROWEST and not to_right:
            cell = set_cell_size(cell, width - 1) + "…"
        parts.append(padding + cell if to_right else cell + padding)
    return _GAP.join(parts).rstrip()


def _down(names: list[str], rows: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    width = max(map(len, names))
    for number, row in enumerate(rows):
        if number:
            yield ""
        for name, value in zip(names, row, strict=True):
            text = "NULL" if value is None else printable(as_text(value), keep="\n")
            yield f"{name:>{width}}: " + text.replace("\n", "\n" + " " * (width + 2))
