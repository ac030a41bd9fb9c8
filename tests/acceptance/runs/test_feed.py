"""The change feed."""

import random
import signal
import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.support.servers.site import Reply, page
from tests.support.sites.changing import ChangingSite

ARTICLE = "<main><h1>Pears</h1><p>{}</p><p>They keep for a week in a cool and dark place.</p></main>"


def refetch(live):
    live.execute("UPDATE url SET state = 'queued'")
    live.idle()
    return live.news()


@pytest.mark.portable
def test_without_runs(live, site):
    paths = ["/edited", "/deleted", "/moved", "/failing", "/away"]
    web = ChangingSite(site, {"/": [*paths, "/missing"], "/target": []} | dict.fromkeys(paths, ()))
    web.sitemap(["/edited"])
    live.execute("UPDATE crawl SET change_feed = 1")
    live.crawl(site.host)
    assert live.news() == sorted(("new", path) for path in ["/", *paths])
    working = dict(web.replies)
    web.page("/edited", body="New words")
    web.redirect("/moved", "/target")
    web.redirect("/away", "/", 302)
    web.replies |= {"/deleted": Reply(410), "/failing": Reply(500)}
    assert refetch(live) == [
        ("changed", "/edited"),
        ("new", "/target"),
        ("removed", "/deleted"),
        ("removed", "/moved"),
    ]
    assert refetch(live) == []
    web.replies = working
    assert refetch(live) == [("changed", "/edited"), ("new", "/deleted"), ("new", "/moved")]
    assert live.rows("SELECT * FROM run") == []


def test_switched_on_later_it_reports_only_what_changes_from_then_on(live, site):
    web = ChangingSite(site, {"/": ["/a"], "/a": []})
    live.crawl(site.url())
    assert live.rows("SELECT * FROM announced_page") == []
    live.execute("UPDATE crawl SET change_feed = 1")
    web.page("/a", body="Edited")
    assert refetch(live) == [("changed", "/a")]


def test_the_main_content_and_extracted_values_decide_for_each_crawl(live, site):
    web = ChangingSite(site)

    def serve(text="Pears are picked while they are hard.", date="Monday", stock=3):
        web.page("/", body=f"{ARTICLE.format(text)}<footer data-stock={stock}>{date}</footer>")

    def changed():
        live.execute("DELETE FROM change_feed")
        refetch(live)
        return sorted(live.column("SELECT crawl FROM change_feed WHERE kind = 'changed'"))

    live.execute(
        """INSERT INTO crawl (name, change_feed, markdown) VALUES ('plain', 1, 0), ('text', 1, 1), ('shop',
           1, 1)"""
    )
    live.execute(
        """INSERT INTO extractor (name, kind, expression, crawl) VALUES ('stock', 'css',
           'footer::attr(data-stock)', 'shop')"""
    )
    serve()
    for crawl in ("shop", "text", "plain"):
        live.execute("INSERT IGNORE INTO url (url, crawl) VALUES (%s, %s)", site.url(), crawl)
        live.idle()
    assert live.rows("SELECT crawl, kind FROM change_feed ORDER BY seq") == [
        ("shop", "new"),
        ("text", "new"),
        ("plain", "new"),
    ]
    serve(date="Tuesday")
    assert changed() == ["plain"]
    serve(date="Tuesday", stock=2)
    assert changed() == ["shop"]
    serve("Pears ripen best off the tree.", "Tuesday", 2)
    assert changed() == ["plain", "shop", "text"]


def test_old_rows_go_and_their_numbers_are_not_used_again(live, site):
    web = ChangingSite(site, {"/": []})
    live.execute("UPDATE crawl SET change_feed = 1")
    live.crawl(site.url())
    last = live.value("SELECT seq FROM change_feed")
    live.execute("UPDATE change_feed SET changed_at = changed_at - INTERVAL 8 DAY")
    live.execute("UPDATE setting SET change_feed_days = 7")
    live.run()  # wakes the workers
    live.wait_until(lambda: not live.rows("SELECT * FROM change_feed"))
    web.page("/", body="Edited")
    refetch(live)
    live.execute("UPDATE setting SET change_feed_days = NULL")
    assert live.column("SELECT seq FROM change_feed") == [last + 1]


@pytest.mark.portable
@pytest.mark.parametrize(("pages", "kills"), [(600, 3), pytest.param(5000, 30, marks=pytest.mark.soak)])
def test_a_polling_reader_sees_each_change_once_through_kills(crawler, client, make_site, pages, kills):
    edition, chance = ["first"], random.Random(13)
    sites = [make_site(f"127.0.0.{number}") for number in range(1, 11)]
    for site in sites:
        site.fallback(lambda hit: page(hit.target, body=edition[0], delay=0.01))
    urls = [sites[number % 10].url(f"/{number}") for number in range(pages)]
    client.execute("UPDATE setting SET host_concurrency = 2, lease_seconds = 15")
    client.execute("UPDATE crawl SET change_feed = 1")
    running = crawler.start("--num-workers", 6, "--allow-private")
    seen, is_over, reader = [], threading.Event(), client.connect(autocommit=True).cursor()

    def poll():
        while not is_over.wait(0.005):
            reader.execute(
                "SELECT seq, url, kind FROM change_feed WHERE seq > %s ORDER BY seq",
                [seen[-1][0] if seen else 0],
            )
            seen.extend(reader.fetchall())

    def work_through(start):
        for kill in range(1, kills + 1):
            client.wait_until(lambda kill=kill: len(seen) >= start + pages * kill // (kills + 1))
            with suppress(psutil.NoSuchProcess):
                chance.choice(running.children()).send_signal(signal.SIGKILL)
        client.idle()

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        client.execute(f"INSERT INTO url (url) VALUES {', '.join(['(%s)'] * pages)}", *urls)
        work_through(0)
        edition[0] = "second"
        client.execute("UPDATE url SET state = 'queued'")
        work_through(pages)
        last = client.value("SELECT MAX(seq) FROM change_feed")
        client.wait_until(lambda: seen[-1][0] == last)
    finally:
        is_over.set()
        thread.join()
    assert "ended with status -9" in running.output
    assert Counter(row[1:] for row in seen) == {(url, kind): 1 for url in urls for kind in ("new", "changed")}
