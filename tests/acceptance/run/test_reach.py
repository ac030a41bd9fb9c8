"""How far a crawl goes: scopes, limits, and crawls that meet."""

import pytest

from tests.support.live import Gate, repeated, requested
from tests.support.servers.site import page

pytestmark = pytest.mark.portable

WITHIN = {
    "page": ["seed"],
    "prefix": ["below"],
    "host": ["beside", "similar", "twin"],
    "domain": ["subdomain", "other port"],
    "any": ["elsewhere"],
}


@pytest.mark.parametrize("scope", WITHIN)
def test_scopes(live, site, make_site, scope):
    def at(name, path="/"):
        return f"http://{name}:{site.port}{path}"

    urls = {
        "seed": at("a.test", "/docs/index.html"),
        "below": at("a.test", "/docs/deep/page"),
        "beside": at("a.test", "/blog"),
        "similar": at("a.test", "/docs-old/page"),
        "twin": at("www.a.test", "/shop"),
        "subdomain": at("sub.a.test"),
        "other port": make_site(name="a.test").url("/"),
        "elsewhere": at("b.test"),
    }
    site.page("/docs/index.html", links=urls.values())
    live.execute("INSERT INTO crawl (name, scope) VALUES ('job', %s)", scope)
    live.crawl(urls["seed"], crawl="job")
    wanted = [name for each in list(WITHIN)[: list(WITHIN).index(scope) + 1] for name in WITHIN[each]]
    assert set(live.rows("SELECT url, crawl, state FROM url")) == {(urls[n], "job", "done") for n in wanted}
    assert set(live.column("SELECT dst_url FROM link")) == set(urls.values())


def test_the_target_of_a_seed_counts_as_the_seed(live, site, make_site):
    new, third = make_site(), make_site()
    new.page("/", links=["/inner", site.url("/back"), "/away"])
    new.redirect("/away", third.url("/"))
    live.crawl(site.redirect("/", new.url("/")))
    assert (requested(site), sorted(requested(new)), third.log) == (
        ["/", "/back"],
        ["/", "/away", "/inner"],
        [],
    )
    away = live.row(new.url("/away"))
    assert (away.state, away.http_status, away.redirect_to, away.final_id) == ("done", 302, third.url(), None)


def endless(site, width):
    site.fallback(lambda hit: page(hit.target, [f"{hit.target}{letter}" for letter in "abcdefgh"[:width]]))


def test_max_depth_and_going_on_when_it_is_raised(live, site):
    endless(site, 2)
    for depth in range(3):
        live.execute("UPDATE crawl SET max_depth = %s", depth)
        live.execute("INSERT IGNORE INTO url (url) VALUES (%s)", site.url("/"))
        live.idle()
        levels = live.rows("SELECT depth, COUNT(*) FROM page GROUP BY depth ORDER BY depth")
        assert levels == [(level, 2**level) for level in range(depth + 1)]
    assert not repeated(site)


def test_depth_is_that_of_the_shortest_way_even_if_it_is_found_last(live, site):
    live.execute("UPDATE setting SET host_concurrency = 2")
    live.execute("UPDATE crawl SET max_depth = 3")
    short = Gate(site, "/short", links=["/meeting"])
    site.page("/long", links=["/longer"])
    site.page("/longer", links=["/meeting"])
    site.page("/meeting", links=["/beyond"])
    live.add(site.page("/", links=["/short", "/long"]))
    assert live.ended(site.url("/meeting")).depth == 3
    short.open()
    live.idle()
    assert [live.row(site.url(path)).depth for path in ("/meeting", "/beyond")] == [2, 3]
    assert not repeated(site)


def test_max_pages_counts_discovered_urls_per_host(live, site, make_site):
    other = make_site()
    endless(site, 3)
    endless(other, 3)
    live.execute("UPDATE crawl SET max_pages = 7")
    live.crawl(site.url("/"), site.url("/second#typed"), other.url("/"))
    assert (len(requested(site)), len(requested(other))) == (2 + 7, 1 + 7)
    live.execute("UPDATE url SET state = 'queued' WHERE host = %s", other.host)
    live.crawl(site.url("/third"))
    assert (len(requested(site)), len(requested(other))) == (3 + 7, 2 * (1 + 7))
    live.execute("UPDATE crawl SET max_pages = 10")
    live.idle()
    assert live.column("SELECT COUNT(*) FROM page WHERE depth > 0 GROUP BY host") == [10, 10]


def test_max_pages_is_exact_when_workers_find_the_same_urls(live, site):
    live.execute("UPDATE setting SET host_concurrency = 8")
    live.execute("UPDATE crawl SET max_pages = 150")
    site.fallback(lambda hit: page(links=[f"/{int(hit.target[1:]) // 8 * 8 + n}" for n in range(24)]))
    live.crawl(site.url("/0"))
    assert len(requested(site)) == 151


@pytest.mark.parametrize("first_has_ended", [True, False])
def test_two_crawls_share_a_row_and_each_goes_its_own_way(live, site, first_has_ended):
    live.execute("INSERT INTO crawl (name, scope) VALUES ('narrow', 'page'), ('wide', 'host')")
    live.execute("UPDATE setting SET host_concurrency = 2")
    shared = Gate(site, "/shared", links=["/behind"])
    live.add(shared.url, crawl="narrow")
    shared.reached()
    if first_has_ended:
        shared.open()
        live.idle()
    live.add(site.page("/", links=["/shared"]), crawl="wide")
    live.ended(site.url("/"))
    shared.open()
    live.idle()
    assert requested(site) == ["/shared", "/", "/behind"]
    assert live.rows("SELECT crawl, depth FROM url ORDER BY id") == [("narrow", 0), ("wide", 0), ("wide", 2)]


def test_a_known_url_can_seed_another_crawl(live, site):
    live.execute("UPDATE crawl SET scope = 'page'")
    site.page("/new", links=["/behind"])
    typed = site.redirect("/old", "/new") + "#typed"
    live.crawl(typed)
    live.execute("INSERT IGNORE INTO url (url, crawl) VALUES (%s, 'unnamed so far')", typed)
    live.idle()
    assert requested(site) == ["/old", "/new", "/behind"]
    assert live.column("SELECT crawl FROM url ORDER BY id") == ["default"] * 3 + ["unnamed so far"]
