"""Parser speed, the near-duplicate rule, and time and memory on hostile bodies.

python -m benchmarks.parsing
"""

import argparse
import gzip
import multiprocessing
import os
import random
import time
from collections import Counter, defaultdict
from itertools import combinations

from lxml import etree

from benchmarks.harness import report
from benchmarks.harness.manuals import FOLDERS
from benchmarks.harness.processes import Memory
from crawler.model.document import Source
from crawler.model.http import Headers
from crawler.parse.documents import parse_document
from crawler.parse.html.signature import BANDS, signature

HTML, XML, JSON = "text/html", "text/xml", "application/json"
SIZE = 16 * 1024 * 1024


def fill(unit, head=b"", size=SIZE):
    return head + unit * ((size - len(head)) // len(unit))


def numbered(template, count, head=b""):
    body = bytearray(head)
    for number in range(count):
        body += template % number
    return bytes(body[:SIZE])


HOSTILE = {
    "a million links": (HTML, lambda: numbered(b"<a href=%d>x</a>", 1_000_000)),
    "100,000 levels": (HTML, lambda: b"<div>" * 100_000 + b"<a href=/x>x</a>"),
    "tiny elements": (HTML, lambda: fill(b"<p>x")),
    "tiny images": (HTML, lambda: fill(b"<img>")),
    "many attributes": (HTML, lambda: fill(b"<p a b c d e f g h>")),
    "one crowded tag": (HTML, lambda: numbered(b" a%d", 2_000_000, b"<p")),
    "a small crowded tag": (HTML, lambda: numbered(b" %x", 38_000, b"<p") + b">"),
    "stray end tags": (HTML, lambda: fill(b"</i>", b"<div>" * 2000)),
    "nested links": (HTML, lambda: fill(b"x ", numbered(b"<a href=%d><div>", 1000))),
    "tiny words": (HTML, lambda: fill(b"a ")),
    "bad bytes": (HTML, lambda: fill(b"\xff", "<meta charset=utf-8>🚀".encode())),
    "NUL bytes": (HTML, lambda: fill(b"\0", b"<title>")),
    "a long base": (HTML, lambda: numbered(b"<a href=%d>", 500_000, b"<base href=/" + b"a" * 7900 + b"/>")),
    "a long srcset": (HTML, lambda: fill(b"a, ", b"<img srcset='", SIZE - 2) + b"'>"),
    "judged blocks": (HTML, lambda: numbered(b"<p class=c%d>some words</p>", 99_000)),
    "wide cells": (HTML, lambda: fill(b"<tr><td colspan=999 rowspan=999>x", b"<table>")),
    "nested quotes": (HTML, lambda: fill(b"<p>x", b"<blockquote><ul><li>" * 160)),
    "forms in a table": (HTML, lambda: fill(b"<tr><td><input name=a>", b"<form></form><table>")),
    "tiny XML elements": (XML, lambda: fill(b"<a/>", b"<urlset>")),
    "deep XML": (XML, lambda: fill(b"<a>", b"<urlset>")),
    "XML ampersands": (XML, lambda: fill(b"&", b"<urlset><url><loc>")),
    "a crowded XML tag": (XML, lambda: numbered(b' a%d=""', 150_000, b"<urlset") + b">"),
    "a full sitemap": (
        XML,
        lambda: numbered(b"<url><loc>http://h/%d</loc></url>", 50_000, b"<urlset>") + b"</urlset>",
    ),
    "a gzip bomb": (XML, lambda: gzip.compress(b"<urlset>") + gzip.compress(fill(b"<a/>")) * 100),
    "deep JSON": (JSON, lambda: fill(b"[")),
    "JSON links": (JSON, lambda: numbered(b'"http://h/%d",', 1_000_000, b"[")),
    "CSS": ("text/css", lambda: fill(b"}")),
}


def sources(manual):
    for path in sorted(manual.rglob("*.html")):
        yield Source(f"http://h{path}", Headers([("Content-Type", HTML)]), path.read_bytes(), HTML)


def speed():
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    for manual in FOLDERS.values():
        pages = list(sources(manual))
        spent = [0.0, 0.0]
        for page in pages:
            for index, work in enumerate((lambda p: etree.fromstring(p.body, parser), parse_document)):
                start = time.process_time()
                work(page)
                spent[index] += time.process_time() - start
        tree, document = (seconds / len(pages) * 1e6 for seconds in spent)
        result = f"{document:,.0f} µs, {document / tree:.1f}× lxml's tree alone"
        yield f"CPU for a page of {manual.parent.name}", result


def bands(text):
    found = signature(text.encode())
    return {(band, found[4 * band : 4 * band + 4]) for band in range(BANDS)} if found else set()


def duplicates():
    texts = [text for page in sources(FOLDERS["postgresql"]) if bands(text := parse_document(page).text)]
    chance = random.Random(1)
    for share in (0.01, 0.03, 0.05):
        shared = []
        for text in texts:
            words = text.split()
            for index in chance.sample(range(len(words)), max(1, round(share * len(words)))):
                words[index] = "".join(chance.choices("etaoinshrdlu", k=6))
            shared.append(len(bands(text) & bands(" ".join(words))))
        found = ", ".join(f"{sum(n >= least for n in shared) / len(shared):.1%}" for least in (2, 3, 4))
        yield f"Copies with {share:.0%} of words changed that share 2, 3, 4 bands", found
    groups = defaultdict(list)
    for number, text in enumerate(texts):
        for band in bands(text):
            groups[band].append(number)
    pairs = Counter(pair for group in groups.values() for pair in combinations(group, 2))
    matched = ", ".join(str(sum(n >= least for n in pairs.values())) for least in (2, 3, 4))
    yield f"Pairs among {len(texts):,} different pages that share 2, 3, 4 bands", matched


def parse_hostile(name, markdown):
    media_type, make = HOSTILE[name]
    source = Source("http://h/", Headers(), make(), media_type, markdown=markdown)
    start = time.process_time()
    document = parse_document(source)
    seconds, peak = time.process_time() - start, Memory.of(os.getpid()).rss
    found = len(document.links) + len(document.sitemap)
    report.note(f"{name:22} {seconds:5.1f} s {peak:4.0f} MB {found:6} URLs {document.cut}")
    return seconds, peak


def hostile(markdown=False):
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = {
            name: pool.apply_async(parse_hostile, [name, markdown]).get(timeout=120) for name in HOSTILE
        }
    slowest, largest = (max(results, key=lambda name: results[name][column]) for column in (0, 1))
    yield (
        f"Most CPU of {len(results)} hostile bodies{' with Markdown' * markdown}: {slowest}",
        f"{results[slowest][0]:.1f} s",
    )
    yield f"Most memory: {largest}", f"{results[largest][1]:.0f} MB"


def main():
    parts = {"speed": speed, "duplicates": duplicates, "hostile": hostile, "markdown": lambda: hostile(True)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=report.names_from(parts), default=[*parts], help=",".join(parts))
    parser.add_argument("--write", action="store_true", help="put the results in docs/benchmarks.md")
    options = parser.parse_args()
    rows = [row for name in options.only for row in parts[name]()]
    brief = " ".join(f"{what}: {result}." for what, result in rows)
    report.publish("parsing", report.table(["What", "Result"], rows), options.write, brief=brief)


if __name__ == "__main__":
    main()
