"""Leaving out kinds of links beforehand loses none that a crawl would follow."""

from itertools import product

from crawler.model.document import Link, LinkKind
from crawler.model.policy import Crawl
from crawler.model.work import Membership, Role
from crawler.rules.following import kinds_to_follow, kinds_to_pages, role_of_link
from crawler.rules.policy import CrawlPolicy
from crawler.rules.scope import Seed

SEED = Seed(["http://site.test/docs/"])
URLS = [
    "http://site.test/docs/a",
    "http://site.test/b.zip",
    "http://cdn.site.test/",
    "http://other.test/c.zip",
]
CHOICES = {
    "scope": ["page", "prefix", "host", "domain", "any"],
    "download": [None, ".zip"],
    **dict.fromkeys(["audit", "archive", "check_external"], (False, True)),
}


def test_every_link_with_a_role_is_of_a_kind_that_is_looked_at():
    roles = set()
    for values, own_role in product(product(*CHOICES.values()), Role):
        policy = CrawlPolicy(Crawl("c", **dict(zip(CHOICES, values, strict=True))), [])
        source = Membership("c", 1, 1, own_role)
        for url, kind in product(URLS, LinkKind):
            roles.add(role := role_of_link(Link(url, kind), source, policy, SEED))
            assert role is None or kind in kinds_to_follow(source, policy), (values, url, kind)
            assert role is not Role.PAGE or kind in kinds_to_pages(policy), (values, url, kind)
    assert roles == {None, *Role}


def test_a_list_looks_at_no_ordinary_link():
    policy = CrawlPolicy(Crawl("c", scope="page"), [])
    assert LinkKind.A not in kinds_to_follow(Membership("c", 0, 1, Role.PAGE), policy)
