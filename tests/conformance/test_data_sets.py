"""Public test suites, read from the directory that CRAWLER_TEST_DATA names."""

import base64
import gzip
import json
import os
import re
from html import unescape
from pathlib import Path

import pytest

from crawler.parse.html.tree import html_encoding
from crawler.rules.hosts.robots import Robots
from crawler.rules.urls import resolve
from tests.support.documents import parse, source

DATA = Path(os.environ.get("CRAWLER_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="CRAWLER_TEST_DATA does not name the data sets")


def test_wpt_urls():
    cases = [c for c in json.loads((DATA / "wpt-url/urltestdata.json").read_bytes()) if isinstance(c, dict)]
    expected = [
        c["href"].partition("#")[0] if c.get("protocol") in ("http:", "https:") else None for c in cases
    ]
    assert [resolve(c["base"] or "about:blank", c["input"]) for c in cases] == expected
    assert len(cases) == 891


def test_html5lib_encodings():
    text = b"\n".join(path.read_bytes() for path in sorted(DATA.glob("html5lib-encoding/*.dat")))
    cases = re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", text, re.S)
    assert [html_encoding(source(body)) for body, _ in cases] == [name.decode().lower() for _, name in cases]
    assert len(cases) == 82


def test_robots_suite_differs_only_where_it_contradicts_the_rfc():
    cases = json.loads((DATA / "robotstxt-spec/cases.json").read_bytes())
    standard = [case for case in cases if case["kind"] == "standard"]
    differing = []
    for case in standard:
        robots = Robots.parse(base64.b64decode(case["robots_b64"]), case["agent"], "http://h/robots.txt")
        if robots.allows(resolve("http://h/", case["url"])) != case["allowed"]:
            differing.append(case)
    assert all(c["url"].endswith("/robots.txt") or "non-ascii-paths" in c["description"] for c in differing)
    assert (len(standard), len(differing)) == (378, 7)


def test_real_pages_have_the_titles_that_chromium_shows():
    titles = json.loads((DATA / "real-pages/titles.json").read_bytes())
    documents = {name: parse((DATA / "real-pages" / name).read_bytes()) for name in titles}
    assert {name: document.title for name, document in documents.items()} == titles
    assert [name for name, d in documents.items() if d.cut or d.is_shell or not d.word_count] == []
    assert len(titles) == 24


@pytest.mark.parametrize("content_type", ["application/xml", "text/plain", "application/octet-stream", None])
def test_sitemaps(content_type):
    paths = [p for p in DATA.glob("sitemaps-feeds/sitemaps/**/*.*") if p.name != "atom.xml"]
    for path in paths:
        body = path.read_bytes()
        text = (gzip.decompress(body) if path.suffix == ".gz" else body).decode("utf-8-sig")
        written = re.findall(
            r"<(?:sit:)?(?:loc|sitemap)>\s*(http[^<]*?)\s*<", re.sub(r"(?s)<!--.*?-->", "", text)
        )
        expected = [resolve("http://h/", url) for url in list(map(unescape, written)) or text.split()]
        document = parse(body, content_type)
        assert [entry.url for entry in document.sitemap] == list(dict.fromkeys(expected)), path.name
        assert {entry.is_sitemap for entry in document.sitemap} == {"index" in path.name}
        assert document.cut is None
    assert len(paths) == 16


def test_feeds():
    def entries(name):
        document = parse((DATA / "sitemaps-feeds" / name).read_bytes(), "text/xml")
        return document.title, [link.url.split("/", 3)[3] for link in document.links if link.kind == "feed"]

    assert entries("sitemaps/atom.xml") == ("Example Feed", ["2003/12/13/atom03", "2003/12/13/atom03.html"])
    assert entries("rss/feed.rss") == (
        "RSS Title",
        ["blog/post/1", "guid.html", "foo?q=a&l=en", "foo?q=a&l=fr"],
    )
    assert entries("rss/xmlRss_pubDate.xml") == ("Main channel", [f"article_{n}" for n in range(1, 8)])
