"""Debian's manuals, and what a complete crawl of one must find, worked out from the files alone."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import lxml.html

from benchmarks.harness.processes import Invalid

FOLDERS = {
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python": Path("/usr/share/doc/python3.11/html"),
}
START = "/index.html"


@dataclass(frozen=True)
class Site:
    """A folder that nginx serves on each host."""

    folder: Path
    titles: dict  # by the path of each page that is to be fetched

    is_list = False  # whether all pages are seeds, and no link is followed

    @property
    def nginx_block(self):
        return f'root "{self.folder}";'

    def check_log(self, served):
        """Every page of every host, once."""
        hosts = [urlsplit(origin).hostname for origin in served.origins]
        wanted = Counter((host, path) for host in hosts for path in self.titles)
        got = Counter(
            (host, path) for host, status, path in served.log if status == "200" and path.endswith(".html")
        )
        if got != wanted:
            missing, extra = wanted - got, got - wanted
            raise Invalid(
                f"nginx's log lacks {missing.total()} pages {[*missing][:3]} "
                f"and has {extra.total()} too many {[*extra][:3]}."
            )

    def check_titles(self, database, served):
        """Returns the id of each page's URL."""
        wanted = {
            origin + path: _spaced(title) for origin in served.origins for path, title in self.titles.items()
        }
        rows = [row for row in database.rows("SELECT id, url, title FROM page") if row[1] in wanted]
        if wrong := wanted.items() - {(url, _spaced(title)) for _, url, title in rows}:
            raise Invalid(f"{len(wrong)} titles are missing or wrong, such as {min(wrong)}.")
        return {url: id for id, url, _ in rows}


def _spaced(title):
    return " ".join((title or "").split())


@dataclass(frozen=True)
class Manual(Site):
    links: set  # pairs of paths, between different pages

    @classmethod
    def read(cls, name):
        """`name` is a key of FOLDERS, or a folder."""
        folder = FOLDERS.get(name) or Path(name).resolve()
        if not (folder / START[1:]).exists():
            raise Invalid(f"{folder} has no {START[1:]}: install postgresql-doc-15 and python3.11-doc.")
        titles, links, waiting = {}, set(), [START]
        while waiting:
            if (path := waiting.pop()) in titles or not (folder / path[1:]).is_file():
                continue
            tree = lxml.html.fromstring((folder / path[1:]).read_bytes())
            titles[path] = _spaced(tree.findtext(".//title"))
            for href in {href.partition("#")[0] for href in tree.xpath("//a/@href")}:
                target = urlsplit(urljoin(path, href))
                if not target.scheme and not target.netloc and target.path.endswith(".html"):
                    links.add((path, target.path))
                    waiting.append(target.path)
        return cls(folder, titles, {(src, dst) for src, dst in links if src != dst and dst in titles})

    def seeds(self, served):
        return [origin + START for origin in served.origins]

    def check_tables(self, database, served):
        """Every title, and every link between two pages with the id of its target."""
        ids = self.check_titles(database, served)
        links = {
            (ids[origin + src], ids[origin + dst]) for origin in served.origins for src, dst in self.links
        }
        if missing := links - {*database.rows("SELECT src_id, dst_id FROM link WHERE dst_id IS NOT NULL")}:
            raise Invalid(f"{len(missing)} of {len(links)} links were not committed.")
