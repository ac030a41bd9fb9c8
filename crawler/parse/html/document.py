"""An HTML page to a Document."""

import re
from collections import defaultdict

import orjson
from lxml import etree
from xxhash import xxh3_128_digest

from crawler.model.document import Document, Source
from crawler.parse.charset import as_utf8, html_encoding
from crawler.parse.headers import allows_following, header_links, robots_directives
from crawler.parse.html.forms import read_forms
from crawler.parse.html.links import LINKING_TAGS, Elements, add_html_links
from crawler.parse.html.meta import read_metadata
from crawler.parse.html.shell import is_shell
from crawler.parse.html.signature import signature
from crawler.parse.html.text import collapse, text_of, visible_text
from crawler.parse.html.tree import Element, html_tree
from crawler.parse.links import Links
from crawler.rules.urls import resolve

_TAGS = (*LINKING_TAGS, "title", "base", "h1", "form", "template")
_HIDDEN_ATTRIBUTE = re.compile(rb"hidden(?<=\shidden)(?:[=>]|\s*/?>|\s+[\w-]+=)")
_HIDDEN = etree.XPath(
    "/html/body/descendant::*[@hidden or @style[contains(translate(., ' ', ''), 'display:none')]]"
)


def parse_html(source: Source) -> Document:
    encoding = html_encoding(source)
    utf8 = as_utf8(source.body, encoding)
    root, cut = html_tree(utf8)
    lower_html = utf8.lower()
    del utf8
    elements = _by_tag(root)
    title = _title(elements["title"])
    metadata = read_metadata(elements["meta"], elements["script"], source.agent)
    robots = robots_directives(source.headers, metadata.robots, source.agent)
    base = base_url(source.url, elements["base"], encoding)

    links = Links(base, encoding, follow=allows_following(robots))
    canonical = add_html_links(root, elements, lower_html, links)
    for link in header_links(source.url, source.headers):
        links.put(link if links.follow else link._replace(follow=False))
        if not canonical and "canonical" in (link.rel or "").split():
            canonical = link.url
    forms = read_forms(root, elements["form"], source.url, base, encoding) if elements["form"] else []
    h1 = next(filter(None, map(text_of, elements["h1"][:20])), None)

    if _may_hide(lower_html):
        for hidden in _HIDDEN(root):
            hidden.tag = "template"
    del lower_html
    text = visible_text(root)
    shown = orjson.dumps([title, metadata.description, metadata.meta, links.as_written])
    language = root.get("lang") or root.get("xml:lang") or metadata.language
    return Document(
        title=title,
        description=metadata.description,
        h1=h1,
        language=collapse(language or source.headers.get("content-language")),
        canonical=canonical,
        robots=robots,
        word_count=text.word_count,
        meta=metadata.meta,
        links=links.all(),
        forms=forms,
        text=text.utf8.decode("utf-8", "ignore"),
        content_hash=xxh3_128_digest(text.digest + shown),
        signature=signature(text.utf8),
        is_shell=is_shell(root, elements, text),
        cut=links.cut or cut,
    )


def base_url(url: str, bases: list[Element], encoding: str) -> str:
    """The first <base> with an href counts, even if that is unusable."""
    for base in bases:
        if (href := base.get("href")) is not None:
            return resolve(url, href, encoding) or url
    return url


def _by_tag(root: Element) -> Elements:
    """One pass finds every element of interest. What stands in a <template> is not part of the page."""
    elements: defaultdict[str, list[Element]] = defaultdict(list)
    for element in root.iter(*_TAGS):
        elements[element.tag].append(element)  # type: ignore[index]  # elements only, so a str
    if not elements["template"]:
        return elements
    for template in elements["template"]:
        if template.get("shadowrootmode"):
            template.tag = "div"
    elements.clear()
    etree.strip_elements(root, "template", with_tail=False)
    return _by_tag(root)


def _may_hide(lower_html: bytes) -> bool:
    """Searching the bytes is much cheaper than searching the tree."""
    if b"display:" in lower_html and (b"display:none" in lower_html or b"display: none" in lower_html):
        return True
    return b"hidden" in lower_html and bool(_HIDDEN_ATTRIBUTE.search(lower_html))


def _title(titles: list[Element]) -> str | None:
    for title in titles[:1000]:
        if next(title.iterancestors("svg", "math"), None) is None:
            return collapse(title.text)
    return None
