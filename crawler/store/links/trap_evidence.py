"""Suspicions that a URL alone cannot settle: they depend on the page that links to it, or on known URLs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from crawler.rules.keys import url_hash
from crawler.rules.traps import archive_day, suspect
from crawler.rules.traps.recombining import Conjecture, copy_of, doubled_directory, unnamed_filters
from crawler.rules.traps.sessions import token_or_id
from crawler.rules.urls import host_of, path_of
from crawler.store.links.candidate import Candidate
from crawler.store.transaction import Transaction

_SAME_LENGTH = 3  # words by which two empty days may differ


def weigh_suspicions(tx: Transaction, candidates: Sequence[Candidate]) -> None:
    """Raises, changes and drops suspicions of new URLs."""
    _find_recombinations(tx, [each for each in candidates if not each.suspicion])
    doubtful = [each for each in candidates if each.suspicion and each.suspicion.needs_source]
    sources = _read_sources(tx, {each.source_id for each in doubtful})
    for each in doubtful:
        found, source, each.suspicion = each.suspicion, sources.get(each.source_id), None
        if not (found and source):
            continue
        if found.kind == "session":
            content = source.title, source.h1, source.word_count
            each.suspicion = token_or_id(found, suspect(source.url, tx.now.date()), *content)
        elif found == archive_day(source.url):
            each.suspicion = found


def archives_with_content(tx: Transaction, pages: Mapping[int, str]) -> set[tuple[str, str]]:
    """(host, pattern) of each archive in which one of these pages is a day that is not empty."""
    days = {id: found for id, url in pages.items() if (found := archive_day(url))}
    archives = set()
    for id, day in _read_sources(tx, days).items():
        archive = host_of(day.url), days[id].pattern
        if archive not in archives and _has_something_of_its_own(tx, day):
            archives.add(archive)
    return archives


def _find_recombinations(tx: Transaction, candidates: Sequence[Candidate]) -> None:
    deep = [each for each in candidates if each.url.count("/") > 3]
    doubled = defaultdict(set)
    for each in deep:
        if found := doubled_directory(path_of(each.url)):
            doubled[each.source_id].add(found)
    conjectures: list[tuple[Candidate, Conjecture]] = []
    for each in deep:
        target = path_of(each.url)
        origin = each.url.removesuffix(target)
        conjectures += [(each, conjecture) for conjecture in unnamed_filters(origin, target)]
        for directory, parent in sorted(doubled.get(each.source_id, ()))[:5]:
            conjectures += [(each, conjecture) for conjecture in copy_of(origin, target, directory, parent)]
    known = known_urls(tx, {conjecture.first for _, conjecture in conjectures})
    conjectures = [(each, conjecture) for each, conjecture in conjectures if conjecture.first in known]
    known = known_urls(tx, {url for _, conjecture in conjectures for url in conjecture.others})
    for each, conjecture in conjectures:
        if known.issuperset(conjecture.others):
            each.suspicion = conjecture.suspicion


def known_urls(tx: Transaction, urls: Collection[str]) -> set[str]:
    by_hash = {url_hash(url): url for url in urls}
    select = "SELECT url_hash FROM url FORCE INDEX (url_is_unique) WHERE url_hash IN :keys"
    return {by_hash[hash] for hash in tx.set_for(by_hash, select)}


def _read_sources(tx: Transaction, ids: Collection[int]) -> dict[int, Any]:
    select = "SELECT id, url, title, h1, word_count FROM url JOIN document USING (id) WHERE id IN :keys"
    return {row.id: row for row in tx.rows_for(ids, select)}


def _has_something_of_its_own(tx: Transaction, day: Any) -> bool:
    """A link or picture that no earlier page has, or another amount of text than the page before."""
    own_links = tx.column(
        """SELECT dst_url FROM document_link l WHERE src_id = :id AND NOT EXISTS (
             SELECT 1 FROM document_link o WHERE o.dst_hash = l.dst_hash AND o.src_id < :id) LIMIT 100""",
        id=day.id,
    )
    today = tx.now.date()
    if any(not archive_day(url, any_grain=True) and not suspect(url, today) for url in own_links):
        return True
    before = tx.column(
        """SELECT d.word_count FROM document_link l JOIN document d ON d.id = l.src_id
           WHERE l.dst_hash = :hash AND l.src_id < :id ORDER BY l.src_id DESC LIMIT 1""",
        hash=url_hash(day.url),
        id=day.id,
    )
    return any(abs((words or 0) - (day.word_count or 0)) > _SAME_LENGTH for words in before)
