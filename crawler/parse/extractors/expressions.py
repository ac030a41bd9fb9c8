"""Users' CSS, XPath, JSONPath and regular expressions, applied to one body."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import orjson
from lxml import etree

from crawler.model.document import Source
from crawler.parse.charset import as_utf8, text_encoding
from crawler.parse.extractors.tree import Element, lxml_tree, text_of
from crawler.parse.formats.xml import root_of
from crawler.parse.html.document import base_url
from crawler.parse.html.meta import json_ld
from crawler.parse.html.tree import html_encoding
from crawler.parse.media import is_html, is_xml
from crawler.rules.urls import MAX_URL_CHARS, resolve, without_session

MAX_VALUES = 1000
MAX_URLS = 50_000  # for `follow` and `download`
MAX_VALUE_CHARS = 65_535
MAX_TOTAL_CHARS = 4_000_000

_EXSLT = {"re": "http://exslt.org/regular-expressions"}


class Page:
    """The forms of one body that expressions work on, each made when it is first needed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_html = is_html(source.media_type)
        self.encoding = html_encoding(source) if self.is_html else text_encoding(source)
        self.utf8 = as_utf8(source.body, self.encoding)

    @cached_property
    def text(self) -> str:
        return self.utf8.decode()

    @cached_property
    def root(self) -> Element | None:
        if self.is_html:
            return lxml_tree(self.utf8)[0]
        return _xml_tree(self.utf8) if is_xml(self.source.media_type) else None

    @cached_property
    def json_values(self) -> list[Any]:
        try:
            return [orjson.loads(self.utf8)]
        except orjson.JSONDecodeError:
            scripts = () if self.root is None else self.root.iter("script")
            return json_ld(((each.get("type"), each.text or "") for each in scripts), len(self.utf8))

    @cached_property
    def base(self) -> str:
        bases = self.root.iter("base") if self.is_html and self.root is not None else ()
        return base_url(self.source.url, (base.get("href") for base in bases), self.encoding)


Expression = Callable[[Page], Iterable[Any]]


@lru_cache(maxsize=256)
def compile_expression(kind: str, expression: str) -> Expression:
    """Raises whatever the library of that kind raises."""
    if not expression.strip():
        raise ValueError("it is empty")
    if kind == "regex":
        pattern = re.compile(expression)
        return lambda page: (match[1 if pattern.groups else 0] for match in pattern.finditer(page.text))
    if kind == "jsonpath":
        import jsonpath

        path = jsonpath.compile(expression)
        # The library would take a string for more JSON to parse.
        return lambda page: (
            match.obj
            for data in page.json_values
            if not isinstance(data, str)
            for match in path.finditer(data)
        )
    if kind == "css":
        from crawler.parse.extractors.selectors import css_to_xpath

        in_html, in_xml = (_xpath(css_to_xpath(expression, html=html)) for html in (True, False))
        return lambda page: in_html(page) if page.is_html else in_xml(page)
    if kind == "xpath":
        return _xpath(expression)
    raise ValueError("the kind must be css, xpath, jsonpath or regex")


def values_of(expression: Expression, page: Page, *, as_urls: bool) -> tuple[str, ...]:
    found = (item for item in expression(page) if item is not None)
    values = _urls(found, page) if as_urls else islice(map(_as_text, found), MAX_VALUES)
    kept, room = [], MAX_TOTAL_CHARS
    for value in values:
        kept.append(value[:MAX_VALUE_CHARS])
        room -= len(kept[-1])
        if room <= 0:
            break
    return tuple(dict.fromkeys(kept) if as_urls else kept)


def _xpath(expression: str) -> Expression:
    compiled = etree.XPath(expression, namespaces=_EXSLT, smart_strings=False)

    def select(page: Page) -> Iterable[Any]:
        result = [] if page.root is None else compiled(page.root)
        if not isinstance(result, list):
            return [] if result == "" else [result]  # string() of nothing is no value
        return (
            item.strip() if isinstance(item, str) else item
            for item in result
            if not (isinstance(item, str) and item.isspace())
        )

    return select


def _as_text(item: Any) -> str:
    if isinstance(item, str):
        return item
    if isinstance(item, etree._Element):
        return text_of(item, MAX_VALUE_CHARS) or ""
    if isinstance(item, float) and item.is_integer() and abs(item) < 1e15:
        return str(int(item))
    return orjson.dumps(item).decode()


def _urls(found: Iterable[Any], page: Page) -> Iterable[str]:
    flat = (inner for item in found for inner in (item if isinstance(item, list) else [item]))
    for item in islice(flat, MAX_URLS):
        if isinstance(item, etree._Element):
            item = next(filter(None, map(item.get, ("href", "src", "data", "url"))), None) or text_of(
                item, MAX_URL_CHARS + 1
            )
        if not isinstance(item, str) or item.strip()[:1] in ("", "#"):
            continue
        if url := resolve(page.base, item, page.encoding if page.is_html else "utf-8"):
            yield without_session(url)


def _xml_tree(utf8: bytes) -> Element | None:
    """Without its DTD, and without namespaces, for which a row has no way to declare prefixes."""
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, remove_comments=True)
    try:
        root: Element | None = etree.fromstring(utf8[root_of(utf8)[1] :], parser)
    except etree.XMLSyntaxError:
        return None
    for element in () if root is None else root.iter(etree.Element):
        element.tag = re.split("[}:]", str(element.tag))[-1] or "_"
    return root
