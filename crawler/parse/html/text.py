"""The text that a reader sees."""

import re
from functools import cache
from typing import NamedTuple

from lxml import etree
from xxhash import xxh3_128_digest

from crawler.parse.html.tree import Element

MAX_TEXT_BYTES = 2 * 1024 * 1024  # kept in `Document.text`; all of it is counted and hashed
MAX_FIELD_CHARS = 10_000

_BLOCKS = frozenset(
    "address article aside blockquote br button caption center dd details dialog div dl dt fieldset "  # noqa: SIM905
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p pre "
    "section select summary table td textarea th tr ul".split()
)
_UNSEEN = frozenset(
    {"script", "style", "template", "title", "desc", "noscript", "noembed", "noframes", "iframe", "datalist"}
)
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


def text_of(element: Element, limit: int = MAX_FIELD_CHARS, max_pieces: int = 200) -> str | None:
    """The text of one small element, such as a link or a heading."""
    if not len(element):
        return collapse(element.text, limit)
    pieces: list[str] = []
    _gather(element, pieces, limit, max_pieces, 0)
    return collapse("".join(pieces), limit)


def _gather(element: Element, pieces: list[str], limit: int, max_pieces: int, depth: int) -> None:
    pieces.append((element.text or "")[: 2 * limit])
    for child in element:
        if len(pieces) > max_pieces or depth > 200:
            return
        tag = child.tag
        gap = " " if tag in _BLOCKS else ""
        if gap:
            pieces.append(gap)
        if tag not in _UNSEEN:
            _gather(child, pieces, limit, max_pieces, depth + 1)
        pieces.append(gap + (child.tail or "")[: 2 * limit])


def visible_text(root: Element) -> VisibleText:
    text = bytes(_to_text()(root))  # type: ignore[call-overload]  # the stubs lack its buffer
    if b"\xa0" in text or b"\f" in text:  # blanks that XPath does not know
        text = text.replace(b"\xc2\xa0", b" ").replace(b"\f", b" ").strip(b" ")
        while len(shorter := text.replace(b"  ", b" ")) < len(text):
            text = shorter
    return VisibleText(text[:MAX_TEXT_BYTES], text.count(b" ") + bool(text), xxh3_128_digest(text))


@cache
def _to_text() -> etree.XSLT:
    """One pass in C that leaves out what is not shown and keeps `<td>a</td><td>b</td>` two words."""
    sheet = f"""
        <stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
          <output method="text" encoding="utf-8"/>
          <template match="/">
            <variable name="text"><apply-templates/></variable><value-of select="normalize-space($text)"/>
          </template>
          <template match="{"|".join(_UNSEEN)}"/>
          <template match="{"|".join(_BLOCKS)}"><text> </text><apply-templates/><text> </text></template>
        </stylesheet>"""
    return etree.XSLT(etree.XML(sheet), regexp=False, access_control=etree.XSLTAccessControl.DENY_ALL)
