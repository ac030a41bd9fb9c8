"""Plugins and the examples, through the installed command."""

import io
import re
import zipfile

import pytest

from tests.support.manual import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
FAULTY = """
import sys
from crawler.plugins import Document, Link, LinkKind, hookimpl

def fail_at(url, path):
    if url.endswith(path):
        raise ValueError("no luck")

@hookimpl
def filter_url(source_url):
    fail_at(source_url, "/filter")

@hookimpl
def prioritize_url(source_url):
    fail_at(source_url, "/prioritize")
    return "high" if source_url.endswith("/priority-type") else None

@hookimpl
def alter_request(url, headers):
    fail_at(url, "/alter")
    headers["X-Count"] = 1 if url.endswith("/header-type") else "1\\r\\nX-Smuggled: 1"

@hookimpl
def reads_media_type(media_type):
    fail_at(media_type, "/x-faulty")

@hookimpl
def parse_document(source):
    fail_at(source.url, "/parse")
    path = source.url.rpartition("/")[2]
    if path == "exit":
        sys.exit(3)
    return {
        "result-type": "a title",
        "title-type": Document(title=b"bytes"),
        "link-type": Document(links=["/a"]),
        "link-kind": Document(links=[Link("/a", "nonsense")]),
        "own-parser": Document("Mine", links=[Link(u, LinkKind.A) for u in ("b/../rel#x", "/rel", "tel:1")]),
    }.get(path)

@hookimpl
def record_page(connection, page):
    connection.exec_driver_sql("INSERT INTO seen VALUES (%s, %s)", (page.url, page.document.title))
    fail_at(page.url, "/record")
    path = page.url.rpartition("/")[2]
    if path == "commit":
        connection.commit()
    elif path == "ddl":
        connection.exec_driver_sql("/* first */ create table if not exists seen (n int)")
    elif path == "bad-sql":
        connection.exec_driver_sql("INSERT INTO nowhere VALUES (1)")
    elif path == "submit":
        connection.exec_driver_sql("INSERT IGNORE INTO url (url) VALUES (%s)", (page.url + "ted",))
"""


@pytest.fixture
def own_table(database):
    """Dropped afterwards, which spares the next test a migration."""
    names = []

    def create(statement):
        database.execute(statement)
        names.append(statement.split()[2])

    yield create
    for name in names:
        database.execute(f"DROP TABLE {name}")


def docx(*paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        )
    return data.getvalue()


def test_the_three_examples(crawler, database, site, own_table):
    assert [len(path.read_text().splitlines()) < 30 for path in EXAMPLES] == [True] * 3
    own_table(re.search(r"CREATE TABLE .*?;", (ROOT / "examples/record_headers.py").read_text(), re.S)[0])
    lists = [site.page(f"/list/{n}", "List") for n in range(5)]
    links = [*lists, "/list/0?sort=price", "/product/1", "/report"]
    site.page("/", "Home", links, headers={"X-Frame-Options": "DENY"})
    site.page("/product/1", "Kettle")
    site.route("/report", headers={"Content-Type": DOCX}, body=docx("Annual report", "Sales of oolong rose."))

    plugins = [argument for path in EXAMPLES for argument in ("--plugin", path)]
    crawler.run(site.url("/"), "--num-workers", 1, "--store-text", *plugins, check=True)

    assert site.targets()[:3] == ["/robots.txt", "/", "/product/1"]
    assert sorted(site.targets()[3:]) == [*(f"/list/{n}" for n in range(5)), "/report"]
    assert database.column("SELECT dst_url FROM link WHERE dst_id IS NULL") == [
        site.url("/list/0?sort=price")
    ]
    assert {hit.headers["accept-language"] for hit in site.log} == {"en"}
    found = "SELECT title FROM page JOIN page_text USING (id) WHERE MATCH (text) AGAINST ('oolong')"
    assert database.column(found) == ["Annual report"]
    headers = "SELECT u.title, h.name, h.value FROM page_header h JOIN url u ON u.id = h.url_id"
    assert database.rows(headers + " WHERE h.value IS NOT NULL") == [("Home", "x-frame-options", "DENY")]
    assert len(database.rows(headers)) == 8 * 3


def test_a_mistake_fails_its_page_with_the_name_of_the_plugin(crawler, database, site, own_table, engine):
    own_table("CREATE TABLE seen (url VARCHAR(200) PRIMARY KEY, title TEXT)")
    (crawler.directory / "faulty.py").write_text(FAULTY)
    expected = {
        "/filter": "in filter_url: ValueError: no luck",
        "/prioritize": "in prioritize_url: ValueError: no luck",
        "/priority-type": "returned 'high' from prioritize_url",
        "/alter": "in alter_request: ValueError: no luck",
        "/header-type": "header 'X-Count' must be str",
        "/media": "in reads_media_type: ValueError: no luck",
        "/parse": "in parse_document: ValueError: no luck",
        "/exit": "in parse_document: SystemExit: 3",
        "/result-type": "not a Document",
        "/title-type": "Document.title is b'bytes'",
        "/link-type": "A link is '/a', not Link",
        "/link-kind": "'nonsense' is not a valid LinkKind",
        "/record": "in record_page: ValueError: no luck",
        "/commit": "never commit",
        "/ddl": "create tables beforehand",
        "/bad-sql": "nowhere",
    }
    sound = {"/": "Home", "/own-parser": "Mine", "/rel": "Page", "/submit": "Page", "/submitted": "Page"}
    for path in sound:
        site.page(path, "Page")
    for path in expected:
        site.page(path, "Page", ["/only-from-failed-pages"])
    site.route("/media", headers={"Content-Type": "image/x-faulty"}, body=b"\0")
    site.page("/", "Home", [*expected, "/own-parser", "/submit"])

    arguments = ("--num-workers", 1, "--engine", engine, "--retry-interval", 0, "--plugin", "faulty.py")
    result = crawler.run(site.url("/"), *arguments, check=True)

    rows = {row["url"].removeprefix(site.origin): row for row in database.dicts("SELECT * FROM url")}
    assert {path: row["title"] for path, row in rows.items() if row["state"] == "done"} == sound
    assert rows.keys() == expected.keys() | sound.keys()
    for path, message in expected.items():
        assert (rows[path]["state"], rows[path]["error_code"]) == ("failed", "plugin"), path
        assert rows[path]["error"].startswith("The plugin faulty ") and message in rows[path]["error"]
    assert dict(database.rows("SELECT * FROM seen")) == {
        site.url(path): title for path, title in sound.items()
    }
    assert database.rows("SELECT dst_url FROM broken_link") == []
    assert not any("x-smuggled" in hit.headers for hit in site.log)
    assert "Traceback" not in result.stderr


def test_an_installed_plugin_is_loaded_by_its_entry_point(crawler, database, site, tmp_path):
    (tmp_path / "tagger.py").write_text(
        "from crawler.plugins import hookimpl\n"
        "@hookimpl\n"
        "def alter_request(url, headers):\n"
        "    headers['X-Tag'] = str(1 // (not url.endswith('/bad')))\n"
    )
    (metadata := tmp_path / "tagger-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: tagger\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[crawler]\ntagging = tagger\n")

    crawler.run(
        site.page("/", "Home", ["/bad"]), "--num-workers", 1, env={"PYTHONPATH": tmp_path}, check=True
    )

    assert [hit.headers["x-tag"] for hit in site.log] == ["1", "1"]
    assert database.value("SELECT error FROM url WHERE state = 'failed'").startswith(
        "The plugin tagging failed"
    )


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import nothing_of_that_name", "ModuleNotFoundError"),
        ("from crawler.plugins import hookimpl\n@hookimpl\ndef filter_urls(url): ...", "filter_urls"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_stops_the_run(crawler, database, site, code, cause):
    (crawler.directory / "broken.py").write_text(code)

    result = crawler.run(site.page("/"), "--num-workers", 1, "--plugin", "broken.py")

    assert result.returncode == 1
    assert all(words in result.stderr for words in ("Cannot load", "broken", cause))
    assert (site.log, database.column("SELECT state FROM url")) == ([], ["queued"])
