"""A page's result, links and dequeue commit together, once, and only under the worker's lease."""

import random
import signal

import pytest

from tests.support.live import Gate, requested
from tests.support.servers.site import Reply, page

PAGES = 120
TABLES = {
    "url": """SELECT u.url, u.title, u.crawl, u.state, u.http_status, u.error_code, u.fail_cnt, u.depth,
                     u.content_type, u.redirect_to, f.url FROM url u LEFT JOIN url f ON f.id = u.final_id""",
    "page": "SELECT url, title, http_status, description, content_hash FROM page",
    "link": """SELECT s.url, dst_url, d.url, kind, anchor, position
               FROM link JOIN url s ON s.id = src_id LEFT JOIN url d ON d.id = dst_id""",
    "fetch_log": """SELECT url, l.http_status, l.error_code, l.title, content_hash
                    FROM fetch_log l JOIN url u ON u.id = url_id""",
    "extracted": "SELECT url, name, position, value FROM extracted JOIN url u ON u.id = url_id",
    "extracted_history": "SELECT url, name, value FROM extracted_history JOIN url u ON u.id = url_id",
    "crawler_queue": "SELECT id FROM crawler_queue",
}
# One statement sees one moment. Every page has a link, so each of these is a half-recorded page.
TORN = """SELECT u.url FROM url u LEFT JOIN crawler_queue q ON q.id = u.id
          WHERE (u.state = 'queued') <> (q.id IS NOT NULL) OR (u.final_id = u.id AND u.http_status = 200 AND (
            NOT EXISTS (SELECT 1 FROM link WHERE src_id = u.id)
            OR EXISTS (SELECT 1 FROM link WHERE src_id = u.id AND dst_id IS NULL)))"""


def weave(site):
    chance = random.Random(2)
    for number in range(PAGES):
        targets = [2 * number + 1, 2 * number + 2, *chance.sample(range(PAGES), 3)]
        links = [f"/{'moved/' * (target % 9 == 4)}{target}" for target in targets if target < PAGES]
        site.page(f"/{number}", f"Page {number}", [*links, f"/missing{number % 3}"], delay=0.01)
        site.redirect(f"/moved/{number}", f"/{number}", 301)


@pytest.mark.portable
def test_five_kills_of_the_process_group_change_nothing(client, crawler, site):
    weave(site)
    client.execute("UPDATE setting SET host_concurrency = 4")
    client.execute("INSERT INTO extractor (name, kind, expression) VALUES ('t', 'css', 'title')")
    command = ("--num-workers", 2, site.url("/0#typed"))

    def tables():
        return {name: sorted(client.rows(query), key=repr) for name, query in TABLES.items()}

    crawler.run(*command, check=True)
    undisturbed = tables()
    assert len(undisturbed["page"]) == PAGES + 3
    client.execute("DELETE FROM url")
    for _ in range(5):
        goal = len(site.log) + PAGES // 7
        running = crawler.start(*command)
        site.wait_until(lambda goal=goal: len(site.log) >= goal, timeout=60)
        running.kill()
        assert client.rows("SELECT 1 FROM crawler_queue"), "the kill came after the end"
        assert client.rows(TORN) == []
    crawler.run(*command, check=True)
    assert tables() == undisturbed


@pytest.mark.portable
def test_a_reader_never_sees_half_a_page(live, site):
    weave(site)
    live.execute("UPDATE setting SET host_concurrency = 4")
    live.add(site.url("/0"))

    def is_whole_and_done():
        assert live.rows(TORN) == []
        return not live.rows("SELECT 1 FROM crawler_queue")

    live.wait_until(is_whole_and_done)
    assert live.value("SELECT COUNT(*) FROM page") == PAGES + 3


def test_a_worker_that_lost_its_lease_records_nothing(client, crawler, site):
    client.execute("UPDATE setting SET lease_seconds = 60")
    late = Gate(site, "/", links=["/late"])
    client.add(late.url)
    frozen = crawler.start("--num-workers", 1, "--allow-private")
    late.reached()

    def freeze_between_transactions():
        frozen.signal_group(signal.SIGSTOP)
        if client.rows("SELECT id FROM worker FOR UPDATE SKIP LOCKED"):
            return True
        frozen.signal_group(signal.SIGCONT)
        return False

    client.wait_until(freeze_between_transactions)
    client.execute("UPDATE worker SET lease_until = '2000-01-01'")  # as if a minute had gone by
    successor = Gate(site, "/")
    crawler.start("--num-workers", 1, "--allow-private")
    successor.reached(2)
    late.open()
    frozen.signal_group(signal.SIGCONT)
    frozen.stop()
    assert client.rows("SELECT url, state FROM url") == [(late.url, "queued")]
    successor.open()
    client.idle()
    assert client.column("SELECT title FROM fetch_log") == ["Answer 2"]


def test_a_saturated_bloom_filter_drops_nothing(client, crawler, site):
    site.fallback(lambda hit: Reply(body="<title>Leaf</title>"))
    for hub in range(5):
        site.page(f"/{hub}", links=[f"/{hub + 1}", *(f"/{hub}/{leaf}" for leaf in range(20))])
    crawler.run("--num-workers", 1, "--bloom-capacity", 1, site.url("/0"), check=True)
    assert len(set(requested(site))) == 106


@pytest.mark.portable
def test_no_cache_hides_a_deleted_url(live, site):
    site.handle("/", lambda hit: page("Home", ["/a"], body=str(len(site.log))))
    live.crawl(site.url("/"))
    for round in range(2, 6):
        live.execute("DELETE FROM url WHERE url = %s", site.url("/a"))
        live.execute("UPDATE url SET state = 'queued'")
        live.idle()
        assert len(site.hits("/a")) == round
