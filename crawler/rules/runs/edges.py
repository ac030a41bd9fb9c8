"""What a stored link, sitemap entry or redirect means under today's rules, as the flags of an edge."""

from collections.abc import Callable
from enum import IntFlag, auto
from functools import cache

import numpy as np

from crawler.model.document import Link, LinkKind, SitemapEntry
from crawler.model.work import Membership, Role
from crawler.rules.following import membership_of_entry, role_of_link, role_of_redirect
from crawler.rules.policy import CrawlPolicy
from crawler.rules.runs.graph import FAR, Array
from crawler.rules.scope import Seed


class Edge(IntFlag):
    TO_PAGE = auto()  # the crawl wants the target as a part of the site
    TO_CHECK = auto()  # it wants it as an asset, or to check it
    SAME_DEPTH = auto()
    HOP = auto()
    CLICK = auto()
    SHOWN = auto()  # a browser goes there without a click
    VOTE = auto()  # counts for PageRank
    IFRAME = auto()


_NONE = Edge(0)
HOP = Edge.HOP | Edge.SAME_DEPTH | Edge.SHOWN
_BY_ROLE = {Role.PAGE: Edge.TO_PAGE, Role.ASSET: Edge.TO_CHECK, Role.CHECK: Edge.TO_CHECK, None: _NONE}
_BY_KIND = {
    LinkKind.A: Edge.CLICK,
    LinkKind.AREA: Edge.CLICK,
    LinkKind.FRAME: Edge.SHOWN,
    LinkKind.REFRESH: Edge.SHOWN,
}

# The stored depth of a source is the shortest that it ever had, so the walk applies `max_depth` itself.


def of_link(link: Link, source: Membership, policy: CrawlPolicy, seed: Seed) -> Edge:
    return _of_link(link.kind, link.follow, role_of_link(link, source._replace(depth=0), policy, seed))


@cache  # each `|` of flags takes a microsecond
def _of_link(kind: LinkKind, follow: bool, role: Role | None) -> Edge:
    seen = _BY_KIND.get(kind, _NONE)
    embeds = Edge.IFRAME if kind is LinkKind.IFRAME else _NONE
    return _BY_ROLE[role] | seen | embeds | (Edge.VOTE if seen and follow else _NONE)


def of_entry(entry: SitemapEntry, source: Membership, policy: CrawlPolicy, seed: Seed) -> Edge:
    if not membership_of_entry(entry, source._replace(depth=0), policy, seed):
        return _NONE
    return Edge.TO_PAGE | (Edge.SAME_DEPTH if source.depth else _NONE)


def of_redirect(target: str, source: Membership, policy: CrawlPolicy, seed: Seed) -> Edge:
    return HOP | _BY_ROLE[role_of_redirect(target, source, policy, seed)]


def _table(value: Callable[[Edge], int | bool]) -> Array:
    return np.array([value(Edge(flags)) for flags in range(2 ** len(Edge))])


DEPTH_COSTS = _table(lambda edge: int(Edge.SAME_DEPTH not in edge) if Edge.TO_PAGE in edge else FAR)
CHECK_COSTS = _table(lambda edge: 0 if Edge.TO_CHECK in edge or HOP | Edge.TO_PAGE in edge else FAR)
CLICK_COSTS = _table(lambda edge: 0 if Edge.SHOWN in edge else 1 if Edge.CLICK in edge else FAR)
VOTES = _table(lambda edge: Edge.VOTE in edge)
NO_COSTS = _table(lambda edge: 0)
