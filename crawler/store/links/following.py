"""Following the links of pages, whether they have just been fetched or are read from the tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from crawler.model.document import Link, LinkKind, SitemapEntry
from crawler.model.work import Membership, Role
from crawler.rules.following import ROBOTS_SITEMAP_DEPTH, kinds_to_follow, membership_of_entry, role_of_link
from crawler.rules.keys import url_hash
from crawler.rules.scope import Seed
from crawler.rules.urls import domain_of, host_of, origin_of
from crawler.store.frontier.robots import read_sitemaps
from crawler.store.frontier.shared_limits import note_domain_links
from crawler.store.inbox import retry_later
from crawler.store.links.candidate import Candidate
from crawler.store.links.discovery import discover
from crawler.store.links.seeds import seeds_of
from crawler.store.mysql.sql import Sql
from crawler.store.transaction import Transaction

_NOT_TRAPS = (LinkKind.FORM, LinkKind.EXTRACTED, LinkKind.DOWNLOAD)  # the user asked for these


@dataclass(slots=True)
class PageLinks:
    """Where one page leads, and the crawls for which its links are followed."""

    id: int
    url: str
    memberships: Sequence[Membership]
    links: Sequence[Link] = ()
    sitemap: Sequence[SitemapEntry] = ()
    link_priorities: Mapping[str, int | None] = field(default_factory=dict)


def follow_links(tx: Transaction, pages: Sequence[PageLinks]) -> None:
    """Queues the new URLs that the pages' crawls want. A page that a lock holds up is noted for later."""
    held_up = discover(tx, _candidates(tx, pages))
    retry_later(tx, {page.id: page.memberships for page in pages if page.id in held_up})


def read_stored_links(
    tx: Transaction, pages: Mapping[int, tuple[str, Sequence[Membership]]]
) -> list[PageLinks]:
    links, entries = defaultdict(list), defaultdict(list)
    select = "SELECT src_id, dst_url, kind, anchor, rel, nofollow FROM document_link WHERE src_id IN :keys"
    for id, url, kind, anchor, rel, nofollow in tx.rows_for(pages, select):
        links[id].append(Link(url, LinkKind(kind), anchor, rel, not nofollow))
    select = "SELECT sitemap_id, url, is_sitemap FROM sitemap_entry WHERE sitemap_id IN :keys"
    for id, url, is_sitemap in tx.rows_for(pages, select):
        entries[id].append(SitemapEntry(url, is_sitemap))
    stored = []
    for id, (url, memberships) in pages.items():
        targets = [link.url for link in links[id]] + [entry.url for entry in entries[id]]
        link_priorities = tx.cache.prioritize_links(url, targets)
        stored.append(PageLinks(id, url, memberships, links[id], entries[id], link_priorities))
    return stored


def read_links_to(sql: Sql, urls: Collection[str]) -> dict[str, list[Link]]:
    """A few for each."""
    select = "(SELECT :url, kind, anchor FROM document_link WHERE dst_hash = :hash LIMIT 5)"
    links = defaultdict(list)
    for url, kind, anchor in sql.union([(select, {"url": url, "hash": url_hash(url)}) for url in urls]):
        links[url].append(Link(url, LinkKind(kind), anchor))
    return links


def _candidates(tx: Transaction, pages: Sequence[PageLinks]) -> list[Candidate]:
    """The URLs that the pages' crawls want, less those that this worker knows them to have."""
    sources = [(page, each) for page in pages for each in page.memberships if each.role is not Role.CHECK]
    seeds = seeds_of(tx, [membership for _, membership in sources])
    batch: dict[bytes, int] = {}
    candidates: list[Candidate] = []
    for page, membership in sources:
        seed = seeds.get(membership.seed_id) or Seed([page.url])
        candidates += _from_links(tx, page, membership, seed, batch)
        candidates += _from_entries(tx, page, page.sitemap, membership, seed)
    for page, membership, entries in _robots_sitemaps(tx, sources):
        seed = seeds.get(membership.seed_id) or Seed([page.url])
        candidates += _from_entries(tx, page, entries, membership._replace(depth=ROBOTS_SITEMAP_DEPTH), seed)
    _count_domain_links(tx, sources)
    return candidates


def _cache_tag(tx: Transaction, membership: Membership, role: Role) -> bytes:
    is_by_seed = tx.policy.crawl_of(membership).scope == "prefix"
    return f"{role[0]}{membership.seed_id if is_by_seed else ''} {membership.crawl}".encode()


def _from_links(
    tx: Transaction, page: PageLinks, source: Membership, seed: Seed, batch: dict[bytes, int]
) -> Iterator[Candidate]:
    """The hottest loop of a crawl: most links lead to a page that the crawl has already."""
    policy, depth = tx.policy.for_crawl(source.crawl), source.depth + 1
    has_seen = tx.cache.seen.has if tx.trusts_cache else lambda key, depth: False
    page_tag, hits = _cache_tag(tx, source, Role.PAGE), 0
    if tx.conflicts or tx.cache.blocked_hashes or tx.cache.gapped:
        batch = {}  # every page that needs a blocked URL must be known, to be tried again
    kinds = kinds_to_follow(source, policy)
    for link in [link for link in page.links if link.kind in kinds]:
        hash, is_named = url_hash(link.url), link.kind in _NOT_TRAPS
        key = hash + page_tag
        if not is_named and (batch.get(key, depth + 1) <= depth or has_seen(key, depth)):
            hits += 1
            continue
        role, priority = role_of_link(link, source, policy, seed), page.link_priorities.get(link.url, 0)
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
            Membership(source.crawl, depth, source.seed_id, role),
            page.id,
            key,
            priority,
            download=is_download,
            is_form=link.kind is LinkKind.FORM,
            may_be_trap=not (
                is_named or (policy.crawl.audit and role is not Role.PAGE)
            ),  # checks lead nowhere
        )
    tx.counts["seen_cache_hits"] += hits


def _from_entries(
    tx: Transaction, page: PageLinks, entries: Sequence[SitemapEntry], sitemap: Membership, seed: Seed
) -> Iterator[Candidate]:
    policy = tx.policy.for_crawl(sitemap.crawl)
    for entry in entries:
        url, priority = entry.url, page.link_priorities.get(entry.url, 0)
        if priority is not None and (membership := membership_of_entry(entry, sitemap, policy, seed)):
            # What a site lists is finite, however it looks.
            yield Candidate(url, url_hash(url), membership, page.id, b"", priority, may_be_trap=False)


def _robots_sitemaps(
    tx: Transaction, sources: Sequence[tuple[PageLinks, Membership]]
) -> Iterator[tuple[PageLinks, Membership, list[SitemapEntry]]]:
    """The Sitemap lines of robots.txt, for each seed and for the first page of a crawl on each origin."""
    firsts: dict[bytes, tuple[PageLinks, Membership]] = {}
    for page, membership in sources:
        key = f"sitemaps {origin_of(page.url)} {membership.crawl}".encode()
        if membership.role is Role.PAGE and (membership.depth == 0 or not tx.cache.seen.has(key, 0)):
            firsts.setdefault(key, (page, membership))
            tx.seen[key] = 0
    listed = read_sitemaps(tx, {origin_of(page.url) for page, _ in firsts.values()})
    for page, membership in firsts.values():
        urls = listed.get(origin_of(page.url), ())
        yield page, membership, [SitemapEntry(url, is_sitemap=True) for url in urls]


def _count_domain_links(tx: Transaction, sources: Sequence[tuple[PageLinks, Membership]]) -> None:
    pairs = set()
    for page, membership in sources:
        if membership.role is Role.PAGE and tx.policy.crawl_of(membership).scope == "any":
            source = domain_of(host_of(page.url))
            targets = {domain_of(host_of(link.url)) for link in page.links if link.follow} - {source}
            pairs |= {(target, source) for target in targets}
    keys = {pair: "domains {} {}".format(*pair).encode() for pair in pairs}
    note_domain_links(tx, [pair for pair, key in keys.items() if not tx.cache.seen.has(key, 0)])
    tx.seen |= dict.fromkeys(keys.values(), 0)
