"""Listing captures, a page at a time."""

from datetime import datetime, timedelta

import pytest

from crawler.archive.wacz import sort_key
from crawler.model.capture import Capture, Place
from crawler.store.mysql.sql import Sql
from crawler.store.record.captures import insert_captures
from crawler.store.reports import catalogue
from crawler.web.access import Access
from crawler.web.app import create_app
from crawler.web.sources import Sources

NOW = datetime(2024, 1, 1)
LONG = "http://a.test/" + 200 * "x"
URLS = [
    *(f"http://a.test/{path}" for path in ("", "B", "a", "a%C3%A9", "a/b", "a?b", "a_")),
    *(f"{LONG}{number}" for number in range(5)),
    *("http://a.test.org/", "http://a.test:81/", "http://b.test/", "https://a.test/", "https://a.test/z"),
]


def capture(url, seconds=0, warc="w", is_rendered=False, is_loaded=False):
    at, place = NOW + timedelta(seconds=seconds), Place(warc, 0, 1)
    rendered = place if is_rendered else None
    return Capture(url, at, 200, "text/html", "0", 1, False, place, None, rendered, None if is_loaded else at)


@pytest.fixture
def sql(database):
    with database.engine.begin() as connection:
        yield Sql(connection)


def join(sql, url, crawl):
    sql.run("INSERT INTO url (url) VALUES (:url)", url=url)
    sql.run(
        "INSERT INTO crawl_url SELECT id, :crawl, 0, id, 'page' FROM url WHERE url = :url",
        url=url,
        crawl=crawl,
    )


def all_of(find):
    urls, after = [], ""
    while after is not None:
        some, after = find(after)
        urls += some
    return urls


def test_each_listing_gives_each_url_once(sql, monkeypatch):
    monkeypatch.setattr(catalogue, "_WINDOW", 4)
    for url in URLS:
        join(sql, url, "c" if url.startswith("https") else "d")
    insert_captures(sql, [(None, capture(url)) for url in URLS])
    insert_captures(sql, [(None, capture(URLS[2], seconds)) for seconds in range(1, 50)])

    origins = ["http://a.test.org", "http://a.test", "http://a.test:81", "http://b.test", "https://a.test"]
    assert all_of(lambda after: catalogue.origins(sql, after, 2)) == origins
    starts = ["https://a.test/", "http://a.test/"]
    assert all_of(lambda after: catalogue.urls_starting(sql, starts, after, 2)) == URLS[:12] + URLS[-2:]
    assert sorted(all_of(lambda after: catalogue.urls_containing(sql, "", None, after, 3))) == sorted(URLS)
    assert all_of(lambda after: catalogue.urls_containing(sql, "A_", None, after, 3)) == [URLS[6]]
    assert all_of(lambda after: catalogue.urls_containing(sql, "", "c", after, 1)) == URLS[:-3:-1]
    assert [each.captures for each in catalogue.entries(sql, URLS[1:3])] == [1, 50]


def test_an_empty_archive_says_what_to_run(database, tmp_path):
    sources = Sources(database.address)
    page = create_app(sources, str(tmp_path), Access()).test_client().get("/web/")
    sources.engine.dispose()
    assert page.status_code == 200 and "Nothing is archived yet" in page.text and "--archive" in page.text


def test_what_a_browser_loaded_belongs_to_the_crawl_of_its_page(sql):
    ours, theirs = URLS[:2]
    join(sql, ours, "ours")
    join(sql, theirs, "theirs")
    rows = [
        capture(ours, is_rendered=True),
        capture(theirs, warc="other", is_rendered=True),
        capture("http://b.test/ours", is_loaded=True),
        capture("http://b.test/theirs", warc="other", is_loaded=True),
        capture(theirs, is_rendered=True),
        capture("http://b.test/theirs-too", is_loaded=True),
    ]
    insert_captures(sql, [(None, each) for each in rows])
    listed = [(each.capture.url, each.is_page) for each in catalogue.listed_captures(sql, "ours")]
    assert listed == [(ours, True), ("http://b.test/ours", False)]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.example.com/", "com,example)/"),
        ("http://a.b.test:81/A//b/?z=1&y=%2F", "test,b,a:81)/a/b?y=/&z=1"),
        ("http://a.test/cr%C3%A8me%20x?", "test,a)/cr%c3%a8me%20x"),
    ],
)
def test_the_keys_of_an_exported_index(url, key):
    assert sort_key(url) == key
