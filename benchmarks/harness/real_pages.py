"""The pages of WCXB as a list of URLs, and what a crawl of that list must store.

They name outside hosts, so no link is followed, and the served copies have no meta refresh.
"""

import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.harness import labelled_pages
from benchmarks.harness.manuals import Site
from benchmarks.harness.processes import Invalid
from crawler.parse.documents import parse_document

_REFRESH = re.compile(rb"""(?<=http-equiv)(\s*=\s*["']?\s*)refresh""", re.I)


@dataclass(frozen=True)
class RealPages(Site):
    link_counts: dict  # by path

    is_list = True

    @classmethod
    @contextmanager
    def copied(cls, sources=None):
        """Titles and links are those of the crawler's parser: the check is that none is lost on the way."""
        titles, link_counts = {}, {}
        with tempfile.TemporaryDirectory() as folder:
            for number, source in enumerate(sources or (page.source for page in labelled_pages.pages())):
                path, body = f"/{number}.html", _REFRESH.sub(rb"\1removed", source.body)
                Path(folder + path).write_bytes(body)
                document = parse_document(replace(source, url=f"http://127.1.0.1:1{path}", body=body))
                titles[path], link_counts[path] = document.title, len(document.links)
            yield cls(Path(folder), titles, link_counts)

    def seeds(self, served):
        """Each host starts at another page, so that no cache gains from meeting the same one at once."""
        paths, step = [*self.titles], len(self.titles) // len(served.origins)
        return [
            origin + paths[(position + number * step) % len(paths)]
            for position in range(len(paths))
            for number, origin in enumerate(served.origins)
        ]

    def check_tables(self, database, served):
        """Every title, and as many links as each page has."""
        urls = {id: url for url, id in self.check_titles(database, served).items()}
        counts = database.rows("SELECT src_id, COUNT(*) FROM link GROUP BY src_id")
        stored = Counter({urls[id]: count for id, count in counts})
        wanted = Counter(
            {origin + path: count for origin in served.origins for path, count in self.link_counts.items()}
        )
        if stored != wanted:
            raise Invalid(
                f"{stored.total():,} links were committed, where the pages have {wanted.total():,}."
            )
