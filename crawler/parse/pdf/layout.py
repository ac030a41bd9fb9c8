"""A PDF has only lines at places. This finds its title, headings, paragraphs, lists and code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from crawler.parse.html.tree import Element, Text
from crawler.parse.pdf.pages import Line, Page

_LONGEST_HEADING = 300
_LARGER = 1.15  # than the body's font: a heading
_NEXT_LINE = 1.6  # times the font's size: a longer step starts a paragraph
_TYPEWRITER_WIDTH = 0.6
_BULLET = re.compile(r"[•◦▪■●‣\uf0b7\uf0a7]\s*|[-–*]\s+")
_NUMBER = re.compile(r"\b(?:\d{1,5}|[ivxlc]+)\b")
_BROKEN_COMPOUND = re.compile(r"(?<=\w-)\n")
_LEADERS = re.compile(r"(?: ?\.){5,} ?")
_FEWEST_REPEATS = 3
_HIGHEST_FIRST_PAGE = 100


def largest_words(page: Page) -> str | None:
    # Upright, since archives stamp their name up the margin.
    lines = [
        line
        for line in page.lines
        if sum(map(str.isalpha, line.text)) > 2 and abs(line.top - line.bottom) < 4 * line.size
    ]
    if not lines:
        return None
    largest = max(line.size for line in lines)
    if largest < _LARGER * min(line.size for line in lines):
        return lines[0].text[:_LONGEST_HEADING]
    runs = (run for size, run in groupby(lines, lambda line: line.size) if size == largest)
    return " ".join(line.text for line in [*next(runs)][:4])[:_LONGEST_HEADING]


def as_markdown(pages: Sequence[Page]) -> str:
    chars = Counter[float]()
    for page in pages:
        for line in page.lines:
            chars[line.size] += len(line.text)
    body_size = max(chars, key=chars.__getitem__, default=0.0)
    blocks = [block for lines in _without_running_lines(pages, body_size) for block in _blocks(lines)]
    sizes = sorted({block[0].size for block in blocks if _is_heading(block, body_size)}, reverse=True)
    levels = {size: min(level, 6) for level, size in enumerate(sizes, 1)}
    elements = []
    for is_list, run in groupby(blocks, _is_item):
        found = [
            _element(block, levels[block[0].size] if _is_heading(block, body_size) else 0) for block in run
        ]
        elements += [Element("ul", children=found)] if is_list else found
    return Element("div", children=elements).to_markdown()


def _without_running_lines(pages: Sequence[Page], body_size: float) -> Iterator[list[Line]]:
    """Page numbers, and the titles that repeat at the head or foot of pages."""
    edges = [
        {line: _shapes(line, number) for line in _at_edges(page.lines) if line.size < _LARGER * body_size}
        for number, page in enumerate(pages)
    ]
    repeats = Counter(shape for lines in edges for shape in set().union(*lines.values()))
    for page, lines in zip(pages, edges, strict=True):
        running = {line for line in lines if max(repeats[each] for each in lines[line]) >= _FEWEST_REPEATS}
        yield [line for line in page.lines if line not in running] or list(page.lines)


def _at_edges(lines: Sequence[Line]) -> Iterator[Line]:
    """The highest and the lowest lines, where they stand apart from the rest."""
    heights = sorted({line.top for line in lines})
    for edge, *inner in (heights[:2], heights[:-3:-1]) if lines else ():
        for line in lines:
            if line.top == edge and not (inner and abs(edge - inner[0]) < _NEXT_LINE * line.size):
                yield line


def _shapes(line: Line, page_number: int) -> set[tuple[object, ...]]:
    """What is the same from page to page: the whole line, or all but a number that counts the pages."""
    text, height = line.text, round(line.top)
    shapes: set[tuple[object, ...]] = {(text, height)}
    for found in _NUMBER.finditer(text, 0, _LONGEST_HEADING):
        offset = int(found[0]) - page_number if found[0].isdigit() else 0
        if offset <= _HIGHEST_FIRST_PAGE or found[0] == text:  # else it may count invoices
            shapes.add((text[: found.start()], text[found.end() :], offset, height))
    return shapes


def _blocks(lines: Sequence[Line]) -> list[list[Line]]:
    blocks: list[list[Line]] = []
    for line in lines:
        if blocks and _goes_on(blocks[-1][-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _goes_on(last: Line, line: Line) -> bool:
    step = last.bottom - line.top
    if last.is_code or line.is_code:  # code may have an empty line
        return last.is_code == line.is_code and -line.size < step < 2 * _NEXT_LINE * line.size
    is_alike = abs(last.size - line.size) <= 0.1 * line.size
    is_entry = _BULLET.match(line.text) or _LEADERS.search(last.text)
    return is_alike and not is_entry and -line.size < step < _NEXT_LINE * line.size


def _is_heading(block: list[Line], body_size: float) -> bool:
    is_short = sum(len(line.text) for line in block) < _LONGEST_HEADING
    return block[0].size >= _LARGER * body_size and is_short and not _is_item(block)


def _is_item(block: list[Line]) -> bool:
    return not block[0].is_code and bool(_BULLET.match(block[0].text))


def _element(block: list[Line], level: int) -> Element:
    if block[0].is_code and not level:
        left = min(line.left for line in block)
        indents = (min((line.left - left) / (_TYPEWRITER_WIDTH * line.size or 1), 80) for line in block)
        lines = (" " * round(indent) + line.text for indent, line in zip(indents, block, strict=True))
        return Element("pre", children=[Text("\n".join(lines))])
    text = _BROKEN_COMPOUND.sub("", "\n".join(line.text for line in block)).replace("\n", " ")
    text = _LEADERS.sub(" … ", text)
    if _is_item(block):
        return Element("li", children=[Text(_BULLET.sub("", text, 1))])
    return Element(f"h{level}" if level else "p", children=[Text(text)])
