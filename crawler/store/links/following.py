"""Going on from a page, through links that have just been fetched or that are stored."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from crawler.model.document import Link, LinkKind, SitemapEntry
from crawler.model.work import Reach, Role
from crawler.rules.following import ROBOTS_SITEMAP_DEPTH, reach_of_entry, role_of_link
from crawler.rules.keys import url_hash
from crawler.rules.scope import Seed
from crawler.rules.urls import domain_of, host_of, origin_of
from crawler.store.frontier.robots import read_sitemaps
from crawler.store.frontier.shared_limits import note_domain_links
from crawler.store.links.quotas import Candidate
from crawler.store.links.seeds import load_seeds
from crawler.store.mysql.sql import batched
from crawler.store.transaction import Transaction

_NOT_TRAPS = (LinkKind.FORM, LinkKind.EXTRACTED, LinkKind.DOWNLOAD)  # the user asked for these


@dataclass(slots=True)
class Departure:
    id: int
    url: str
    reaches: Sequence[Reach]
    links: Sequence[Link] = ()
    sitemap: Sequence[SitemapEntry] = ()
    verdicts: Mapping[str, int | None] = field(default_factory=dict)


def stored_departures(tx: Transaction, pages: Mapping[int, tuple[str, Sequence[Reach]]]) -> list[Departure]:
    links, entries = defaultdict(list), defaultdict(list)
    for ids in batched(pages):
        for id, url, kind, anchor, nofollow in tx.rows(
            "SELECT src_id, dst_url, kind, anchor, nofollow FROM document_link WHERE src_id IN :ids", ids=ids
        ):
            links[id].append(Link(url, LinkKind(kind), anchor, None, not nofollow))
        for id, url, is_sitemap in tx.rows(
            "SELECT sitemap_id, url, is_sitemap FROM sitemap_entry WHERE sitemap_id IN :ids", ids=ids
        ):
            entries[id].append(SitemapEntry(url, is_sitemap))
    departures = []
    for id, (url, reaches) in pages.items():
        targets = [link.url for link in links[id]] + [entry.url for entry in entries[id]]
        verdicts = tx.memory.judge_links(url, targets)
        departures.append(Departure(id, url, reaches, links[id], entries[id], verdicts))
    return departures


def candidates_of(tx: Transaction, departures: Sequence[Departure]) -> list[Candidate]:
    """The URLs that the pages' crawls want, less those that this worker knows them to have."""
    ways = [(each, reach) for each in departures for reach in each.reaches if reach.role is not Role.CHECK]
    seeds = seeds_of(tx, [reach for _, reach in ways])
    batch: dict[bytes, int] = {}
    candidates: list[Candidate] = []
    for page, reach in ways:
        seed = seeds.get(reach.seed_id) or Seed([page.url])
        candidates += _from_links(tx, page, reach, seed, batch)
        candidates += _from_entries(tx, page, page.sitemap, reach, seed)
    for page, reach, entries in _robots_sitemaps(tx, ways):
        seed = seeds.get(reach.seed_id) or Seed([page.url])
        candidates += _from_entries(tx, page, entries, reach._replace(depth=ROBOTS_SITEMAP_DEPTH), seed)
    _count_domain_links(tx, ways)
    return candidates


def seeds_of(tx: Transaction, reaches: Collection[Reach]) -> dict[int, Seed]:
    return load_seeds(tx, {reach.seed_id for reach in reaches}, {r.seed_id for r in reaches if r.depth == 0})


def _cache_tag(tx: Transaction, reach: Reach, role: Role) -> bytes:
    is_by_seed = tx.policy.of(reach.crawl).crawl.scope == "prefix"
    return f"{role[0]}{reach.seed_id if is_by_seed else ''} {reach.crawl}".encode()


def _from_links(
    tx: Transaction, page: Departure, source: Reach, seed: Seed, batch: dict[bytes, int]
) -> Iterator[Candidate]:
    """The hottest loop of a crawl: most links lead to a page that the crawl has already."""
    policy, depth = tx.policy.of(source.crawl), source.depth + 1
    has_seen = tx.memory.seen.has if tx.trusts_cache else lambda key, depth: False
    page_tag, hits = _cache_tag(tx, source, Role.PAGE), 0
    if tx.conflicts or tx.memory.blocked_hashes or tx.memory.gapped:
        batch = {}  # every page that needs a blocked URL must be known, to be tried again
    for link in page.links:
        hash, is_named = url_hash(link.url), link.kind in _NOT_TRAPS
        key = hash + page_tag
        if not is_named and (batch.get(key, depth + 1) <= depth or has_seen(key, depth)):
            hits += 1
            continue
        role, priority = role_of_link(link, source, policy, seed), page.verdicts.get(link.url, 0)
        if role is None or priority is None:
            continue
        is_download = link.kind is LinkKind.DOWNLOAD
        if role is not Role.PAGE:
            key = hash + _cache_tag(tx, source, role) + b"\0" * is_download
        if has_seen(key, depth):
            hits += 1
            continue
        batch[key] = depth
        yield Candidate(
            link.url,
            hash,
            Reach(source.crawl, depth, source.seed_id, role),
            page.id,
            key,
            priority,
            download=is_download,
            is_form=link.kind is LinkKind.FORM,
            may_be_trap=not is_named,
        )
    tx.counts["seen_cache_hits"] += hits


def _from_entries(
    tx: Transaction, page: Departure, entries: Sequence[SitemapEntry], sitemap: Reach, seed: Seed
) -> Iterator[Candidate]:
    policy = tx.policy.of(sitemap.crawl)
    for entry in entries:
        reach, priority = reach_of_entry(entry, sitemap, policy, seed), page.verdicts.get(entry.url, 0)
        if reach and priority is not None:  # what a site lists is finite, however it looks
            yield Candidate(entry.url, url_hash(entry.url), reach, page.id, b"", priority, may_be_trap=False)


def _robots_sitemaps(
    tx: Transaction, ways: Sequence[tuple[Departure, Reach]]
) -> Iterator[tuple[Departure, Reach, list[SitemapEntry]]]:
    """The Sitemap lines of robots.txt, for each seed and for the first page of a crawl on each origin."""
    firsts: dict[bytes, tuple[Departure, Reach]] = {}
    for page, reach in ways:
        key = f"sitemaps {origin_of(page.url)} {reach.crawl}".encode()
        if reach.role is Role.PAGE and (reach.depth == 0 or not tx.memory.seen.has(key, 0)):
            firsts.setdefault(key, (page, reach))
            tx.seen[key] = 0
    listed = read_sitemaps(tx, {origin_of(page.url) for page, _ in firsts.values()}) if firsts else {}
    for page, reach in firsts.values():
        yield page, reach, [SitemapEntry(url, is_sitemap=True) for url in listed.get(origin_of(page.url), ())]


def _count_domain_links(tx: Transaction, ways: Sequence[tuple[Departure, Reach]]) -> None:
    pairs = set()
    for page, reach in ways:
        if reach.role is Role.PAGE and tx.policy.of(reach.crawl).crawl.scope == "any":
            source = domain_of(host_of(page.url))
            targets = {domain_of(host_of(link.url)) for link in page.links if link.follow} - {source}
            pairs |= {(target, source) for target in targets}
    keys = {pair: "domains {} {}".format(*pair).encode() for pair in pairs}
    note_domain_links(tx, [pair for pair, key in keys.items() if not tx.memory.seen.has(key, 0)])
    tx.seen |= dict.fromkeys(keys.values(), 0)
