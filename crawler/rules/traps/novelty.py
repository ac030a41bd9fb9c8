"""Whether a page of a suspected trap brings something that the others have not: a link, words or numbers.

What only repeats the page's own URL does not count, nor do the few numbers of a clock or a counter.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from urllib.parse import unquote
from zlib import crc32

from crawler.model.document import Document, Link, LinkKind, Traits
from crawler.model.work import Outcome
from crawler.rules.traps import Suspicion, suspect
from crawler.rules.traps.shape import IDENTIFIER
from crawler.rules.urls import host_of, path_of

SERIES = ("calendar", "paging")  # kinds whose pages follow one another

_MOST_CHARS = 200_000
_MOST_LINKS = 2000
_MOST_KEPT, _FIRST_KEPT = 16_000, 4000  # hashes of one family; the first are the site's template
_NEW_WORDS, _NEW_NUMBERS = 2, 3
_MOST_PER_PAGE = 200  # entries of a list
_SHOWN = (LinkKind.IMAGE, LinkKind.MEDIA, LinkKind.FRAME, LinkKind.IFRAME)
_CONTENT = (*_SHOWN, LinkKind.A, LinkKind.AREA, LinkKind.REFRESH, LinkKind.FEED, LinkKind.JSON)
_TOKEN = re.compile(r"""[^\s"{}\[\]<>,，。、]+""")
_PIECE = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"\d\D+\d+\D+\d|\d{8}|(?<![\d.])[12]\d{3}[-/]|[-/][12]\d{3}(?!\d)")
_PICTURE_FILE = re.compile(r"\.(?:png|gif|jpe?g|webp|avif|svg)$", re.I)
_LONG_NUMBER = re.compile(r"[\d.]{7,}")
_ANY_NUMBER = re.compile(r"(?=\D*\d)[\w-]+|[\d.]+")


def traits_of(url: str, page: Document, body: bytes, today: date) -> Traits:
    family = suspect(url, today)
    kind, series = family and family.kind, _series(family)
    links = [link for link in page.links[:_MOST_LINKS] if link.kind in _CONTENT and link.url != url]
    targets = [(link, suspect(link.url, today)) for link in links]
    siblings = [link.url for link, found in targets if series & _series(found)]
    own = {*_pieces(url)}
    near = own.union(*map(_pieces, siblings))
    marks = {_mark(_place(link, url), found, own, near) for link, found in targets}
    # Page 7 of a book shows 7.jpg, so here the page's own URL is no echo. A session's token still is.
    pictures = {
        _place(link, url)
        for link, found in targets
        if link.kind in _SHOWN and not (_quotes(link.url, url) or (found and found.kind == kind == "session"))
    }
    if kind in (*SERIES, "session"):
        marks |= pictures
    text = body[:_MOST_CHARS].decode(errors="ignore") if page.text is None else page.text[:_MOST_CHARS]
    text, echoes = f"{page.title or ''} {text}".lower(), own.union(*(_pieces(link.url) for link in links))
    page_numbers = [each.number for each in family.alternatives if each.number] if family else []
    words, numbers = set(), defaultdict(set)
    for token in {*_TOKEN.findall(" ".join({*text.split()}))}:  # the pattern is slow, so it gets no repeats
        if echoes.issuperset(pieces := _PIECE.findall(token)):
            continue
        if (shape := _DIGITS.sub("0", token)) == token and "0" not in token:
            words.add(" ".join(pieces))
        elif not (_is_position(pieces[0], page_numbers) or (kind == "calendar" and _DATE.search(token))):
            numbers[shape].add(token)
    groups = [(1, marks), (_NEW_WORDS, words), *((_NEW_NUMBERS, each) for each in numbers.values())]
    leaf = _hash(f"{text} {sorted(pictures)}") if page.text or links else crc32(body)
    return Traits(
        [(needed, {*map(_hash, group)}) for needed, group in groups if len(group) >= needed],
        leaf if family and not siblings else None,
    )


def traits_of_unread(outcome: Outcome, today: date) -> Traits | None:
    """A redirect is told from others by its target, and a file by its content.

    A file that was not even read may be any file. It leads nowhere, so it cannot keep a trap going.
    """
    url, target = outcome.claim.url, outcome.redirect_to
    if target:
        if _quotes(target, url):  # as a login page does
            return None
        found = suspect(target, today)
        return Traits([], _hash(found.series if found and found.kind == "session" else target))
    if outcome.document and 200 <= (outcome.http_status or 0) < 300:
        return Traits([], _hash(outcome.file.sha256 if outcome.file else url))
    return None


def compare(traits: Traits, stored: bytes | None) -> tuple[bool, bool, bytes]:
    """Whether the page brings something new, whether it is a dead end unlike any other, and what to store.

    The first of a family has nothing to differ from.
    """
    kept = array("I", stored or b"")
    known = {*kept}
    is_new = any(len(group - known) >= needed for needed, group in traits.groups)
    is_own_end = traits.leaf is not None and traits.leaf not in known
    kept.extend(sorted({traits.leaf or 0}.union(*(group for _, group in traits.groups)) - known))
    del kept[_FIRST_KEPT : max(_FIRST_KEPT, len(kept) - _MOST_KEPT + _FIRST_KEPT)]
    return is_new and stored is not None, is_own_end and stored is not None, kept.tobytes()


def _series(found: Suspicion | None) -> set[str]:
    return {each.series for each in found.alternatives} if found else set()


def _mark(url: str, found: Suspicion | None, own: set[str], near: set[str]) -> str:
    """A link without what varies by itself. A number may be an entry's, unless the page bar has it too."""
    if found and found.kind == "paging":
        return " ".join(piece for piece in _pieces(url) if piece not in near)
    return " ".join(piece for piece in _pieces(found.series if found else url) if piece not in own)


def _place(link: Link, page_url: str) -> str:
    """The URL of a picture or an advertisement, without the numbers that get it past caches."""
    address, _, query = link.url.partition("?")
    is_shown = link.kind in _SHOWN
    if not query:
        return address
    if _PICTURE_FILE.search(address) or not (is_shown or host_of(address) == host_of(page_url)):
        noise = _ANY_NUMBER
    elif is_shown or "nofollow" in (link.rel or ""):
        noise = _LONG_NUMBER
    else:
        return link.url
    kept = []
    for pair in query.split("&"):
        name, _, value = pair.rpartition("=")
        if IDENTIFIER.fullmatch(name.lower()) or not noise.fullmatch(value) or f"={value}" in page_url:
            kept.append(pair)
    return f"{address}?{'&'.join(kept)}"


def _quotes(target: str, url: str) -> bool:
    """Whether the query of `target` holds `url`, as that of a counter's pixel does."""
    return unquote(path_of(url)) in unquote(unquote(target.partition("?")[2]))


def _is_position(number: str, page_numbers: list[int]) -> bool:
    """Whether it follows from the number of the page, as in "41 to 50" on page 5."""
    if not number.isdecimal() or len(number) > 12:
        return False
    counts = (count for page in page_numbers for count in (page - 1, page, page + 1) if count > 1)
    return any(int(number) % count <= 1 and int(number) // count <= _MOST_PER_PAGE for count in counts)


@lru_cache(maxsize=256)  # a link is asked for three times
def _pieces(url: str) -> Sequence[str]:
    return _PIECE.findall(unquote(unquote(url)).lower())


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))
