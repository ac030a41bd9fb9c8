"""A SELECT and the crawl never block each other, and a locked row holds up only the pages that need it."""

import pytest

from crawler.rules.keys import url_hash
from tests.support.live import Gate, repeated, requested

LEVELS = pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
READ = ("url", "crawler_queue", "page", "link", "fetch_log", "setting", "crawl", "host")


def chain(site, name, length=4):
    """Pages that are found one after the other. Returns the first and the last."""
    urls = [site.page(f"/{name}{n}", links=[f"/{name}{n + 1}"] * (n < length)) for n in range(length + 1)]
    return urls[0], urls[-1]


@pytest.mark.portable
@LEVELS
def test_selects_in_an_open_transaction(live, site, isolation):
    first, last = chain(site, "p")
    gate = Gate(site, "/", links=[first])
    live.add(gate.url)
    gate.reached()
    analyst = live.begin(isolation)
    for table in READ:
        analyst.execute(f"SELECT * FROM {table}")
    gate.open()
    live.ended(last)
    analyst.execute("SELECT COUNT(*) FROM page")
    assert analyst.fetchone()[0] == (0 if isolation == "REPEATABLE READ" else 6)


@pytest.mark.portable
def test_no_row_is_locked_during_a_fetch(live, site):
    gate = Gate(site, "/")
    live.add(gate.url)
    gate.reached()
    user = live.begin()
    for table in ("url", "crawler_queue"):
        assert user.execute(f"SELECT id FROM {table} FOR UPDATE NOWAIT") == 1


@pytest.mark.portable
@LEVELS
@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM url WHERE id = %s FOR UPDATE",
        "UPDATE url SET priority = 1 WHERE id = %s",
        "UPDATE url SET state = 'queued' WHERE id = %s",
    ],
)
def test_a_locked_row_holds_up_only_itself(live, site, isolation, statement):
    gate = Gate(site, "/", links=["/behind"])
    first, last = chain(site, "p")
    site.page("/p1", links=["/", "/p2"])  # a link to the locked row needs no lock
    id = live.add(gate.url)
    gate.reached()
    user = live.begin(isolation)
    user.execute(statement, [id])
    gate.open()
    live.add(first)
    live.ended(last)
    assert live.row(gate.url).state == "queued"
    user.execute("ROLLBACK")
    live.idle()
    assert live.row(gate.url).title == "Answer 1"
    assert "/behind" in requested(site)
    assert not repeated(site)


@pytest.mark.portable
def test_an_open_delete_holds_up_only_its_row(live, site):
    gate = Gate(site, "/")
    first, last = chain(site, "p")
    id = live.add(gate.url)
    gate.reached()
    user = live.begin()
    user.execute("DELETE FROM url WHERE id = %s", [id])
    gate.open()
    live.add(first)
    live.ended(last)
    user.execute("ROLLBACK")
    assert live.ended(gate.url).title == "Answer 1"


@pytest.mark.parametrize(
    ("isolation", "ending"),
    [pytest.param("REPEATABLE READ", "COMMIT", marks=pytest.mark.portable), ("READ COMMITTED", "ROLLBACK")],
)
def test_an_uncommitted_insert_of_a_linked_url(live, site, isolation, ending):
    user = live.begin(isolation)
    user.execute("INSERT INTO url (url) VALUES (%s)", [site.page("/wanted", title="Wanted")])
    first, last = chain(site, "p")
    site.page("/needs", links=["/wanted"])
    live.add(site.page("/", links=["/needs", first]))
    live.ended(last)
    assert "/wanted" not in requested(site)
    user.execute(ending)
    live.idle()
    assert live.row(site.url("/wanted")).title == "Wanted"
    assert not repeated(site)


def test_a_spelling_and_a_redirect_wait_for_an_uncommitted_target(live, site):
    user = live.begin()
    user.execute("INSERT INTO url (url) VALUES (%s)", [site.page("/wanted", title="Wanted")])
    sources = [site.url("/wanted#typed"), site.redirect("/moved", "/wanted")]
    first, last = chain(site, "p")
    for url in (*sources, first):
        live.add(url)
    live.ended(last)
    user.execute("COMMIT")
    assert [live.ended(url).title for url in sources] == ["Wanted"] * 2
    assert not repeated(site)


def test_an_open_upsert_holds_up_few_urls(live, site):
    """At any isolation level, it locks the gap before its row in the unique key."""
    known = min((site.url(f"/known{n}") for n in range(40)), key=url_hash)
    live.crawl(known)
    found = sorted((site.url(f"/{n}") for n in range(2000)), key=url_hash)
    in_gap, free = [url for url in found[:1] if url_hash(url) < url_hash(known)], found[-1]
    gate = Gate(site, "/", links=[*in_gap, free])
    live.add(gate.url)
    gate.reached()
    user = live.begin()
    user.execute("INSERT INTO url (url) VALUES (%s) ON DUPLICATE KEY UPDATE state = 'queued'", [known])
    gate.open()
    live.ended(free)
    user.execute("COMMIT")
    live.idle()
    assert all(live.row(url).state == "done" for url in in_gap)


def test_a_locked_gap_holds_up_only_the_urls_that_fall_into_it(live, site):
    """Under REPEATABLE READ, `WHERE url =` also locks the gaps beside the row in the index of URLs."""
    live.crawl(*(site.page(path) for path in ("/a", "/b", "/c", "/d", "/e")))
    first, last = chain(site, "p")
    gate = Gate(site, "/z", links=["/b-in-the-gap", first])
    live.add(gate.url)
    gate.reached()
    user = live.begin("REPEATABLE READ")
    user.execute("SELECT * FROM url FORCE INDEX (url_by_text) WHERE url = %s FOR UPDATE", [site.url("/b")])
    gate.open()
    live.ended(last)
    assert "/b-in-the-gap" not in requested(site)
    user.execute("COMMIT")
    live.ended(site.url("/b-in-the-gap"))


def test_a_lock_that_stops_every_insert_loses_nothing(live, site):
    first, last = chain(site, "p")
    gate = Gate(site, "/", links=[first])
    live.add(gate.url)
    gate.reached()
    user = live.begin("REPEATABLE READ")
    user.execute("UPDATE url SET priority = 1 WHERE id = 1000000000000")  # locks the end of the table
    gate.open()
    assert live.ended(gate.url).title == "Answer 1"  # though no URL can be inserted
    user.execute("COMMIT")
    live.ended(last)
    assert not repeated(site)


@pytest.mark.portable
@LEVELS
def test_uncommitted_policy_neither_counts_nor_blocks(live, site, isolation):
    live.crawl(site.page("/"))
    user = live.begin(isolation)
    for table in ("setting", "crawl", "host"):
        user.execute(f"UPDATE {table} SET paused = 1")
    first, last = chain(site, "p")
    live.add(first)
    live.ended(last)


def test_the_sql_command_reads_committed(crawler, database):
    variable = "tx_isolation" if database.is_mariadb else "transaction_isolation"
    assert "READ-COMMITTED" in crawler.run("sql", f"SELECT @@{variable}", check=True).stdout
