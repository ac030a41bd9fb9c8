"""HTML to a browser's tree, of bounded size. Other files take the parser's names from here."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from turbohtml import (
    Document,
    Element,
    Markdown,
    NodeFilter,
    NodeIterator,
    SelectorSyntaxError,
    Text,
    XPath,
    parse,
    parse_fragment,
)

from crawler.model.document import Source
from crawler.model.errors import ErrorCode
from crawler.parse.charset import apparent_html_encoding, stated_encoding

__all__ = ["Element", "Markdown", "SelectorSyntaxError", "Text", "XPath", "html_tree"]

MAX_BYTES = 24 * 1024 * 1024
MAX_TAGS = 500_000  # the tree takes about 200 bytes for each, with its text
MAX_DEPTH = 2048

_KEPT_DEPTH = 512  # as in Chromium, what lies deeper is put side by side at this depth
_DEEPEST = XPath("/*" * _KEPT_DEPTH)
_AFFORDABLE = re.compile(rb"(?:[^<]*+<){%d}" % (MAX_TAGS + 1))
# Only XML lets these close themselves. In HTML, each would swallow the rest of the page.
_SELF_CLOSED = re.compile(rb"<(script|style|title|textarea|iframe|noscript|template|select|a)\b([^<>]*)/>")


class Tree(NamedTuple):
    root: Element  # <html>
    encoding: str
    cut: ErrorCode | None  # why the tree is not the page as it was sent


def html_tree(source: Source) -> Tree:
    body = source.body[:MAX_BYTES]
    if len(body) > 2 * MAX_TAGS and body.count(b"<") > MAX_TAGS and (start := _AFFORDABLE.match(body)):
        body = body[: start.end() - 1]
    cut = ErrorCode.TOO_LARGE if len(body) < len(source.body) else None
    if source.media_type == "application/xhtml+xml":
        body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
    page = _parse(body, stated_encoding(source))
    if page.encoding_confidence == "tentative":
        apparent = apparent_html_encoding(source, (page.encoding or "").lower())
        page = _parse(body, apparent) if apparent else page
    assert page.root is not None
    _open_wrappers(page.root)
    is_too_deep = len(_DEEPEST(page)) > MAX_DEPTH - _KEPT_DEPTH  # type: ignore[arg-type]  # a node set
    return Tree(page.root, (page.encoding or "utf-8").lower(), ErrorCode.TOO_DEEP if is_too_deep else cut)


def html_encoding(source: Source) -> str:
    return stated_encoding(source) or html_tree(source).encoding


def texts_in(element: Element) -> Iterator[Text]:
    return cast(Iterator[Text], NodeIterator(element, NodeFilter.SHOW_TEXT))


def _parse(body: bytes, encoding: str | None) -> Document:
    return parse(
        body,
        encoding=encoding,
        detect_encoding=True,
        scripting=True,
        positions=False,
        allow_declarative_shadow_roots=False,
    )


def _open_wrappers(root: Element) -> None:
    """A <noscript> has links, but is parsed as text. A <template> is shown only as a shadow tree."""
    for element in [*root.iter_elements(("noscript", "template"))]:
        if element.tag == "noscript" and "<" in (markup := element.text):
            element.clear()
            element.extend([*parse_fragment(markup, positions=False)])
        elif element.tag == "template" and element.attr("shadowrootmode") and len(element):
            element.replace_with(Element("div", children=[*element[0]]))
        elif element.tag == "template":
            element.extract()
