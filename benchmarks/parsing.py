"""Parser speed, the near-duplicate rule, and time and memory on hostile bodies.

Usage: python benchmarks/parsing.py speed | duplicates | hostile
"""

import gzip
import random
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

from lxml import etree

from crawler.model.document import Source
from crawler.model.http import Headers
from crawler.parse.documents import parse_document
from crawler.parse.signature import BANDS, signature

MANUALS = [Path("/usr/share/doc/postgresql-doc-15/html"), Path("/usr/share/doc/python3.11/html")]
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
    for manual in MANUALS:
        pages = list(sources(manual))
        spent = [0.0, 0.0]
        for page in pages:
            for index, work in enumerate((lambda p: etree.fromstring(p.body, parser), parse_document)):
                start = time.process_time()
                work(page)
                spent[index] += time.process_time() - start
        tree, document = (seconds / len(pages) * 1e6 for seconds in spent)
        print(
            f"{manual}: lxml's tree {tree:.0f} µs, parse_document {document:.0f} µs, {document / tree:.1f}x"
        )


def bands(text):
    found = signature(text.encode())
    return {(band, found[4 * band : 4 * band + 4]) for band in range(BANDS)} if found else set()


def duplicates():
    texts = [text for page in sources(MANUALS[0]) if bands(text := parse_document(page).text)]
    chance = random.Random(1)
    for share in (0.01, 0.03, 0.05):
        shared = []
        for text in texts:
            words = text.split()
            for index in chance.sample(range(len(words)), max(1, round(share * len(words)))):
                words[index] = "".join(chance.choices("etaoinshrdlu", k=6))
            shared.append(len(bands(text) & bands(" ".join(words))))
        found = {least: f"{sum(n >= least for n in shared) / len(shared):.1%}" for least in (2, 3, 4)}
        print(f"{share:.0%} of words changed, found by least shared bands: {found}")
    groups = defaultdict(list)
    for number, text in enumerate(texts):
        for band in bands(text):
            groups[band].append(number)
    pairs = Counter(pair for group in groups.values() for pair in combinations(group, 2))
    matched = {least: sum(n >= least for n in pairs.values()) for least in (2, 3, 4)}
    print(f"pairs among {len(texts)} different pages, by least shared bands: {matched}")


def hostile(name=None):
    if name is None:
        for each in HOSTILE:
            subprocess.run([sys.executable, __file__, "hostile", each], check=False, timeout=120)
        return
    media_type, make = HOSTILE[name]
    source = Source("http://h/", Headers(), make(), media_type)
    start = time.process_time()
    document = parse_document(source)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    found = len(document.links) + len(document.sitemap)
    print(f"{name:22} {seconds:5.1f} s {peak:4} MB {found:6} URLs {document.cut}")


if __name__ == "__main__":
    {"speed": speed, "duplicates": duplicates, "hostile": hostile}[sys.argv[1]](*sys.argv[2:])
