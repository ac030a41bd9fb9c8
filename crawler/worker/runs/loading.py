"""A crawl's stored URLs and links, as arrays and a graph."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from crawler.model.document import Link, LinkKind, SitemapEntry
from crawler.model.run import Answer, Run
from crawler.model.work import Membership, Role
from crawler.rules.following import kinds_to_pages
from crawler.rules.keys import url_hash
from crawler.rules.policy import CrawlPolicy
from crawler.rules.runs import edges
from crawler.rules.runs.edges import Edge
from crawler.rules.runs.graph import Array, Graph
from crawler.rules.runs.site import EARLIER, MEMBER, ROLES, StoredCrawl
from crawler.rules.scope import Seed
from crawler.store.links.seeds import read_seeds
from crawler.store.mysql.sql import Sql, batched
from crawler.store.runs import reading
from crawler.store.runs.upkeep import member_ids
from crawler.store.transaction import LinkPrioritizer

_MEMBERS_AT_ONCE = 2000
_SOURCES_AT_ONCE = 500
_MOST_REMEMBERED = 2_000_000  # verdicts, at about 90 bytes
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_WITH_LINKS = (Answer.PAGE, Answer.SITEMAP, Answer.FAILED, Answer.CANCELLED, Answer.ALIAS)


class CrawlLoader:
    def __init__(
        self, sql: Sql, run: Run, last_run: int | None, policy: CrawlPolicy, prioritize: LinkPrioritizer
    ) -> None:
        self._sql, self._policy, self._prioritize = sql, policy, prioritize
        members, earlier, after = [np.zeros(0, MEMBER)], [np.zeros(0, EARLIER)], 0
        unknown = np.zeros(1, EARLIER).item()
        while ids := member_ids(sql, run.crawl, after, _MEMBERS_AT_ONCE):
            rows, known = (
                reading.read_members(sql, policy, run.started_at, ids),
                reading.read_earlier(sql, last_run, ids),
            )
            members.append(np.array([*map(tuple, rows)], MEMBER))
            earlier.append(np.array([known.get(row[0], unknown) for row in rows], EARLIER))
            after = ids[-1]
        self._members, self._earlier = np.concatenate(members), np.concatenate(earlier)
        self._elsewhere = len(self._members)  # the node of any URL that the crawl lacks
        self._ids = np.ascontiguousarray(self._members["id"])
        self._by_key = np.argsort(self._members["key"])
        self._keys = self._members["key"][self._by_key]
        self._verdicts: dict[int, int] = {}
        self._sorts_to_pages = reading.sorts_of(kinds_to_pages(policy))
        self._links_at_once = reading.links_at_once(sql)

    def load(self) -> StoredCrawl:
        counts, leads_to = np.zeros(self._elsewhere + 2, np.int64), np.arange(self._elsewhere + 1)
        all_targets, all_flags = [np.zeros(0, np.int32)], [np.zeros(0, np.uint8)]
        for start in range(0, self._elsewhere, _SOURCES_AT_ONCE):
            nodes = np.arange(start, min(start + _SOURCES_AT_ONCE, self._elsewhere))
            seeds = self._seeds_of(nodes)
            hops, links = self._hops(nodes, seeds), self._links(nodes, seeds)
            leads_to[hops[0]] = hops[1]
            sources, targets, flags = (np.concatenate(pair) for pair in zip(hops, links, strict=True))
            kept = np.flatnonzero((targets != self._elsewhere) | (flags & Edge.TO_PAGE))
            kept = kept[np.argsort(sources[kept], kind="stable")]
            np.add.at(counts, sources[kept] + 1, 1)
            all_targets.append(targets[kept].astype(np.int32))
            all_flags.append(flags[kept].astype(np.uint8))
        self._verdicts = {}
        graph = Graph(np.cumsum(counts), np.concatenate(all_targets), np.concatenate(all_flags))
        return StoredCrawl(self._members, self._earlier, graph, leads_to)

    def robots_sitemaps(self, host_ids: Collection[int]) -> Array:
        source, seed = Membership(self._policy.crawl.name, 0, 0, Role.PAGE), Seed([])
        urls, unknown_hosts = reading.read_robots_sitemaps(self._sql, host_ids)
        nodes = self._nodes_of(
            [url for url in urls if edges.of_entry(SitemapEntry(url, True), source, self._policy, seed)]
        )
        return np.append(nodes[nodes != self._elsewhere], self._sitemaps_found_from(unknown_hosts))

    def _sitemaps_found_from(self, host_ids: Collection[int]) -> Array:
        """Without a host's robots.txt, as after `DELETE FROM robots`, nothing says that they have left."""
        members = self._members
        on_hosts = np.isin(members["host_id"], [*host_ids])
        is_theirs = on_hosts | np.isin(members["seed_id"], self._ids[on_hosts])
        return np.flatnonzero(
            is_theirs & (members["answer"] == Answer.SITEMAP) & ~self._earlier["is_dropped"]
        )

    def _seeds_of(self, nodes: Array) -> dict[int, Seed]:
        """By node. A page whose seed has been deleted stands in for it."""
        ids, seed_ids = self._ids[nodes].tolist(), self._members["seed_id"][nodes].tolist()
        seeds = read_seeds(self._sql, {*seed_ids})
        own = read_seeds(self._sql, [id for id, seed in zip(ids, seed_ids, strict=True) if seed not in seeds])
        return {
            node: seeds.get(seed) or own.get(id) or Seed([])
            for node, id, seed in zip(nodes.tolist(), ids, seed_ids, strict=True)
        }

    def _hops(self, nodes: Array, seeds: dict[int, Seed]) -> tuple[Array, ...]:
        answers, found = self._members["answer"][nodes], []
        for id, spelling_id, url in reading.read_hops(
            self._sql, self._ids[nodes[answers == Answer.ALIAS]].tolist()
        ):
            node = self._node_with_id(id)
            if spelling_id:
                found.append((node, self._node_with_id(spelling_id), edges.HOP | Edge.TO_PAGE))
            elif url:
                flags = edges.of_redirect(url, self._membership(node), self._policy, seeds[node])
                found.append((node, self._nodes_of([url])[0], flags))
        # A redirect that has failed this time still leads where it did.
        for node in nodes[(answers == Answer.FAILED) & (self._earlier["leads_to"][nodes] > 0)].tolist():
            wanted = Edge.TO_PAGE if self._membership(node).role is Role.PAGE else Edge.TO_CHECK
            if (target := self._node_with_id(self._earlier["leads_to"][node])) != self._elsewhere:
                found.append((node, target, edges.HOP | wanted))
        return tuple(np.array(found, np.int64).reshape(-1, 3).T)

    def _links(self, nodes: Array, seeds: dict[int, Seed]) -> tuple[Array, ...]:
        """The rules run once for each target and sort of link, and not for each link."""
        members = self._members[nodes]
        has_links = np.isin(members["answer"], _WITH_LINKS) & (members["role"] > 1)
        rows = reading.read_packed_links(self._sql, members["id"][has_links].tolist())
        links = np.frombuffer(b"".join(packed for _, packed in rows), reading.PACKED_LINK)
        counts = [len(packed) // links.itemsize for _, packed in rows]
        pages = np.searchsorted(self._ids, [id for id, _ in rows])
        contexts = np.array([self._context(node, seeds[node]) for node in pages.tolist()], np.uint64)
        sources, targets = np.repeat(pages, counts), self._nodes_with_keys(links["key"])
        positions, sorts = np.divmod(links["bits"], 1 << reading.SORT_BITS)
        cases = links["key"] ^ (np.repeat(contexts, counts) + sorts) * _SCATTER
        # A URL that the crawl lacks matters only if it could be one of its pages.
        matters = (targets != self._elsewhere) | np.isin(sorts, self._sorts_to_pages)
        sources, targets, positions, sorts = (each[matters] for each in (sources, targets, positions, sorts))
        cases, firsts, case_of_link = np.unique(cases[matters], return_index=True, return_inverse=True)
        if len(self._verdicts) > _MOST_REMEMBERED:
            self._verdicts = {}
        verdicts = np.array([self._verdicts.get(case, -1) for case in cases.tolist()], np.int64)
        for part in batched(np.flatnonzero(verdicts < 0), self._links_at_once):
            at = firsts[part]
            places = np.column_stack(
                [self._ids[sources[at]], positions[at] & reading.POSITION_MASK, sorts[at]]
            )
            examples = reading.read_links(self._sql, places.tolist())
            verdicts[part] = flags = self._judge(examples, sources[at].tolist(), targets[at].tolist(), seeds)
            self._verdicts.update(zip(cases[part].tolist(), flags, strict=True))
        return sources, targets, verdicts[case_of_link]

    def _judge(
        self,
        links: Sequence[Link | SitemapEntry],
        sources: list[int],
        targets: list[int],
        seeds: dict[int, Seed],
    ) -> list[int]:
        memberships, flags = {node: self._membership(node) for node in {*sources}}, []
        for link, source, target in zip(links, sources, targets, strict=True):
            if isinstance(link, SitemapEntry):
                flags.append(int(edges.of_entry(link, memberships[source], self._policy, seeds[source])))
                continue
            if (
                target != self._elsewhere and link.kind is LinkKind.A
            ):  # one link's text must not speak for all
                link = link._replace(anchor=None)
            flags.append(int(edges.of_link(link, memberships[source], self._policy, seeds[source])))
        lacking = [
            at for at, target in enumerate(targets) if target == self._elsewhere and flags[at] & Edge.TO_PAGE
        ]
        source_urls = reading.read_urls(self._sql, {int(self._ids[sources[at]]) for at in lacking})
        for at in lacking:  # a plugin may have refused it
            if (
                self._prioritize(source_urls[self._ids[sources[at]]], [links[at].url]).get(links[at].url, 0)
                is None
            ):
                flags[at] = 0
        return flags

    def _context(self, node: int, seed: Seed) -> int:
        """The same for all sources whose links the rules treat alike. Leaves room for the sort of a link."""
        _, depth, _, role = self._membership(node)
        return (
            hash((role, depth == 0, seed.extent(self._policy.crawl.scope))) << reading.SORT_BITS & 2**64 - 1
        )

    def _membership(self, node: int) -> Membership:
        _, _, _, role, depth, seed_id, *_ = self._members[node].item()
        return Membership(self._policy.crawl.name, depth, seed_id, ROLES[role])

    def _node_with_id(self, id: int) -> int:
        with suppress(IndexError):
            if self._ids[node := int(np.searchsorted(self._ids, id))] == id:
                return node
        return self._elsewhere

    def _nodes_of(self, urls: Sequence[str]) -> Array:
        return self._nodes_with_keys(np.frombuffer(b"".join(url_hash(url)[:8] for url in urls), ">u8"))

    def _nodes_with_keys(self, keys: Array) -> Array:
        keys = keys.astype(np.uint64)
        places = np.searchsorted(self._keys, keys).clip(max=self._elsewhere - 1)
        return np.where(self._keys[places] == keys, self._by_key[places], self._elsewhere)
