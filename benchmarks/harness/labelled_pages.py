"""Pages of WCXB with their main content: Murrough Foley's Web Content Extraction Benchmark, CC BY 4.0.

CRAWLER_TEST_DATA names a folder with `wcxb/html/ID.html.gz`, and `wcxb/truth.json.gz`, which has an object
for each ID with its `url`, `type`, `main_content`, `author` and `publish_date`. Our figures are of 400 pages
from `dev/` at commit c039d5e: 160 articles, and 40 of each other type.
"""

import gzip
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from zlib import crc32

from crawler.model.document import Source
from crawler.model.http import Headers
from crawler.rules.urls import resolve


class Page(NamedTuple):
    source: Source
    site: str
    labels: dict  # type, main_content, author, publish_date

    @property
    def is_held_out(self):
        """Three sites in ten, which neither the model nor the choice of its features has seen."""
        return crc32(self.site.encode()) % 10 < 3


def pages():
    folder = Path(os.environ.get("CRAWLER_TEST_DATA", ""), "wcxb")
    if not (folder / "truth.json.gz").is_file():
        sys.exit(
            f"There is no wcxb/truth.json.gz under CRAWLER_TEST_DATA: {__file__} says what belongs there."
        )
    for id, labels in sorted(json.loads(gzip.decompress((folder / "truth.json.gz").read_bytes())).items()):
        body = gzip.decompress((folder / "html" / f"{id}.html.gz").read_bytes())
        url = resolve("http://unknown.test/", labels["url"]) or "http://unknown.test/"
        source = Source(url, Headers([("Content-Type", "text/html")]), body, "text/html")
        yield Page(source, (urlsplit(labels["url"]).hostname or id).removeprefix("www."), labels)


def words(text):
    return re.findall(r"\w+", (text or "").lower())


def f1(found, expected):
    """WCXB's score, over words as multisets."""
    common = (Counter(words(found)) & Counter(words(expected))).total()
    return 2 * common / (len(words(found)) + len(words(expected))) if common else 0.0
