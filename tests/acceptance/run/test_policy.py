"""Policy lives in the database, and running workers follow it."""

import time

import pymysql
import pytest

from tests.support.live import requested
from tests.support.servers.site import page

pytestmark = pytest.mark.portable


def test_defaults(database):
    setting = (
        "delay, host_concurrency, max_retries, retry_interval, timeout, max_bytes, max_file_bytes, paused"
    )
    assert database.rows(f"SELECT {setting} FROM setting") == [(1, 1, 5, 10, 30, 16 << 20, 2 << 30, 0)]
    crawl = "name, scope, max_depth, max_pages, recrawl_after, check_external, archive, render, paused"
    assert database.rows(f"SELECT {crawl} FROM crawl") == [("default", "host", None, None, None, 0, 0, 0, 0)]


def test_a_typo_is_an_sql_error(database):
    for statement in (
        "UPDATE setting SET dealy = 2",
        "UPDATE setting SET delay = -1",
        "UPDATE setting SET host_concurrency = 0",
        "INSERT INTO setting (id) VALUES (2)",
        "UPDATE crawl SET scope = 'site'",
        "INSERT INTO host (name) VALUES ('http://a.test/')",
        "INSERT INTO host (name) VALUES ('A.test')",
        "INSERT INTO url (url, state) VALUES ('a.test', 'qeued')",
    ):
        with pytest.raises(pymysql.DatabaseError):
            database.execute(statement)


@pytest.mark.parametrize("table", ["setting", "crawl", "host"])
def test_pauses(live, site, make_site, table):
    live.execute("INSERT INTO host (name) VALUES (%s)", site.host)
    live.execute(f"UPDATE {table} SET paused = 1")
    live.add(site.page("/", title="Held") + "#typed")
    bystander = make_site().page("/")
    live.add(bystander, crawl="other")
    live.admitted()
    if table == "setting":
        time.sleep(0.3)  # nothing is to happen, so there is nothing to wait for
        assert live.row(bystander).state == "queued"
    else:
        live.ended(bystander)
    assert site.log == []
    live.execute(f"UPDATE {table} SET paused = 0")
    assert live.ended(site.url("/#typed")).title == "Held"


@pytest.mark.parametrize(
    ("slow", "quick"),
    [
        ("UPDATE setting SET delay = 3600", "UPDATE setting SET delay = 0"),
        ("INSERT INTO host (name, delay) VALUES ('{}', 3600)", "UPDATE host SET delay = NULL"),
        ("INSERT INTO host (name, delay) VALUES ('{}', 3600)", "DELETE FROM host"),
        ("UPDATE setting SET delay = 3600", "REPLACE INTO host (name, delay) VALUES ('{}', 0)"),
    ],
)
def test_a_shorter_delay_ends_a_wait_that_has_begun(live, site, slow, quick):
    live.execute(slow.format(site.host))
    live.add(site.page("/", links=["/next"]))
    live.ended(site.url("/"))
    waiting = "SELECT 1 FROM frontier WHERE host = %s AND due_at > UTC_TIMESTAMP() + INTERVAL 1 MINUTE"
    live.wait_until(lambda: live.rows(waiting, site.host))
    live.execute(quick.format(site.host))
    live.idle()
    assert requested(site) == ["/", "/next"]


def test_limits_apply_without_a_restart(live, site):
    live.execute("UPDATE setting SET max_bytes = 100, user_agent = 'changed/1', max_retries = 0")
    live.crawl(site.page("/large", title="Large", body="x" * 1000))
    live.execute("UPDATE setting SET timeout = 0.1")
    live.crawl(site.page("/slow", delay=60))
    assert live.rows("SELECT state, error_code, title FROM url ORDER BY id") == [
        ("done", "too_large", "Large"),
        ("failed", "timeout", None),
    ]
    assert {hit.headers["user-agent"] for hit in site.log} == {"changed/1"}


@pytest.mark.soak
@pytest.mark.parametrize("table", ["setting", "crawl", "host"])
def test_a_pause_and_its_end_are_felt_within_two_seconds(live, site, table):
    site.fallback(lambda hit: page(delay=0.02))
    live.execute("INSERT INTO host (name) VALUES (%s)", site.host)
    live.execute("INSERT INTO url (url) VALUES " + ", ".join(f"('{site.url()}{n}')" for n in range(3000)))
    site.wait_until(lambda: len(site.log) > 50)
    live.execute(f"UPDATE {table} SET paused = 1")
    paused_at = time.monotonic()
    time.sleep(5)
    count, stopped_after = len(site.log), site.log[-1].start - paused_at
    live.execute(f"UPDATE {table} SET paused = 0")
    resumed_at = time.monotonic()
    site.wait_until(lambda: len(site.log) > count)
    started_after = site.log[count].start - resumed_at
    print(f"{table}: stopped after {stopped_after:.2f} s, started after {started_after:.2f} s")
    assert max(stopped_after, started_after) < 2
