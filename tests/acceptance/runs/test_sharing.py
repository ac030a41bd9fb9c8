"""Crawls, and commands with different access, on one database."""

import pytest

from tests.support.live import Gate
from tests.support.servers.site import Reply, page
from tests.support.sites.changing import ChangingSite

ONE = ("--num-workers", 1)
PAGES = [f"/{number}" for number in range(12)]


def test_an_extractor_can_be_limited_to_one_crawl(client, crawler, site):
    web = ChangingSite(site, {"/hidden": []})
    web.page("/", body="<b>Bold</b><i>/hidden</i>")
    insert = (
        "INSERT INTO extractor (name, kind, expression, action, crawl) VALUES (%s, 'css', %s, %s, 'shop')"
    )
    client.execute(insert, "bold", "b", "store")
    client.execute(insert, "next", "i", "follow")
    crawler.run(site.url(), "--crawl", "other", *ONE, check=True)
    assert (client.rows("SELECT * FROM extracted"), web.requested()) == ([], ["/"])
    crawler.run(site.url(), "--crawl", "shop", *ONE, check=True)
    assert client.column("SELECT value FROM extracted") == ["Bold"]
    crawler.run(site.url(), "--crawl", "other", "--refetch", "--strict", *ONE, check=True)
    assert (client.site_pages("other"), client.site_pages("shop")) == ({"/": 0}, {"/": 0, "/hidden": None})
    crawler.run("drop", "shop", "--yes", check=True)
    assert client.rows("SELECT * FROM extracted") == []
    crawler.run(site.url(), "--crawl", "other", "--refetch", *ONE, check=True)
    assert client.column("SELECT changed_pages FROM run ORDER BY id") == [0, 0, 0]


@pytest.mark.parametrize("need", ["private", "login"])
def test_a_service_leaves_a_runs_urls_to_a_worker_that_has_its_access(client, crawler, site, tmp_path, need):
    def answer(hit):
        is_in = need == "private" or hit.headers.get("authorization") == "Bearer sesame-1234"
        return page("Inside", PAGES) if is_in else page("Log in")

    site.fallback(answer)
    gate = Gate(site, "/0")
    credentials = tmp_path / "credentials.toml"
    credentials.write_text(f'["{site.origin}"]\nbearer = "sesame-1234"\n')
    command = (site.url(), "--strict", *ONE, *(("--credentials", credentials) if need == "login" else ()))
    service_flags = (*ONE, *["--allow-private"] * (need == "login"))
    first = crawler.start(*command)
    gate.reached()
    first.kill()
    gate.open()
    crawler.start(*service_flags)
    client.wait_until(lambda: client.column("SELECT reason FROM host_wait") == [need])
    said = "has the run's credentials" if need == "login" else "may reach private addresses"
    assert f"{site.host}: waiting for a worker that {said}" in crawler.run("status").stdout
    result = crawler.run("--until-idle", "--strict", *service_flags)  # which does not wait for ever
    assert result.returncode == 3 and said in result.stdout
    crawler.run(*command, check=True)
    assert client.rows("SELECT state, pages FROM run") == [("complete", 13)]
    assert client.value("SELECT COUNT(*) FROM url WHERE title = 'Inside'") == 12


def test_allow_private_retries_what_was_refused(client, crawler, site, make_site):
    other = make_site("127.0.0.2")
    client.add(site.page("/", "Home"))
    client.add(other.page("/", "Other"))
    crawler.run("--until-idle", *ONE, check=True)
    assert client.column("SELECT error_code FROM url") == ["private_address"] * 2
    crawler.run("--until-idle", "--allow-private=127.0.0.1/32", *ONE, check=True)
    assert client.column("SELECT COALESCE(title, error_code) FROM url ORDER BY id") == [
        "Home",
        "private_address",
    ]


def test_a_summary_speaks_only_of_its_own_crawl(client, crawler, site):
    site.route("/theirs/failing", 500)
    client.add(site.page("/theirs/", "Theirs", ["/theirs/a", "/theirs/failing"]), crawl="theirs")
    site.page("/theirs/a", "Their page")
    client.execute("INSERT INTO crawl (name, scope) VALUES ('ours', 'prefix')")
    client.execute("UPDATE setting SET max_bytes = 2000, max_retries = 0")
    site.page("/ours/long", "Long", body="words " * 1000, delay=0.3)
    site.page("/ours/", "Ours", ["/ours/long", "/ours/missing"])
    said = crawler.run(site.url("/ours/"), "--crawl", "ours", *ONE, check=True).stdout
    assert client.value("SELECT COUNT(*) FROM url WHERE crawl = 'theirs' AND state <> 'queued'") == 3
    assert said.startswith("3 done, 0 queued, 0 failed, 0 skipped. This run made 3 fetches")
    assert "2 pages, 1 not found (404 or 410), 1 cut short." in said
    assert "heir" not in said and "http_error" not in said


@pytest.mark.portable
def test_drop_keeps_what_other_crawls_have_reached(client, crawler, site):
    links = {
        "/a/": ["/a/own", "/a/moved", "/shared/"],
        "/a/own": [],
        "/shared/": ["/shared/x"],
        "/shared/x": [],
    }
    web = ChangingSite(site, links)
    web.redirect("/a/moved", "/shared/x")
    crawler.run(
        f"{site.host}/a/", "--crawl", "a", "--archive", "--change-feed", "--exclude", "/no/", *ONE, check=True
    )
    crawler.run(site.url("/shared/"), "--crawl", "b", *ONE, check=True)
    client.add(site.url("/a/unseen"), crawl="a")
    refused = crawler.run("drop", "a")
    assert refused.returncode == 1 and "Nothing was deleted" in refused.stderr and "5 URLs" in refused.stderr
    said = crawler.run("drop", "a", "--yes", check=True).stdout
    assert "Kept for other crawls: 2 URLs." in said and "3 captures" in said
    assert client.rows("SELECT url, crawl, depth, title FROM url ORDER BY id") == [
        (site.url("/shared/"), "b", 0, "Page /shared/"),
        (site.url("/shared/x"), "b", 1, "Page /shared/x"),
    ]
    assert client.site_pages("b") == {"/shared/": 0, "/shared/x": 1}
    assert client.value("SELECT COUNT(*) FROM capture") == 5
    assert client.value("SELECT COUNT(DISTINCT run_id) FROM run_url") == 1
    named = """SELECT table_name FROM information_schema.columns
               WHERE table_schema = DATABASE() AND column_name = 'crawl'"""
    assert [
        table for table in client.column(named) if client.rows(f"SELECT 1 FROM {table} WHERE crawl = 'a'")
    ] == []
    assert "There is no crawl named 'a'" in crawler.run("drop", "a", "--yes").stderr


@pytest.mark.parametrize("through", ["command", "SQL"])
def test_drop_ends_an_endless_crawl_beside_running_workers(live, make_crawler, site, make_site, through):
    site.fallback(lambda hit: page("More", [f"/{int(hit.target[1:]) * 5 + step}" for step in range(1, 6)]))
    other = make_site()
    other.fallback(lambda hit: page("Stays", PAGES, delay=0.05) if hit.target != "/11" else Reply(404))
    live.execute("INSERT INTO crawl (name, detect_traps) VALUES ('endless', 0)")
    live.add(site.url("/0"), crawl="endless")
    live.wait_until(lambda: live.value("SELECT COUNT(*) FROM url") > 500)
    live.add(other.url())
    if through == "SQL":
        live.execute("UPDATE crawl SET dropping = 1 WHERE name = 'endless'")
        live.wait_until(lambda: live.column("SELECT name FROM crawl") == ["default"])
    else:
        make_crawler(live.url).run("drop", "endless", "--yes", check=True)
    live.idle()
    assert live.rows("SELECT crawl, state, COUNT(*) FROM url GROUP BY 1, 2") == [("default", "done", 13)]
    assert live.column("SELECT name FROM crawl") == ["default"]
