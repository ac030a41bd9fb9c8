"""What a crawl with --archive writes."""

import base64
import gzip
import random
from email.utils import formatdate
from mimetypes import guess_type
from pathlib import Path

import brotli
import pytest

from tests.support.archive import all_records, check_archive, warcs
from tests.support.servers.site import Reply, page

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")


@pytest.fixture
def storage(crawler):
    return crawler.directory / "crawl-data" / "storage"


@pytest.mark.portable
def test_every_kind_of_answer_is_archived_and_an_unchanged_one_is_a_revisit(crawler, database, site, storage):
    film, packed = random.Random(0).randbytes(1_500_000), gzip.compress(b"<title>Packed</title>")
    site.route("/packed", headers={"Content-Encoding": "gzip", "X-Name": "caf\xe9; a=\xff"}, body=packed)
    site.route("/chunked", headers={"Content-Type": "image/png"}, body=[b"3\r\none", b"\r\n0\r\n\r\n"])
    site.route("/film", headers={"Content-Type": "video/mp4"}, body=film)
    site.raw("/cut", b"HTTP/1.0 200\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\nhalf")
    site.handle("/cached", lambda hit: Reply(304 if "if-none-match" in hit.headers else 200, {"ETag": '"1"'}))
    site.handle("/changing", lambda hit: page(f"Visit {len(site.hits('/changing'))}"))
    site.redirect("/moved", "/packed")
    site.page("/gone", "Gone", status=404)
    site.page("/down", "Down", status=503)
    expected = {
        "/packed": [(200, 0), (200, 1)],
        "/chunked": [(200, 0), (200, 1)],
        "/film": [(200, 0), (200, 1)],
        "/cut": [(200, 0), (200, 0)],
        "/cached": [(200, 0), (304, 1)],
        "/changing": [(200, 0), (200, 0)],
        "/moved": [(302, 0), (302, 0)],
        "/gone": [(404, 0), (404, 1)],
        "/down": [(503, 0), (503, 0)],
    }
    site.page("/", links=list(expected))
    database.execute("UPDATE setting SET max_retries = 0")
    crawler.run(site.url(), "--archive", "--num-workers", 1, check=True)
    crawler.run(site.url(), "--refetch", "--num-workers", 1, check=True)

    check_archive(database, storage)
    query = "SELECT http_status, revisit FROM capture WHERE url = %s ORDER BY id"
    assert {path: database.rows(query, site.url(path)) for path in expected} == expected
    joined = "SELECT COUNT(*) FROM capture JOIN fetch_log USING (url_id, fetched_at)"
    assert database.value(joined) == database.value("SELECT COUNT(*) FROM fetch_log") == 20

    records = all_records(storage)
    by_kind = {(each.type, each.url.removeprefix(site.origin)): each for each in records if each.url}
    assert sum(each.type == "request" for each in records) == 20
    assert by_kind["response", "/packed"].payload == packed
    assert by_kind["response", "/packed"].http["X-Name"] == "caf\xe9; a=\xff"
    assert by_kind["response", "/chunked"].payload == b"3\r\none\r\n0\r\n\r\n"
    assert "Transfer-Encoding" not in by_kind["response", "/chunked"].http
    assert by_kind["response", "/cut"].fields["WARC-Truncated"] == "disconnect"
    assert by_kind["revisit", "/cached"].fields["WARC-Profile"].endswith("/1.1/revisit/server-not-modified")
    assert (
        by_kind["revisit", "/film"].fields["WARC-Profile"].endswith("/1.1/revisit/identical-payload-digest")
    )
    assert sum(path.stat().st_size for path in warcs(storage)) < 1.1 * len(film)
    assert not [*storage.glob("incoming/*"), *storage.parent.glob("spool/*")]

    database.execute("DELETE FROM url")
    assert database.rows("SELECT COUNT(*), COUNT(url_id) FROM capture") == [(20, 0)]


def test_no_cookie_or_credential_is_written_even_if_the_server_repeats_it(crawler, database, site, storage):
    password, key, session = "correct-horse-battery", "k3y-of-the-api", "5e55105e55105e55105e"
    basic = base64.b64encode(f"ann:{password}".encode()).decode()

    def echo(coding, compress, padding=0, kind="text/html"):
        headers = {"Content-Type": kind, "Content-Encoding": coding}
        return lambda hit: Reply(
            200,
            headers | {"X-Echo": f"{hit.headers['authorization']} {hit.headers['cookie']}"},
            compress(bytes(padding) + b"standard " + hit.head + bytes(padding)),
        )

    site.handle("/plain", echo(None, bytes))
    site.handle("/gzip", echo("gzip", gzip.compress))
    site.handle("/br", echo("br", brotli.compress))
    site.handle("/spooled", echo("gzip", lambda data: [gzip.compress(data)], 0, "image/png"))
    for number in range(3):  # each puts another part of the echo across the border of two pieces
        site.handle(f"/large{number}", echo(None, bytes, 2**20 - 200 - 60 * number, "image/png"))
    clean = site.route(
        "/clean", headers={"Content-Encoding": "gzip"}, body=gzip.compress(b"standard", mtime=0)
    )
    cookies = [("Set-Cookie", f"id={session}"), ("Set-Cookie", "theme=standard")]
    echoes = ["/plain", "/gzip", "/br", "/spooled", "/large0", "/large1", "/large2"]
    site.page("/", links=[*echoes, clean], headers=cookies)
    secrets = f"{site.origin} basic ann:{password}\n{site.origin} X-Odd: {key}"
    crawler.run(site.url(), "--archive", "--num-workers", 1, env={"CRAWLER_CREDENTIALS": secrets}, check=True)

    assert all(each.encode() in site.hits("/br")[0].head for each in (basic, key, session, "theme=standard"))
    check_archive(database, storage)
    written = b"".join(gzip.decompress(path.read_bytes()) for path in warcs(storage))
    assert [
        each for each in (password, basic, key, session, "theme=standard") if each.encode() in written
    ] == []
    responses = {each.url: each for each in all_records(storage) if each.type == "response"}
    for path in echoes:
        assert f"standard GET {path} HTTP/1.1".encode() in responses[site.url(path)].payload
        assert "Content-Encoding" not in responses[site.url(path)].http
    assert responses[clean].payload == gzip.compress(b"standard", mtime=0)


def test_a_page_whose_row_is_locked_is_written_once(crawler, database, site, storage):
    client = database.connect()

    def lock_the_row(hit):
        client.cursor().execute("SELECT id FROM url WHERE id = %s FOR UPDATE", [locked])
        return page("Locked")

    database.execute("UPDATE setting SET delay = 0")
    locked = database.insert("INSERT INTO url (url) VALUES (%s)", site.handle("/locked", lock_the_row))
    running = crawler.start("--archive", "--allow-private", "--num-workers", 1)
    site.wait_for("/locked")
    for number in range(1, 3):  # each of these takes the waiting page through another batch
        database.execute("INSERT INTO url (url) VALUES (%s)", site.page(f"/{number}"))
        database.wait_until(lambda number=number: database.value("SELECT COUNT(*) FROM capture") == number)
    client.rollback()
    database.wait_until(lambda: database.value("SELECT COUNT(*) FROM capture") == 3)
    running.stop()
    assert sum(each.type in ("response", "revisit") for each in all_records(storage)) == 3
    check_archive(database, storage)


def test_after_kill_9_and_a_restart_every_file_is_whole(crawler, database, site, storage):
    def numbered(hit):
        number = int(hit.target[1:] or 0)
        links = [f"/{child}" for child in range(4 * number + 1, 4 * number + 5) if child < 240]
        return page(str(number), links, random.Random(number).randbytes(20_000).hex(), delay=0.01)

    site.fallback(numbered)
    arguments = site.url(), "--archive", "--num-workers", 2, "--host-concurrency", 4
    for captures in (30, 100):
        running = crawler.start(*arguments)
        database.wait_until(
            lambda captures=captures: database.value("SELECT COUNT(*) FROM capture") >= captures
        )
        running.kill()
        # A kill seldom lands inside a write, so this does to the open files what it would have done.
        markers = list(storage.glob("incoming/*.open"))
        assert markers
        for marker in markers:
            with (storage / "warc" / marker.stem).open("ab") as file:
                file.write(gzip.compress(b"WARC/1.1\r\n" + random.Random(1).randbytes(9000))[:5000])
    crawler.run(*arguments, check=True)

    check_archive(database, storage)
    assert database.rows("SELECT COUNT(*), COUNT(DISTINCT url_id) FROM capture") == [(240, 240)]
    assert not list(storage.glob("incoming/*"))


@pytest.mark.skipif(not MANUAL.is_dir(), reason="needs Debian's postgresql-doc-15")
@pytest.mark.soak
@pytest.mark.parametrize("has_validators", [True, False])
@pytest.mark.timeout(900)
def test_a_second_capture_of_the_postgresql_manual_adds_under_a_quarter(
    crawler, database, site, storage, has_validators
):
    def serve_file(hit):
        path = MANUAL / hit.target[1:]
        if not path.is_file():
            return None
        headers = {"Server": "nginx/1.22.1", "Date": formatdate(usegmt=True), "Connection": "keep-alive"}
        if has_validators:
            headers |= {
                "Last-Modified": formatdate(0, usegmt=True),
                "ETag": f'"65a1f0c2-{path.stat().st_size:x}"',
            }
        if "if-none-match" in hit.headers:
            return Reply(304, headers)
        return Reply(200, headers | {"Content-Type": guess_type(path)[0]}, path.read_bytes())

    site.fallback(serve_file)
    sizes = []
    for flag in ("--archive", "--refetch"):
        flags = flag, "--num-workers", 1, "--host-concurrency", 8, "--engine", "curl"
        crawler.run(site.url("/index.html"), *flags, check=True, timeout=400)
        sizes.append(sum(path.stat().st_size for path in warcs(storage)))
    pages = len(list(MANUAL.glob("*.html")))
    print(f"{pages} pages: {sizes[0]:,} bytes, and the second capture added {sizes[1] / sizes[0] - 1:.1%}")
    query = "SELECT revisit, COUNT(*) FROM capture WHERE url LIKE '%.html' AND bytes GROUP BY 1 ORDER BY 1"
    assert database.rows(query) == [(0, pages), (1, pages)]
    assert sizes[1] < 1.25 * sizes[0]
