"""Who wrote a page and when, as far as its markup says so."""

import re
from datetime import datetime
from typing import Any

from crawler.parse.dates import w3c_time
from crawler.parse.html.linked_data import LinkedData
from crawler.parse.html.text import collapse, text_of
from crawler.parse.html.tree import Element
from crawler.rules.retry import http_date

_AUTHOR_KEYS = ("author", "article:author", "citation_author", "dc.creator", "dcterms.creator")
_DATE_KEYS = (
    "article:published_time",
    "citation_publication_date",
    "citation_date",
    "dcterms.issued",
    "dc.date",
)
_AUTHORS = "[itemprop~=author] [itemprop~=name], a[rel~=author], .author-name, .byline .author, .author.vcard"
_DATES = "[itemprop~=datePublished], time[pubdate], time.published, time.entry-date, article header time"
_OF_OTHERS = (
    "aside, nav, :is([class*=comment], [id*=comment], [class*=related]):not(body, html, article.post)"
)
_LONGEST_NAME = 100


def read_author(root: Element, meta: dict[str, Any], data: LinkedData) -> str | None:
    stated = [", ".join(dict.fromkeys(data.texts("author"))), *(meta.get(key) for key in _AUTHOR_KEYS)]
    if name := next((each for each in stated if each and "://" not in each), None):  # a profile is no name
        return name
    marked = _marked(root, _AUTHORS)
    name = None if marked is None else collapse(marked.attr("content")) or text_of(marked)
    return name if name and len(name) <= _LONGEST_NAME else None


def read_published_at(root: Element, meta: dict[str, Any], data: LinkedData) -> datetime | None:
    stated = [*data.texts("datePublished", "uploadDate"), *(meta[key] for key in _DATE_KEYS if key in meta)]
    if moment := next(filter(None, map(_time, stated)), None):
        return moment
    marked = _marked(root, _DATES)
    return None if marked is None else _time(marked.attr("datetime") or marked.attr("content") or "")


def _marked(root: Element, selector: str) -> Element | None:
    return next((each for each in root.select(selector)[:20] if not each.closest(_OF_OTHERS)), None)


def _time(text: str) -> datetime | None:
    """Not 03/04/2024, which is one day or another."""
    moment = http_date(text := text.strip()[:50])
    text = re.sub(
        r"^(\d{4})[/-](\d\d?)[/-](\d\d?)", lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text
    )
    return w3c_time(moment.isoformat() if moment else text.removesuffix(" UTC"))
