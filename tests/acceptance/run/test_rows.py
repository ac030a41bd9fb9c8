"""What the tables say after retries, redirects and refetches."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.live import requested
from tests.support.servers.site import Reply, page

pytestmark = pytest.mark.portable

FIXED = {
    "url": "id, url, title, crawl, state, http_status, error_code, error, fail_cnt, depth, priority, "
    "content_type, redirect_to, final_id, created_at, fetched_at, changed_at, next_fetch_at",
    "crawler_queue": "id, fail_cnt, failed_at",
    "page": "id, url, title, http_status, description, meta",
    "link": "src_id, dst_url, dst_id, kind, anchor, rel",
    "fetch_log": "id, url_id, fetched_at, http_status, error_code, duration_ms, bytes, content_hash, title",
    "extractor": "name, url_pattern, kind, expression, action",
    "extracted": "url_id, name, position, value",
    "file": "url_id, sha256, path, bytes",
    "capture": "id, url_id, url, captured_at, digest",
    "host": "name, delay, concurrency, paused",
}


def test_the_names_that_users_rely_on(database):
    for table, columns in FIXED.items():
        assert set(columns.split(", ")) <= set(database.column(f"SHOW COLUMNS FROM {table}"))


def test_one_page_in_every_table(live, site):
    head = '<meta name=description content="About"><meta property="og:title" content="Shared">'
    url = site.page("/", "Home", head=head, body='<a href="/gone#part" rel=next>Onward</a>')
    user = live.connect(autocommit=True).cursor()
    user.execute("SET time_zone = '+09:00'")
    user.execute("INSERT INTO url (url) VALUES (%s)", [url])
    live.idle()
    row, gone = live.row(url), live.row(site.url("/gone"))
    assert (row.state, row.http_status, row.content_type, row.final_id) == ("done", 200, "text/html", row.id)
    assert (gone.state, gone.http_status, gone.error_code, gone.depth) == ("done", 404, None, 1)
    now = datetime.now(UTC).replace(tzinfo=None)
    assert all(
        abs(now - at) < timedelta(minutes=10) for at in (row.created_at, row.fetched_at, row.changed_at)
    )
    ((description, meta),) = live.rows("SELECT description, meta FROM page WHERE id = %s", row.id)
    assert (description, "Shared" in json.dumps(json.loads(meta))) == ("About", True)
    links = live.rows("SELECT src_id, dst_url, dst_id, kind, anchor, rel FROM link")
    assert links == [(row.id, gone.url, gone.id, "a", "Onward", "next")]
    (log,) = live.dicts("SELECT * FROM fetch_log WHERE url_id = %s", row.id)
    assert (log["fetched_at"], log["http_status"], log["title"]) == (row.fetched_at, 200, "Home")
    assert log["bytes"] > 100 and log["content_hash"]


def test_which_answers_are_retried(live, make_site):
    sites = {status: make_site() for status in (403, 404, 408, 410, 429, 500, 503)}
    live.crawl(*(site.route("/", status) for status, site in sites.items()))
    for status, site in sites.items():
        row, is_final = live.row(site.url("/")), status in (403, 404, 410)
        assert (row.state, row.http_status, row.fail_cnt, len(requested(site))) == (
            ("done", status, 0, 1) if is_final else ("failed", status, 3, 3)
        )
        logged = live.column("SELECT http_status FROM fetch_log WHERE url_id = %s", row.id)
        assert logged == [status] * len(requested(site))


def test_retries_back_off_until_one_succeeds(live, site):
    live.execute("UPDATE setting SET retry_interval = 0.1, max_retries = 3")
    live.crawl(site.handle("/", lambda hit: Reply(500) if len(site.hits("/")) < 4 else page("At last")))
    gaps = [after.start - before.end for before, after in itertools.pairwise(site.hits("/"))]
    assert all(gap >= least for gap, least in zip(gaps, (0.095, 0.195, 0.395), strict=True))
    row = live.row(site.url("/"))
    assert (row.state, row.title, row.error_code) == ("done", "At last", None)


def test_a_row_in_back_off_shows_in_the_queue_and_holds_up_no_other(live, site):
    live.execute("UPDATE setting SET retry_interval = 3600")
    id = live.add(site.route("/broken", 500))
    live.wait_until(lambda: live.rows("SELECT 1 FROM crawler_queue WHERE fail_cnt = 1 AND failed_at"))
    live.add(site.page("/fine"))
    live.ended(site.url("/fine"))
    assert live.rows("SELECT id, error_code FROM url WHERE state = 'queued'") == [(id, "http_error")]


def test_each_hop_of_a_redirect_is_a_row(live, site):
    paths, statuses = ["/a", "/b", "/c", "/d", "/e", "/end"], [301, 302, 303, 307, 308]
    for status, (path, target) in zip(statuses, itertools.pairwise(paths), strict=True):
        site.redirect(path, target + "#part", status)
    site.page("/end", "End", ["/b"])
    live.crawl(site.url("/a"), site.url("/c"))
    end = live.row(site.url("/end")).id
    rows = [live.row(site.url(path)) for path in paths]
    assert [row.http_status for row in rows] == [*statuses, 200]
    assert [row.redirect_to for row in rows] == [*map(site.url, paths[1:]), None]
    assert {(row.state, row.title, row.final_id, row.depth) for row in rows} == {("done", "End", end, 0)}
    assert live.column("SELECT id FROM page") == live.column("SELECT src_id FROM link") == [end]
    assert sorted(requested(site)) == paths


def test_a_chain_that_leads_nowhere_gives_its_reason(live, site):
    site.route("/robots.txt", body="User-agent: *\nDisallow: /secret")
    site.route("/broken", 500)
    site.redirect("/back", "/loop")
    targets = {"/loop": "/back", "/to-secret": "/secret", "/to-broken": "/broken", "/to-ftp": "ftp://a.test/"}
    live.crawl(*(site.redirect(path, target) for path, target in targets.items()))
    codes = [live.row(site.url(path)).error_code for path in targets]
    assert codes == ["redirect_loop", "robots", "http_error", "bad_redirect"]


def test_a_page_that_turns_into_a_redirect_and_back(live, site):
    def fetch_again():
        live.execute("UPDATE url SET state = 'queued' WHERE url = %s", url)
        live.idle()
        return live.row(url), live.column("SELECT title FROM page ORDER BY id")

    live.execute("UPDATE crawl SET scope = 'page'")
    url = site.page("/", "Old", ["/old-link"])
    live.crawl(url)
    site.redirect("/", site.page("/new", "New"))
    row, titles = fetch_again()
    assert (row.title, row.final_id, titles) == ("New", live.row(site.url("/new")).id, ["New"])
    assert live.rows("SELECT * FROM link") == []
    site.page("/", "Back")
    row, titles = fetch_again()
    assert (row.title, row.final_id, row.redirect_to, titles) == ("Back", row.id, None, ["Back", "New"])


def test_links_are_kept_through_a_failed_refetch_and_replaced_by_a_good_one(live, site):
    live.execute("UPDATE crawl SET scope = 'page'")
    live.execute("INSERT INTO extractor (name, kind, expression) VALUES ('t', 'css', 'title')")
    for reply, state, kept in [
        (page("one", ["/one"]), "done", "one"),
        (Reply(500), "failed", "one"),
        (page("two", ["/two"]), "done", "two"),
    ]:
        url = site.handle("/", lambda hit, reply=reply: reply)
        live.execute("INSERT INTO url (url) VALUES (%s) ON DUPLICATE KEY UPDATE state = 'queued'", url)
        assert (live.ended(url).state, live.row(url).title) == (state, kept)
        assert live.column("SELECT dst_url FROM link") == [site.url(f"/{kept}")]
        assert live.column("SELECT value FROM extracted") == [kept]
