"""The text that a reader sees."""

import re
from typing import NamedTuple

from xxhash import xxh3_128_digest

from crawler.parse.html.tree import Element, Text, XPath, texts_in

MAX_TEXT_BYTES = 2 * 1024 * 1024  # kept in `Document.text`; all of it is counted and hashed
MAX_FIELD_CHARS = 10_000

BLOCKS = frozenset(
    "address article aside blockquote br button caption center dd details dialog div dl dt fieldset "  # noqa: SIM905
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p pre "
    "section select summary table td textarea th tr ul".split()
)
UNSEEN = frozenset(
    {"script", "style", "template", "title", "desc", "noscript", "noembed", "noframes", "iframe", "datalist"}
)
_UNSEEN = ",".join(UNSEEN)
_INLINE = f"a, span, img, :not(div, li, p, {','.join(BLOCKS)})"  # the commonest first, for speed
_COMMENTS = XPath(".//comment() | .//processing-instruction()")
_LARGE_BYTES = 2 * 1024 * 1024
_MAX_PIECES = 300
_WHOLE_WORDS = re.compile(rb".{1,200000}\S*", re.S)  # a piece at a time, since each word becomes an object
_BLANKS = re.compile("[\t\n\f\r ]+")


class VisibleText(NamedTuple):
    utf8: bytes  # words with one space between them
    word_count: int
    digest: bytes


def collapse(text: str | None, limit: int = MAX_FIELD_CHARS) -> str | None:
    """Whitespace as `document.title` treats it: a no-break space stays."""
    if not text:
        return None
    if len(text) > limit:
        text = text.lstrip()[:limit]
    if "  " in text or not text.isprintable():
        text = _BLANKS.sub(" ", text)
    return text.strip(" ") or None


def text_of(element: Element, limit: int = MAX_FIELD_CHARS) -> str | None:
    """The text of one small element, such as a link or a heading."""
    if len(element) > 1 or (len(element) and type(element[0]) is not Text):
        pieces: list[str] = []
        _gather(element, pieces, limit)
        return collapse("".join(pieces), limit)
    return collapse(element.text, limit)


def _gather(element: Element, pieces: list[str], limit: int) -> None:
    for child in element:
        if len(pieces) > _MAX_PIECES:
            return
        if type(child) is Text:
            pieces.append(child.data[: 2 * limit])
        elif type(child) is Element and (tag := child.tag) not in UNSEEN:
            gap = " " if tag in BLOCKS else ""
            pieces.append(gap)
            _gather(child, pieces, limit)
            if gap:
                pieces.append(gap)


def remove_unseen(root: Element) -> None:
    """Leaves what a reader is shown."""
    root.remove(_UNSEEN)
    for element in root.select("body [hidden], body [style*=none]"):
        if element.attr("hidden") is not None or "display:none" in attribute(element, "style").replace(
            " ", ""
        ):
            element.extract()


def visible_text(root: Element, page_bytes: int) -> VisibleText:
    """Uses the tree up. `<td>a</td><td>b</td>` is two words, and `a<b>b</b>` is one."""
    root.strip_tags(_INLINE)
    for comment in _COMMENTS(root):  # type: ignore[union-attr]  # a node set
        comment.extract()  # type: ignore[union-attr]
    if page_bytes < _LARGE_BYTES:
        root.normalize()  # now only the edges of blocks part its texts
        spaced = _encoded(" ".join(root.strings))
    else:  # slower, but `normalize` would copy the text at four bytes a character
        spaced = b"".join(
            b" " * (type(each.previous_sibling) is not Text) + _encoded(each.data) for each in texts_in(root)
        )
    pieces, word_count = [], 0
    for piece in _WHOLE_WORDS.finditer(spaced):
        word_count += len(words := piece[0].split())
        pieces.append(b" ".join(words))
    text = b" ".join(filter(None, pieces)).replace(b"\xff", b"\v")
    return VisibleText(text[:MAX_TEXT_BYTES], word_count, xxh3_128_digest(text))


def _encoded(text: str) -> bytes:
    """A vertical tab is a blank to `split` but not to HTML, so it becomes a byte that UTF-8 never has."""
    return text.replace("\xa0", " ").encode("utf-8", "replace").replace(b"\v", b"\xff")


def attribute(element: Element, name: str) -> str:
    return element.attr(name) or ""
