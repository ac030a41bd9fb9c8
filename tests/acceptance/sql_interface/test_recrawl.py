"""Fetching again: conditional requests, schedules, and the history that they leave."""

import itertools

from tests.support.manual import code_blocks
from tests.support.servers.site import Reply, page

MONDAY = "Mon, 05 Oct 2020 10:00:00 GMT"
WORKERS = ("--num-workers", 1, "--allow-private=127.0.0.1/32")


class Validating:
    """Serves pages as a server with validators does, and notes each body that it sends."""

    def __init__(self, site):
        self.site, self.bodies = site, []

    def serve(self, path, reply, etag=None, last_modified=None):
        reply.headers = {**dict(reply.headers), "ETag": etag, "Last-Modified": last_modified}

        def answer(hit):
            if (hit.headers.get("if-none-match"), hit.headers.get("if-modified-since")) == (
                etag,
                last_modified,
            ):
                return Reply(304)
            self.bodies.append(path)
            return reply

        return self.site.handle(path, answer)


def test_a_recrawl_of_an_unchanged_site_downloads_no_bodies(crawler, database, site, engine):
    server = Validating(site)
    paths = [f"/page/{number}" for number in range(20)]
    for path in paths:
        server.serve(path, page(path, ["/"], f"<b>{path}</b>"), etag=f'"{path}"')
    server.serve("/weak", page("Weak"), etag='W/"1"')
    server.serve("/dated", page("Dated"), last_modified=MONDAY)
    server.serve("/target", page("Target"), etag='"t"', last_modified=MONDAY)
    server.serve("/a.pdf", Reply(headers={"Content-Type": "application/pdf"}, body=b"%PDF-1"), etag='"p"')
    server.serve("/", page("Home", [*paths, "/weak", "/dated", "/moved", "/a.pdf"]), etag='"home"')
    site.redirect("/moved", "/target", 301)
    database.execute("INSERT INTO extractor (name, kind, expression) VALUES ('bold', 'css', 'b')")
    command = (site.host, "--num-workers", 2, "--engine", engine, "--store-text", "--download", "*.pdf")

    def stored():
        return [
            database.rows(f"SELECT {columns} FROM {table} ORDER BY 1, 2")
            for table, columns in {
                "url": "id, url, state, http_status, error_code, title, content_type, final_id, changed_at",
                "link": "src_id, position, dst_id",
                **dict.fromkeys(["document", "extracted", "extracted_history", "page_text", "file"], "*"),
            }.items()
        ]

    crawler.run(*command, check=True)
    assert len(server.bodies) == 25
    before, last_id = stored(), database.value("SELECT MAX(id) FROM fetch_log")
    assert all(before)
    server.bodies.clear()

    crawler.run(*command, "--refetch", check=True)

    assert server.bodies == []
    log = """SELECT http_status, COUNT(*), SUM(bytes), SUM(changed) FROM fetch_log WHERE id > %s
             GROUP BY 1 ORDER BY 1"""
    assert database.rows(log, last_id) == [(301, 1, 0, 0), (304, 25, 0, 0)]
    assert stored() == before


def test_recrawl_after_repeats_and_changed_at_follows_content(crawler, database, site, without_waiting):
    def row(path):
        return database.dicts("SELECT * FROM url WHERE url = %s", site.url(path))[0]

    def wait_for_fetches(path, more):
        count = "SELECT COUNT(*) FROM fetch_log f JOIN url u ON u.id = f.url_id WHERE u.url = %s"
        wanted = database.value(count, site.url(path)) + more
        database.wait_until(lambda: database.value(count, site.url(path)) >= wanted)

    nonces = itertools.count()
    noise = '<meta name="csrf-token" content="{0}"><script>var id = {0}</script><!-- {0} -->'
    site.handle(
        "/noisy", lambda hit: page("Noisy", head=noise.format(n := next(nonces)), headers={"ETag": f'"{n}"'})
    )
    server = Validating(site)
    server.serve("/", page("Home", ["/noisy"]), etag='"1"')
    database.execute("UPDATE crawl SET recrawl_after = 0.5")
    database.execute("INSERT INTO url (url) VALUES (%s)", site.url("/"))
    crawler.start(*WORKERS)

    wait_for_fetches("/noisy", 2)
    wait_for_fetches("/", 1)
    assert server.bodies == ["/"]
    for path in ("/", "/noisy"):
        first = database.value("SELECT MIN(fetched_at) FROM fetch_log WHERE url_id = %s", row(path)["id"])
        assert row(path)["changed_at"] == first < row(path)["fetched_at"]
    starts = [hit.start for hit in site.hits("/noisy")]
    assert min(later - earlier for earlier, later in itertools.pairwise(starts)) > 0.45

    before = row("/")["changed_at"]
    site.page("/added", "Added")
    server.serve("/", page("New home", ["/noisy", "/added"]), etag='"2"')
    wait_for_fetches("/added", 1)
    assert row("/")["changed_at"] > before
    (since_last_week,) = code_blocks("recrawl.md", "What changed")[:1]
    assert database.rows(since_last_week) == [(site.url("/"), row("/")["changed_at"], "Home", "New home")]

    database.execute("UPDATE crawl SET recrawl_after = NULL")
    database.wait_until(
        lambda: database.rows("SELECT queued, next_fetch_at FROM crawl_progress") == [(0, None)]
    )


def test_next_fetch_at_on_a_row_fetches_it_once_more(crawler, database, site):
    site.page("/", "Home", ["/due", "/not-due"])
    site.page("/due", "Before")
    crawler.run(site.url("/"), *WORKERS, check=True)
    site.page("/due", "After")
    schedule = "UPDATE url SET next_fetch_at = UTC_TIMESTAMP(3) + INTERVAL %s DAY WHERE url = %s"
    database.execute(schedule, 0, site.url("/due"))
    database.execute(schedule, 1, site.url("/not-due"))

    crawler.run("--until-idle", *WORKERS, check=True)

    assert sorted(site.targets()) == ["/", "/due", "/due", "/not-due", "/robots.txt"]
    assert database.column("SELECT url FROM url WHERE next_fetch_at IS NOT NULL") == [site.url("/not-due")]
    assert database.rows("SELECT old_title, title FROM page_change") == [("Before", "After")]


def test_the_adaptive_interval_follows_how_often_a_page_changes(crawler, database, site, without_waiting):
    editions = itertools.count()
    site.handle("/news", lambda hit: page("news", body=f"Edition {next(editions)}"))
    site.page("/still", "still")
    Validating(site).serve("/tagged", page("tagged"), etag='"1"')
    database.execute("UPDATE crawl SET recrawl_after = 8000, recrawl_adaptive = 1")
    for path in ("/news", "/still", "/tagged"):
        database.execute("INSERT INTO url (url) VALUES (%s)", site.url(path))
    crawler.start(*WORKERS)

    rounds = []
    for _ in range(8):
        database.wait_until(lambda: not database.value("SELECT COUNT(*) FROM crawler_queue"))
        rounds.append(
            database.column("SELECT TIMESTAMPDIFF(SECOND, fetched_at, next_fetch_at) FROM url ORDER BY title")
        )
        database.execute("UPDATE url SET state = 'queued', next_fetch_at = NULL")

    news, still, tagged = zip(*rounds, strict=True)
    assert news == (8000, 4000, 2000, 1000, 1000, 1000, 1000, 1000)
    assert still == tagged == (8000, 12000, 18000, 27000, 40500, 60750, 64000, 64000)


def test_fetch_log_is_kept_for_as_long_as_the_setting_says(crawler, database, site):
    id = database.insert("INSERT INTO url (url, state) VALUES (%s, 'done')", site.url("/old"))
    insert = """INSERT INTO fetch_log (url_id, fetched_at, duration_ms, bytes)
                VALUES (%s, UTC_TIMESTAMP() - INTERVAL %s DAY, 1, 1)"""
    database.execute(insert, id, 31)
    for _ in range(11):  # more than one batch
        database.execute(
            "INSERT INTO fetch_log (url_id, fetched_at, duration_ms, bytes) "
            "SELECT url_id, fetched_at, 1, 1 FROM fetch_log"
        )
    database.execute(insert, id, 29)
    ages = "SELECT DISTINCT TIMESTAMPDIFF(DAY, fetched_at, UTC_TIMESTAMP(3)) FROM fetch_log ORDER BY 1"
    crawler.run(site.page("/"), *WORKERS, check=True)
    assert database.value("SELECT COUNT(*) FROM fetch_log") == 2048 + 2

    crawler.start("--fetch-log-days", 30, *WORKERS)

    database.wait_until(lambda: database.column(ages) == [0, 29])
