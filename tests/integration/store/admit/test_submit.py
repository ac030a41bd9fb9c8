import pytest

from crawler.model.errors import CrawlerError
from crawler.store.admit.submit import submit


def add(database, urls, **options):
    with database.engine.begin() as connection:
        return submit(connection, urls, **options)


def test_text_is_stored_as_typed_and_counted_once(database):
    urls = ["Example.test/100%s", "http://a.test/A", "http://a.test/a", "http://a.test/a ", "日本.test/'\\"]
    assert add(database, [*urls, urls[0]]) == (5, 1)
    assert add(database, [*urls, "b.test"]) == (1, 5)
    assert add(database, []) == (0, 0)
    assert database.column("SELECT url FROM url JOIN crawler_queue USING (id) ORDER BY id") == [
        *urls,
        "b.test",
    ]


def test_a_long_list_of_long_urls(database):
    urls = [f"http://a.test/{number}/".ljust(8000 if number < 300 else 0, "é") for number in range(1100)]
    assert add(database, urls) == (1100, 0)
    assert database.value("SELECT MAX(CHAR_LENGTH(url)) FROM url") == 8000


def test_a_known_url_joins_the_crawl_and_is_queued_only_by_refetch(database):
    add(database, ["é.test", "other.test"], priority=3)
    database.execute("UPDATE url SET state = 'done'")
    query = "SELECT state, priority, crawl, id IN (SELECT id FROM crawler_queue) FROM url ORDER BY id"
    add(database, ["é.test"], crawl="second")
    assert database.rows(query)[0] == ("done", 3, "default", 0)
    assert database.column("SELECT kind FROM crawler_inbox WHERE crawl = 'second'") == ["submitted"]
    assert add(database, ["é.test"], refetch=True, priority=9) == (0, 1)
    assert database.rows(query) == [("queued", 9, "default", 1), ("done", 3, "default", 0)]


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("x" * 8001, {}),
        ("a\udcff", {}),
        ("a", {"crawl": "c" * 65}),
        ("a", {"crawl": ""}),
        ("a", {"priority": 2**31}),
    ],
    ids=["long", "bytes", "long crawl", "no crawl", "priority"],
)
def test_nothing_is_cut_to_fit(database, url, options):
    with pytest.raises(CrawlerError):
        add(database, ["fine.test", url], **options)
    assert database.value("SELECT COUNT(*) FROM url") == 0
