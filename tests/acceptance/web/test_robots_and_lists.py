"""robots.txt, sitemaps, feeds and JSON APIs."""

import gzip
import itertools
import json
from datetime import datetime, timedelta

import pytest

from tests.support.servers.site import Raw, Reply, page
from tests.support.sites.cases import case

FLAGS = ["--max-retries", 2, "--retry-interval", 0.05]
RULES = b"User-agent: *\nDisallow: /private\n"
TEXT = {"Content-Type": "text/plain"}
PADDING = b"# " + b"x" * 97 + b"\n"


def two_pages(web):
    web.add(web.site.page("/", "Home", ["/private"]))
    web.site.page("/private", "Private")


@case(
    plain=Reply(200, TEXT, RULES),
    bom=Reply(200, TEXT, b"\xef\xbb\xbf" + RULES),
    not_utf_8=Reply(200, TEXT, b"# r\xe8gles\n" + RULES),
    utf_16=Reply(200, TEXT, RULES.decode().encode("utf-16")),
    carriage_returns=Reply(200, TEXT, RULES.replace(b"\n", b"\r")),
    called_html=Reply(200, {}, RULES),
    called_binary=Reply(200, {"Content-Type": "application/octet-stream"}, RULES),
    compressed=Reply(200, {"Content-Encoding": "gzip"}, gzip.compress(RULES)),
    our_group_wins=Reply(body="User-agent: *\nDisallow: /\nUser-agent: MySQL-Crawler\nDisallow: /private"),
    longest_rule_wins=Reply(body="User-agent: *\nDisallow: /\nAllow: /$\nAllow: /p\nDisallow: /p*te$"),
    escaped=Reply(body="user-agent:*\ndisallow:/%70rivate # why"),
    rule_at_500_kib=Reply(200, TEXT, PADDING * 5110 + RULES),
    rule_past_the_limit=Reply(200, TEXT, RULES + PADDING * 6000 + b"Disallow: /\n"),
)
def test_rules_are_obeyed(web, answer):
    web.site.handle("/robots.txt", lambda hit: answer)
    two_pages(web)
    yield
    assert web.site.targets() == ["/robots.txt", "/"]
    assert web.result("/private") == ("skipped", None, "robots", None)
    assert web.site.log[0].headers["user-agent"].startswith("mysql-crawler/")


@case(
    not_found=Reply(404, TEXT, RULES),
    gone=Reply(410),
    unauthorised=Reply(401),
    forbidden=Reply(403),
    empty=Reply(200, TEXT),
    empty_but_called_gzip=Reply(200, {"Content-Encoding": "gzip"}),
    plain_but_called_gzip=Reply(404, {"Content-Encoding": "gzip"}, "Not found"),
    fallback_page=Reply(body='<!doctype html><title>App</title><div id="root"></div>'),
    redirect_to_itself=Reply(302, {"Location": "/robots.txt"}),
    redirect_to_nowhere=Reply(302),
    for_another=Reply(body="User-agent: otherbot\nDisallow: /\n"),
)
def test_everything_is_allowed(web, answer):
    web.site.handle("/robots.txt", lambda hit: answer)
    two_pages(web)
    yield
    assert web.fetched() == ["/", "/private"]


@case(
    unavailable=(Reply(503, body="<h1>Back soon</h1>"), "robots_unavailable"),
    server_error=(Reply(500), "robots_unavailable"),
    too_many_requests=(Reply(429), "robots_unavailable"),
    cut_short=(Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n"), "robots_unavailable"),
    hang_up=(Raw(b""), "connection_lost"),
)
def test_nothing_is_fetched_until_robots_txt_can_be_read(web, example):
    answer, code = example
    web.site.handle("/robots.txt", lambda hit: answer)
    two_pages(web)
    yield
    assert (web.fetched(), web.result()) == ([], ("failed", None, code, None))
    web.site.route("/robots.txt", body=RULES)
    web.database.execute("UPDATE url SET state = 'queued' WHERE crawl = %s", web.crawl)
    yield
    assert (web.fetched(), web.result()) == (["/"], ("done", 200, None, "Home"))


@case
def test_a_passing_failure_of_robots_txt_is_waited_out(web):
    answers = iter([Reply(503, {"Retry-After": "1"})])
    web.site.handle("/robots.txt", lambda hit: next(answers, Reply(body=RULES)))
    two_pages(web)
    yield
    assert web.site.targets() == ["/robots.txt", "/robots.txt", "/"]
    assert web.site.log[1].start - web.site.log[0].end >= 0.99


@pytest.mark.portable
@case
def test_five_redirects_across_hosts_give_the_rules_of_the_first(web):
    b, c = web.new_site(), web.new_site()
    stops = [(web.site, "/robots.txt"), (b, "/1"), (c, "/2"), (web.site, "/3"), (b, "/4"), (c, "/5")]
    for (site, path), (next_site, next_path) in itertools.pairwise(stops):
        site.redirect(path, next_site.url(next_path), 301)
    c.route("/5", body=RULES)
    two_pages(web)
    web.add(c.page("/private", "Free"))
    yield
    assert web.result("/private")[2] == "robots"
    assert (web.row().title, web.row(c.url("/private")).title) == ("Home", "Free")


@case
def test_robots_txt_that_redirects_to_a_dead_host_allows_nothing(web):
    web.site.redirect("/robots.txt", "http://gone.test/robots.txt")
    two_pages(web)
    yield
    assert (web.fetched(), web.result()) == ([], ("failed", None, "dns", None))


@case
def test_robots_txt_behind_a_cookie_check(web):
    check = Reply(302, {"Set-Cookie": "ok=1", "Location": "/robots.txt"})
    web.site.handle("/robots.txt", lambda hit: Reply(body=RULES) if "cookie" in hit.headers else check)
    two_pages(web)
    yield
    assert web.fetched() == ["/"]


@case
def test_two_hosts_that_send_robots_txt_to_each_other(web):
    other = web.new_site()
    web.site.redirect("/robots.txt", other.url("/robots.txt"))
    other.redirect("/robots.txt", web.site.url("/robots.txt"))
    web.add(web.site.page("/", "A"), other.page("/", "B"))
    yield
    assert web.count("title IN ('A', 'B')") == 2


@case
def test_a_site_that_has_moved_with_its_robots_txt(web):
    new = web.new_site(ca=web.ca)
    for path in ("/robots.txt", "/"):
        web.site.redirect(path, new.url(path), 301)
    new.route("/robots.txt", body=RULES + f"Sitemap: {new.url('/map')}".encode())
    new.route("/map", headers=TEXT, body=new.url("/listed"))
    new.page("/", "New", ["/private", "/open"])
    web.add("/")
    yield
    assert web.row().title == "New"
    assert web.fetched(new) == ["/", "/listed", "/map", "/open"]


@case
def test_a_redirect_does_not_get_round_the_rules(web):
    web.site.route("/robots.txt", body=RULES)
    web.add(web.site.redirect("/", "/private"))
    yield
    assert (web.fetched(), web.result()) == (["/"], ("done", 302, "robots", None))


@case(within_a_day=(23, ["/private"]), after_a_day=(24, ["/robots.txt"]))
def test_robots_txt_is_kept_in_the_database_for_24_hours(web, example):
    hours, requests = example
    web.add(web.site.page("/"))
    yield
    where = f"WHERE origin = '{web.site.origin}'"
    ((fetched_at, expires_at),) = web.database.rows(f"SELECT fetched_at, expires_at FROM robots {where}")
    assert expires_at - fetched_at == timedelta(hours=24)
    earlier = ", ".join(f"{name} = {name} - INTERVAL {hours} HOUR" for name in ("fetched_at", "expires_at"))
    web.database.execute(f"UPDATE robots SET {earlier} {where}")
    web.site.route("/robots.txt", body=RULES)
    web.site.log.clear()
    web.add("/private")
    yield
    assert web.site.targets() == requests


@case
def test_crawl_delay(web):
    web.site.route("/robots.txt", body="User-agent: *\nCrawl-delay: 0.5\n")
    web.add(web.site.page("/", links=["/a", "/b", "/c"]))
    yield
    # A request is sent after the answer before it and no later than it is seen, however starved the server.
    robots, *pages = web.site.log
    assert len(pages) == 4
    assert pages[-1].start - robots.end >= 3 * 0.5 - 0.01


def urlset(*urls, root="urlset", item="url"):
    items = "".join(f"<{item}><loc>{url}</loc></{item}>" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{root}>'.encode()


def index(*urls):
    return urlset(*urls, root="sitemapindex", item="sitemap")


XML, GZIP = {"Content-Type": "text/xml"}, {"Content-Type": "application/x-gzip"}
CODED, BINARY = {"Content-Encoding": "gzip"}, {"Content-Type": "application/octet-stream"}


@case(
    gzip_as_coding=("/1.xml.gz", XML | CODED, lambda url: gzip.compress(urlset(url))),
    gzip_as_file=("/2.xml.gz", GZIP, lambda url: gzip.compress(urlset(url))),
    gzip_as_both=("/3.xml.gz", GZIP | CODED, lambda url: gzip.compress(gzip.compress(urlset(url)))),
    gzip_in_name_only=("/4.xml.gz", GZIP, urlset),
    gzip_unannounced=("/5.xml", XML, lambda url: gzip.compress(urlset(url))),
    gzip_called_html=("/6.php", {}, lambda url: gzip.compress(urlset(url))),
    gzip_called_binary=("/maps/part-7.gz", BINARY, lambda url: gzip.compress(urlset(url))),
    gzip_called_tar=(
        "/8.xml.gz",
        {"Content-Type": "application/x-tar"},
        lambda url: gzip.compress(urlset(url)),
    ),
    called_binary=("/sitemap?id=9", BINARY, urlset),
    blanks=("/s.xml", XML, lambda url: b'\n\n<?xml version="1.0"?>' + urlset(f"\n   {url}\n ")),
    cdata=("/s.xml", XML, lambda url: urlset(f"<![CDATA[{url}]]>")),
    utf_16=("/s.xml", XML, lambda url: urlset(url).decode().encode("utf-16")),
    called_html=("/s.php", {}, urlset),
    no_namespace=("/s.xml", XML, lambda url: f"<urlset><url><loc>{url}</loc></url></urlset>"),
    warning_first=(
        "/s.xml",
        XML,
        lambda url: b"<br />\n<b>Notice</b>: Undefined index<br />\n" + urlset(url),
    ),
    text=("/s.txt", TEXT, lambda url: f"\ufeff{url}\r\n\r\n"),
    text_called_html=("/s.php", {}, lambda url: f"{url}\n"),
    text_in_gzip=("/s.txt.gz", GZIP, lambda url: gzip.compress(url.encode())),
)
def test_sitemaps_named_in_robots_txt(web, example):
    path, headers, write = example
    web.site.route("/robots.txt", body=f"Sitemap: {web.site.url(path)}\n")
    web.site.route(path, headers=headers, body=write(web.site.url("/p")))
    web.add(web.site.page("/"))
    yield
    assert (web.members(path), web.links(path)) == (["/p"], {})
    assert web.fetched() == sorted(["/", path, "/p"])


@pytest.mark.portable
@case
def test_an_index_is_followed_once_and_within_the_scope(web):
    url, cdn, other = web.site.url, web.new_site(), web.new_site()
    web.site.route(
        "/index.xml", 200, XML, index(url("/index.xml"), url("/a.xml"), cdn.url("/b.xml"), url("/404"))
    )
    dated = f"<urlset><url><loc>{url('/a?x=1&amp;y=2')}</loc><lastmod>2024-05-01T12:00+02:00</lastmod></url>"
    web.site.route("/a.xml", 200, XML, dated + "</urlset>")
    cdn.route("/b.xml", 200, XML, urlset(url("/b?x=1&y=2"), other.url()))
    web.add("/index.xml")
    yield
    assert web.fetched() == ["/404", "/a.xml", "/a?x=1&y=2", "/b?x=1&y=2", "/index.xml"]
    assert (web.members(cdn.url("/b.xml")), other.log) == (["/b?x=1&y=2", other.url()], [])
    lastmod = web.database.value("SELECT lastmod FROM sitemap_entry WHERE url = %s", url("/a?x=1&y=2"))
    assert lastmod == datetime(2024, 5, 1, 10)


@case
def test_a_sitemap_that_has_moved_to_another_host(web):
    cdn = web.new_site()
    web.site.route("/robots.txt", body="Sitemap: /sitemap.xml")
    web.site.redirect("/sitemap.xml", cdn.url("/sitemaps/1.xml"))
    cdn.route("/sitemaps/1.xml", 200, XML, urlset(web.site.url("/p"), cdn.url("/x")))
    web.add(web.site.page("/"))
    yield
    assert (web.fetched(), web.fetched(cdn)) == (["/", "/p", "/sitemap.xml"], ["/sitemaps/1.xml"])


@case(missing=Reply(404), forbidden=None, broken=Reply(500))
def test_sitemaps_are_read_although_the_start_page_is_not(web, answer):
    rules = "" if answer else "User-agent: *\nDisallow: /$\n"
    web.site.route("/robots.txt", body=f"{rules}Sitemap: {web.site.url('/s.xml')}")
    web.site.route("/s.xml", 200, XML, urlset(web.site.url("/p")))
    web.add(web.site.handle("/", lambda hit: answer))
    yield
    assert set(web.fetched()) - {"/"} == {"/p", "/s.xml"}


@case
def test_the_scope_page_lists_a_sitemap_but_follows_none(web):
    web.set(scope="page")
    web.site.route("/robots.txt", body=f"Sitemap: {web.site.url('/other.xml')}")
    web.add(web.site.route("/s.xml", 200, XML, urlset(web.site.url("/p"))))
    yield
    assert (web.members("/s.xml"), web.fetched()) == (["/p"], ["/s.xml"])


RSS = """<?xml version="1.0"?><rss version="2.0"><channel><title>News &amp; more</title><item><title>1</title>
    <link> {origin}/post </link><enclosure url="{origin}/e.mp3" type="audio/mpeg"/></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="{origin}/x/"><title>News &amp; more</title>
    <entry><link href="../post"/><link rel="enclosure" href="/e.mp3"/></entry></feed>"""


@case(
    rss=("application/rss+xml", RSS),
    rss_called_html=("text/html", RSS),
    rss_with_html_entities=("text/xml", RSS.replace("&amp;", "&").replace(">1<", ">a&nbsp;b<")),
    rss_with_guid_only=("text/xml", RSS.replace("link>", "guid>")),
    atom=("application/atom+xml", ATOM),
)
def test_feeds(web, example):
    media_type, text = example
    web.site.route("/feed", 200, {"Content-Type": media_type}, text.format(origin=web.site.origin))
    web.add(web.site.page("/", head='<link rel=alternate type="application/rss+xml" href=/feed>'))
    yield
    assert (web.row("/feed").title, web.links("/feed")) == (
        "News & more",
        {"/post": "feed", "/e.mp3": "media"},
    )
    assert web.fetched() == ["/", "/feed", "/post"]


@case(
    plain=("application/json", json.dumps),
    escaped_slashes=("application/vnd.api+json", lambda value: json.dumps(value).replace("/", "\\/")),
    escaped_ampersands=("application/json", lambda value: json.dumps(value).replace("&", "\\u0026")),
    called_html=("text/html", json.dumps),
    called_text=("text/plain", lambda value: json.dumps(value, indent=2)),
    called_javascript=("application/javascript", json.dumps),
    called_text_javascript=("text/javascript", json.dumps),
    guarded=("application/json", lambda value: ")]}',\n" + json.dumps(value)),
    utf_16=("application/json", lambda value: json.dumps(value).encode("utf-16")),
)
def test_a_json_api_is_paged_to_its_end(web, example):
    media_type, write = example
    url, other = web.site.url, web.new_site()
    pages = [f"/api?page={n}&size=1" for n in range(3)]
    for number, (path, following) in enumerate(zip(pages, [*map(url, pages[1:]), None], strict=True)):
        item = {"deep": [[{"href": url(f"/item/{number}")}]], "by": other.url(), "path": "/relative"}
        web.site.route(path, 200, {"Content-Type": media_type}, write({"items": [item], "next": following}))
    web.add(pages[0])
    yield
    assert web.fetched() == [*pages, "/item/0", "/item/1", "/item/2"]
    assert (web.links(pages[2]), other.log) == ({"/item/2": "json", other.url(): "json"}, [])


@case
def test_an_api_that_pages_by_the_link_header(web):
    for number in range(3):
        link = {"Link": f'</api?page={number + 1}>; rel="next", </api?page=0>; rel="first"'}
        web.site.route(f"/api?page={number}", 200, {"Content-Type": "application/json"} | link, "[]")
    web.site.handle("/api?page=3", lambda hit: page("End"))
    web.add("/api?page=0")
    yield
    assert web.fetched() == [f"/api?page={number}" for number in range(4)]
