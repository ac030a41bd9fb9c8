"""From a page's tree to its Content."""

from copy import deepcopy
from itertools import islice
from typing import Any

from xxhash import xxh3_128_digest

from crawler.model.document import Content, Source
from crawler.parse.content.byline import read_author, read_published_at
from crawler.parse.content.choosing import main_content
from crawler.parse.content.markdown import as_markdown
from crawler.parse.html.linked_data import LinkedData
from crawler.parse.html.tree import Element, SelectorSyntaxError

MAX_CHARS = 2_000_000

_MOST_TEXTS, _MOST_COMPARED_CHARS = 50_000, 1_000_000  # for near duplicates

# What is merely hidden stays, and so does a <noscript>: tabs, folded answers and whole forums are in those.
NEVER_CONTENT = (
    "head, script, style, template, svg, iframe, noembed, noframes, datalist, select, textarea, video, audio,"
    " annotation, pre button"
)


def read_content(
    source: Source, root: Element, about: str, meta: dict[str, Any], base: str, encoding: str
) -> tuple[Content, bytes]:
    """With the content's plain words. `about` is the title and description. The tree loses its scripts."""
    data = LinkedData(meta.get("json_ld", ()))
    page = deepcopy(root.remove("script, style")).remove(NEVER_CONTENT)
    chosen = _selected(page, source.content_selector) if source.content_selector else None
    note = f"{chosen} The content was chosen without it." if isinstance(chosen, str) else None
    element = chosen if isinstance(chosen, Element) else main_content(page, about)
    words = " ".join(islice(element.strings, _MOST_TEXTS))[:_MOST_COMPARED_CHARS]
    markdown = as_markdown(element, base, encoding)
    content = content_of(markdown, note)._replace(
        author=read_author(root, meta, data), published_at=read_published_at(root, meta, data)
    )
    return content, b" ".join(words.encode("utf-8", "replace").split())


def content_of(markdown: str, note: str | None = None) -> Content:
    if len(markdown) > MAX_CHARS:
        markdown, note = markdown[:MAX_CHARS], f"Only the first {MAX_CHARS:,} characters are kept."
    return Content(markdown, xxh3_128_digest(markdown.encode("utf-8", "replace")), note=note)


def selector_problem(selector: str) -> str | None:
    try:
        Element("p").select(selector)
    except SelectorSyntaxError as error:
        return f"content_selector is not a CSS selector: {str(error).rstrip('.')}."
    return None


def _selected(page: Element, selector: str) -> Element | str:
    """All that matches, in the page's order; or why there is nothing."""
    if problem := selector_problem(selector):
        return problem
    if not (matches := page.select(selector)):
        return "content_selector matches nothing on this page."
    holder, taken = Element("div"), set[Element]()
    for match in [each.closest("pre") or each for each in matches]:  # code is only code within its block
        if match not in taken:
            taken.update(match.iter_elements(include_self=True))
            holder.append(Element("ul" if match.tag == "li" else "div", children=[match.extract()]))
    return holder
