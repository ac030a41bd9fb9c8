"""Which of a page's links a crawl goes on to, and in what role."""

import re
from collections.abc import Collection, Sequence

from crawler.model.document import ASSET_KINDS, Link, LinkKind, SitemapEntry
from crawler.model.work import Membership, Role
from crawler.rules.hosts.addresses import is_address
from crawler.rules.policy import CrawlPolicy
from crawler.rules.scope import Seed
from crawler.rules.urls import host_of, hostname_of, is_logout, path_of

# Below the links of the seed, so that max_depth = 1 still means "this page and what it links to".
ROBOTS_SITEMAP_DEPTH = 2

_ROLE_ORDER = {role: rank for rank, role in enumerate(Role)}
_SITEMAP_FILE = re.compile(r"^[^?]*sitemap[^?]*\.(?:xml|txt|gz)(?:\?|$)", re.I)
_STATIC_FILE = re.compile(r"\.(?:png|gif|jpe?g|svg|webp|avif|ico|bmp|css|m?js|mp[34]|ogg|wav|webm)$", re.I)
_ALL_KINDS = frozenset(LinkKind)
_FRAMES = (LinkKind.FRAME, LinkKind.IFRAME)
_NOT_AUDITED = (LinkKind.FORM, LinkKind.JSON, LinkKind.EXTRACTED)
_RELATIONS = (LinkKind.LINK, LinkKind.HEADER)
# An API names its relation with a URL, as in rel="https://api.w.org/".
_FOR_PROGRAMS = re.compile(
    r"(?:^| )(?:https?://\S*|short(?:link|url|er)|edituri|wlwmanifest|edit|hub|micro[ps]ub|openid\S*|api-catalog"
    r"|service(?:[.-](?:post|edit|desc))?|(?:authorization|token)_endpoint|indieauth-metadata)(?: |$)"
)
_HIDDEN_ADDRESS = "/cdn-cgi/l/email-protection"  # Cloudflare's script makes a mailto: link of it


def role_of_link(link: Link, source: Membership, policy: CrawlPolicy, seed: Seed) -> Role | None:
    """None means that the target is not fetched for this crawl."""
    if source.role is Role.CHECK or policy.excludes(link.url) or _is_for_programs(link):
        return None
    if source.role is Role.ASSET:
        if link.kind not in ASSET_KINDS:
            return None
        return (
            Role.ASSET
            if policy.crawl.archive or not policy.crawl.audit
            else _role_in_audit(link, policy, seed)
        )
    role = _role_from_page(link, source.depth + 1, policy, seed)
    if policy.crawl.audit and role in (None, Role.CHECK):
        role = _role_in_audit(link, policy, seed) or role
    return role


def kinds_to_follow(source: Membership, policy: CrawlPolicy) -> Collection[LinkKind]:
    """Links of other kinds have no role, wherever they lead."""
    crawl = policy.crawl
    wants_more = crawl.audit or crawl.archive or crawl.check_external or policy.downloads
    return (
        _ALL_KINDS
        if wants_more or source.role is Role.ASSET
        else kinds_to_pages(policy) | {LinkKind.DOWNLOAD}
    )


def kinds_to_pages(policy: CrawlPolicy) -> frozenset[LinkKind]:
    """Links of other kinds lead to no page of the crawl."""
    is_list = policy.crawl.scope == "page" and not policy.downloads
    return frozenset({LinkKind.EXTRACTED}) if is_list else _ALL_KINDS - ASSET_KINDS


def may_log_out(url: str, links: Sequence[Link]) -> bool:
    """By its own look, or by the text of links to it. logout.png is harmless, but not <img src=/logout>."""
    if _STATIC_FILE.search(path_of(url).partition("?")[0]):
        return False
    anchors = [link.anchor for link in links if link.kind not in ASSET_KINDS]
    return any(is_logout(url, anchor) for anchor in (None, *anchors))


def _is_for_programs(link: Link) -> bool:
    if link.kind in _RELATIONS:
        rel = link.rel or ""
        return (
            bool((link.anchor and "alternate" in rel) or _FOR_PROGRAMS.search(rel)) and "canonical" not in rel
        )
    return link.url.endswith(_HIDDEN_ADDRESS)


def _role_in_audit(link: Link, policy: CrawlPolicy, seed: Seed) -> Role | None:
    """For a target that is no page of the crawl. The site's own style sheets lead to further assets."""
    if link.kind in _NOT_AUDITED:
        return None
    if _is_own(link.url, policy, seed):
        return Role.ASSET if link.kind is LinkKind.STYLE else Role.CHECK
    return Role.CHECK if policy.crawl.audit_external else None


def _is_own(url: str, policy: CrawlPolicy, seed: Seed) -> bool:
    return seed.contains(url, "host") or seed.contains(url, policy.crawl.scope)


def _role_from_page(link: Link, depth: int, policy: CrawlPolicy, seed: Seed) -> Role | None:
    crawl, url, kind = policy.crawl, link.url, link.kind
    if kind in (LinkKind.EXTRACTED, LinkKind.DOWNLOAD) and link.anchor in policy.foreign_extractors:
        return None
    if kind is LinkKind.DOWNLOAD:
        return Role.CHECK
    is_asset = kind in ASSET_KINDS
    if not (is_asset or link.follow or not crawl.obey_nofollow):
        return None
    is_file = bool(policy.downloads) and policy.downloads.matches(url, None)
    # What the user asked for by name is wanted even where ordinary links are not followed.
    is_named = is_file or kind is LinkKind.EXTRACTED
    inside = seed.contains(url, "host" if is_named and crawl.scope in ("page", "prefix") else crawl.scope)
    wanted = inside and _within_depth(depth, policy) and (is_named or policy.includes(url))
    if wanted and not is_asset:
        return Role.PAGE
    if crawl.archive and (is_asset or kind in _FRAMES):
        return Role.ASSET
    if (wanted and is_file) or (
        crawl.check_external and kind is not LinkKind.FORM and (is_asset or not inside)
    ):
        return Role.CHECK
    return None


def membership_of_entry(
    entry: SitemapEntry, sitemap: Membership, policy: CrawlPolicy, seed: Seed
) -> Membership | None:
    """A sitemap is a list, not a click: what it lists stands at the sitemap's own depth."""
    scope, depth = policy.crawl.scope, max(sitemap.depth, 1)
    if scope == "page" or sitemap.role is not Role.PAGE or not _within_depth(depth, policy):
        return None
    # A sitemap may be on a CDN; what it lists is still held to the scope.
    wanted = entry.is_sitemap or (seed.contains(entry.url, scope) and policy.includes(entry.url))
    return sitemap._replace(depth=depth) if wanted and not policy.excludes(entry.url) else None


def role_of_redirect(target: str, source: Membership, policy: CrawlPolicy, seed: Seed) -> Role | None:
    """A redirect may pass through another host of the site's domain, as to a cookie wall and back."""
    if source.depth == 0:
        return Role.PAGE
    if policy.excludes(target):
        return None
    crawl = policy.crawl
    is_way_back = source.role is Role.CHECK and not (crawl.audit or crawl.check_external)
    if is_way_back and seed.contains(target, crawl.scope):
        return Role.PAGE
    if source.role is not Role.PAGE:
        is_left_out = policy.stays_home and not (
            _is_own(target, policy, seed) or policy.downloads.matches(target, None)
        )
        return None if is_left_out else source.role
    if seed.contains(target, "host" if crawl.scope == "page" else crawl.scope):
        return Role.PAGE
    if _SITEMAP_FILE.search(path_of(target)[:500]):  # moved to a CDN; what it lists is held to the scope
        return Role.PAGE
    is_audited = crawl.audit and (crawl.audit_external or _is_own(target, policy, seed))
    if (
        is_audited
        or _is_sister(target, seed)
        or crawl.check_external
        or policy.downloads.matches(target, None)
    ):
        return Role.CHECK
    return None


def _is_sister(url: str, seed: Seed) -> bool:
    is_named = not is_address(hostname_of(host_of(url)))
    return is_named and seed.contains(url, "domain") and not seed.contains(url, "host")


def improves(new: Membership, old: Membership) -> bool:
    """A fuller role is better; within one role, a shorter way is."""
    return (_ROLE_ORDER[new.role], -new.depth) > (_ROLE_ORDER[old.role], -old.depth)


def _within_depth(depth: int, policy: CrawlPolicy) -> bool:
    return policy.crawl.max_depth is None or depth <= policy.crawl.max_depth
