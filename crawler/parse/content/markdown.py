"""An element as GitHub-flavoured Markdown, with absolute links and none of the page's own HTML."""

import re
from itertools import islice
from typing import TypeGuard
from urllib.parse import quote

from crawler.parse.html.text import attribute, text_of
from crawler.parse.html.tree import Element, Markdown
from crawler.rules.urls import resolve, without_session

MAX_URL_CHARS = 4_000_000  # of all links together; later ones stay as text

_OPTIONS = Markdown(tables=Markdown.Tables(cell_blocks="text"), links=Markdown.Links(autolink=False))
_RUN_TOGETHER = frozenset({"button", "legend", "noscript", "center", "dialog"})  # by the converter
_MOST_EMPTY_CELLS = 100_000
_SAFE = "%/:=&?@+,;!$*~"
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:highlight-source|highlight|language|lang)-(?!default|none|text)([\w+#]{1,20})"
)
_ANCHOR_MARKS = frozenset({"", "¶", "#", "§", "🔗", "\u200b"})


def as_markdown(content: Element, base: str, encoding: str) -> str:
    """Changes the tree."""
    room = _MOST_EMPTY_CELLS
    for element in [*content.iter_elements(include_self=True)]:
        tag = element.tag
        if tag in _RUN_TOGETHER or "-" in tag:
            element.tag = "div"
        elif tag == "table":
            room -= _lay_out(element, room)
        elif tag == "pre":
            _name_language(element)
    _make_absolute(content, base, encoding)
    return content.to_markdown(_OPTIONS)


def _lay_out(table: Element, room: int) -> int:
    """A pipe table has no spans, so empty cells take their place. Returns how many."""
    rows = [row for part in table for row in (part if _is(part, "thead", "tbody", "tfoot") else [part])]
    grid = [[cell for cell in row if _is(cell, "td", "th")] for row in rows if _is(row, "tr")]
    has_heading = any(cell.tag == "th" for cells in grid[:1] for cell in cells)
    inner = ("table", "h1", "h2", "h3") if has_heading else ("table", "h1", "h2", "h3", "pre")
    if next(table.iter_elements(inner), None) is not None:  # it only arranges the page
        for element in [table, *table, *rows, *(cell for cells in grid for cell in cells)]:
            if isinstance(element, Element):
                element.tag = "div"
        return 0
    added, covered = 0, set[tuple[int, int]]()
    for number, cells in enumerate(grid):
        column = 0
        for cell in cells:
            while (number, column) in covered:
                cell.insert_before(Element("td"))
                column += 1
            width, height = _span(cell, "colspan"), min(_span(cell, "rowspan"), len(grid) - number)
            if width * height > 1 and (added := added + width * height) < room:
                covered.update(
                    (number + down, column + at) for down in range(1, height) for at in range(width)
                )
                cell.insert_after(*(Element("td") for _ in range(width - 1)))
            column += width
    return added


def _is(node: object, *tags: str) -> TypeGuard[Element]:
    return isinstance(node, Element) and node.tag in tags


def _span(cell: Element, name: str) -> int:
    """Takes the attribute away."""
    if (written := cell.attr(name)) is None:
        return 1
    del cell.attrs[name]
    return max(int(digits[0]), 1) if (digits := re.match(r"[0-9]{1,3}", written.strip())) else 1


def _name_language(code: Element) -> None:
    """Highlighters name it on the block, or on a wrapper of it."""
    for element in [code, *islice(code.ancestors, 2)]:
        if isinstance(element, Element) and (found := _LANGUAGE.search(attribute(element, "class"))):
            code.attrs["class"] = f"language-{found[1]}"
            return


def _make_absolute(content: Element, base: str, encoding: str) -> None:
    room = MAX_URL_CHARS
    for element in reversed([*content.iter_elements(("a", "img"))]):  # a link's picture comes first
        is_link = element.tag == "a"
        written = (
            attribute(element, "href") if is_link else element.attr("data-src") or attribute(element, "src")
        )
        url = _absolute(written.strip(), base, encoding) if room > 0 else None
        room -= len(url or "")
        element.attrs.pop("title", None)
        if is_link and _is_only_a_mark(element):
            element.extract()
        elif is_link and (not url or next(element.iter_elements(("pre", "table")), None) is not None):
            element.tag = "span"
        elif url:
            element.attrs["href" if is_link else "src"] = url
        else:
            element.extract()


def _absolute(written: str, base: str, encoding: str) -> str | None:
    if written.startswith(("mailto:", "tel:")):
        return quote(written[:500], safe=_SAFE)
    url = resolve(base, written, encoding) if written else None
    fragment = written.partition("#")[2][:500]
    return url and without_session(url) + (f"#{quote(fragment, safe=_SAFE)}" if fragment else "")


def _is_only_a_mark(link: Element) -> bool:
    """Such as the ¶ beside a heading."""
    return (text_of(link, 10) or "") in _ANCHOR_MARKS and next(link.iter_elements("img"), None) is None
