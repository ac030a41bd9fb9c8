"""Making a table fit a pipe table. The converter would write one with spans or ragged rows as HTML."""

import re
from typing import TypeGuard

from crawler.parse.html.tree import Element

_SIGNS_OF_LAYOUT = ("table", "h1", "h2", "h3")
_NEEDED = frozenset({"href", "src", "data-src", "alt"})


def lay_out(table: Element, room: int) -> int:
    """Returns how many empty cells it adds. A table that needs over `room`, or is layout, is undone."""
    rows = [row for part in table for row in (part if _is(part, "thead", "tbody", "tfoot") else [part])]
    grid = [
        cells for row in rows if _is(row, "tr") if (cells := [each for each in row if _is(each, "td", "th")])
    ]
    has_heading = any(cell.tag == "th" for cells in grid[:1] for cell in cells)
    signs = _SIGNS_OF_LAYOUT if has_heading else (*_SIGNS_OF_LAYOUT, "pre")
    is_layout = next(table.iter_elements(signs), None) is not None
    if is_layout or (gaps := _gaps(grid, room)) is None:
        for element in [table, *table, *rows, *(cell for cells in grid for cell in cells)]:
            if isinstance(element, Element):
                element.tag = "div"
        return 0 if is_layout else room
    for element in [*table.iter_elements(include_self=True)]:
        for name in {*element.attrs} - _NEEDED:
            del element.attrs[name]
    for cell, before, after in gaps:
        cell.insert_before(*(Element("td") for _ in range(before)))
        cell.insert_after(*(Element("td") for _ in range(after)))
    return sum(before + after for _, before, after in gaps)


def _gaps(grid: list[list[Element]], room: int) -> list[tuple[Element, int, int]] | None:
    """The cells that need empty ones before or after them, to stand for spans and to fill their row."""
    most_cells = max(map(len, grid), default=0)  # `colspan=100` means the whole row
    covered, gaps, widths = set[tuple[int, int]](), [], []
    for number, cells in enumerate(grid):
        column = 0
        for cell in cells:
            start = column
            while (number, column) in covered:
                column += 1
            width, height = (
                min(_span(cell, "colspan"), most_cells),
                min(_span(cell, "rowspan"), len(grid) - number),
            )
            if (room := room - (width * height - 1)) < 0:
                return None
            covered.update((number + down, column + at) for down in range(1, height) for at in range(width))
            if column > start or width > 1:
                gaps.append((cell, column - start, width - 1))
            column += width
        widths.append(column)
    widest = max(widths, default=0)
    if widest * len(widths) - sum(widths) > room:
        return None
    return gaps + [
        (cells[-1], 0, widest - width) for cells, width in zip(grid, widths, strict=True) if width < widest
    ]


def _is(node: object, *tags: str) -> TypeGuard[Element]:
    return isinstance(node, Element) and node.tag in tags


def _span(cell: Element, name: str) -> int:
    digits = (written := cell.attr(name)) and re.match(r"[0-9]{1,3}", written.strip())
    return max(int(digits[0]), 1) if digits else 1
