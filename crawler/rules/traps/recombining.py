"""Paths that are put together from a few pieces in ever new ways.

One such URL looks like any other, so each rule names the URLs that must be known for the suspicion to hold.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.rules.traps.facets import COMBINATIONS
from crawler.rules.traps.shape import Shape, Suspicion

_FEWEST_WORDS, _MOST_WORDS = 3, 12
_COPY = Suspicion(
    "relative_links", "/**/{copy}", 100, "Relative links lead to ever deeper copies of the site"
)
_DOUBLED = re.compile(r"((?:/[^/]+){1,4})\1(?=/)")
_WORD = re.compile(r"[/,+][^/,+]+")
_FIRST_PAGES = re.compile(r"/page[/=-]?[1-5](?=/?$)")
_LATER_PAGE_OR_ID = re.compile(r"=(?:[6-9]|\d\d+)(?:&|$)")
_NO_FILTER = re.compile(r".\d+|.*\.[a-z]{2,5}")  # a page number, an id or a file
# These combine with every page of a real site.
_EDITION = re.compile(
    r"/(?:[a-z]{2}[_-][a-zA-Z]{2,4}|ar|cs|da|de|el|en|es|fi|fr|he|hi|hu|id|it|ja|ko|nl|no|pl|pt|ro|ru|sv|th|tr|uk"
    r"|us|vi|zh|v\d[\w.]*|\d+\.[\dx.]+|latest|stable|dev)"
)


class Conjecture(NamedTuple):
    """`suspicion` holds if `first` and all of `others` are known. `first` alone rules most URLs out."""

    first: str
    others: Sequence[str]
    suspicion: Suspicion


def unnamed_filters(origin: str, target: str) -> Iterator[Conjecture]:
    """`/shop/red/large/cotton` is no branch of a tree if `/shop/large` and `/shop/cotton` exist too."""
    path, _, query = target.partition("?")
    words = _WORD.findall(_FIRST_PAGES.sub("", path))
    if len(words) < _FEWEST_WORDS or _NO_FILTER.fullmatch(words[-1]) or _LATER_PAGE_OR_ID.search(query):
        return
    end = "/" if path.endswith("/") else ""
    for start in range(len(words) - _FEWEST_WORDS, max(len(words) - _MOST_WORDS, 0) - 1, -1):
        base, filters = "".join(words[:start]), words[start:]
        if filters[0][0] == "/" and sum(not _EDITION.fullmatch(word) for word in filters) >= _FEWEST_WORDS:
            *alone, last = (f"{origin}{base}/{word[1:]}{end}" for word in filters)
            pair = f"{origin}{base}/{filters[-2][1:]}{filters[-1]}{end}"
            reason = "The same words come in ever new combinations in the path"
            suspicion = Suspicion("facets", Shape(base, []).pattern("/{words}"), COMBINATIONS, reason)
            yield Conjecture(last, [*alone, pair], suspicion)


def doubled_directory(target: str) -> tuple[str, str] | None:
    """`/x/docs/docs/a.html` gives `/x/docs/` and `/x/`.

    A page that answers every path has the relative link that led to it, and so links to such a URL.
    """
    path = target.partition("?")[0][:1000]
    found = [*_DOUBLED.finditer(path)]
    return (path[: found[-1].end(1) + 1], path[: found[-1].start() + 1]) if found else None


def copy_of(origin: str, target: str, directory: str, parent: str) -> Iterator[Conjecture]:
    """For a link beside one with a doubled directory: whether it is known one level up."""
    if target.startswith(directory):
        yield Conjecture(origin + parent + target.removeprefix(directory), (), _COPY)
