"""Many small sites in one crawl, each declared and checked by a test of its own.

    @case
    def test_a_title(web):
        url = web.add(web.site.page("/", title="Home"))
        yield                                   # the crawl runs, for all cases of the module at once
        assert web.row(url).title == "Home"

Each further `yield` is another run over the same database. A module's FLAGS are added to the command.
"""

import inspect
import itertools
import json
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import trustme

from tests.support.command import Crawler
from tests.support.database import Database
from tests.support.servers.dns import DnsServer
from tests.support.servers.site import Site


def case(steps=None, /, **variants):
    """With keywords, one case for each: the value is the second argument of `steps`."""
    if steps is None:
        return lambda steps: case(steps, **variants)

    def test(verdicts, variant):
        if error := verdicts[steps.__name__, variant]:
            raise error

    assert inspect.isgeneratorfunction(steps), "a case must yield, or nothing is crawled"
    test.steps, test.variants = steps, variants
    test.pytestmark = list(getattr(steps, "pytestmark", []))
    return pytest.mark.parametrize("variant", list(variants) or [""])(test)


@dataclass
class Shared:
    database: Database
    crawler: Crawler
    dns: DnsServer
    engine: str
    stack: ExitStack
    ca: trustme.CA = field(default_factory=trustme.CA)
    numbers: itertools.count = field(default_factory=itertools.count)


class Web:
    """One case's sites and rows. It has a crawl of its own, and each site has an address of its own."""

    def __init__(self, shared):
        self._shared = shared
        self.database, self.dns, self.ca, self.engine = shared.database, shared.dns, shared.ca, shared.engine
        self.crawl = f"case{next(shared.numbers)}"
        self.database.execute("INSERT INTO crawl (name) VALUES (%s)", self.crawl)
        self.site = self.new_site()

    def new_site(self, **options):
        high, low = divmod(next(self._shared.numbers), 250)
        site = self._shared.stack.enter_context(Site(f"127.3.{high}.{low + 1}", **options))
        if name := options.get("name"):
            self.dns.add(name, site.address)
        return site

    def set(self, **columns):
        for name, value in columns.items():
            self.database.execute(f"UPDATE crawl SET {name} = %s WHERE name = %s", value, self.crawl)

    def set_host(self, **columns):
        self.database.execute("INSERT IGNORE INTO host (name) VALUES (%s)", self.site.host)
        for name, value in columns.items():
            self.database.execute(f"UPDATE host SET {name} = %s WHERE name = %s", value, self.site.host)

    def add(self, *urls):
        for url in map(self._absolute, urls):
            self.database.execute("INSERT INTO url (url, crawl) VALUES (%s, %s)", url, self.crawl)
        return self._absolute(urls[0])

    def row(self, url="/"):
        """The row of `url`, or None. Here and below, a path stands for a URL of `site`."""
        return self._one("SELECT * FROM url WHERE url = %s", url)

    def page(self, url="/"):
        page = self._one("SELECT p.* FROM url u JOIN page p ON p.id = u.final_id WHERE u.url = %s", url)
        if page:
            page.meta = json.loads(page.meta or "{}")
        return page

    def result(self, url="/"):
        row = self.row(url)
        return row and (row.state, row.http_status, row.error_code, row.title)

    def links(self, url="/", columns=None):
        """{target: kind}, or {target: the tuple of `columns`}."""
        select = f"SELECT dst_url, {columns or 'kind'} FROM link WHERE src_id = %s"
        rows = self.database.rows(select, self.row(url).final_id)
        return {self._short(target): tuple(rest) if columns else rest[0] for target, *rest in rows}

    def members(self, url):
        select = "SELECT url FROM sitemap_entry WHERE sitemap_id = %s ORDER BY position"
        return [self._short(each) for each in self.database.column(select, self.row(url).final_id)]

    def count(self, condition="TRUE"):
        return self.database.value(f"SELECT COUNT(*) FROM url WHERE crawl = '{self.crawl}' AND {condition}")

    def traps(self):
        select = "SELECT * FROM trap WHERE host = %s"
        return [SimpleNamespace(**row) for row in self.database.dicts(select, self.site.host)]

    def fetched(self, site=None):
        """The targets that were requested, sorted, with repeats, and without /robots.txt."""
        return sorted(target for target in (site or self.site).targets() if target != "/robots.txt")

    def _one(self, select, url):
        rows = self.database.dicts(select, self._absolute(url))
        return SimpleNamespace(**rows[0]) if rows else None

    def _absolute(self, url):
        return self.site.url(url) if url.startswith("/") else url

    def _short(self, url):
        return url.removeprefix(self.site.origin) if url.startswith(self.site.origin + "/") else url


def run_cases(chosen, database, directory, engine, flags, timeout):
    """`chosen` has (test, variant) pairs. Returns each one's exception, or None, by name and variant."""
    with ExitStack() as stack:
        crawler = Crawler(directory, database.url)
        stack.callback(crawler.close)
        shared = Shared(database, crawler, stack.enter_context(DnsServer()), engine, stack)
        shared.ca.cert_pem.write_to_path(directory / "ca.pem")
        command = [
            *("--until-idle", "--num-workers", 2, "--engine", engine, "--allow-private=127.3.0.0/16"),
            *("--dns", shared.dns.address, "--ca-bundle", directory / "ca.pem", "--delay", 0, *flags),
        ]
        running = {
            (test.steps.__name__, variant): test.steps(
                Web(shared), *[test.variants[variant]] if variant else []
            )
            for test, variant in chosen
        }
        verdicts = {}
        while True:
            for key, steps in list(running.items()):
                try:
                    next(steps)
                except Exception as end:
                    verdicts[key] = None if isinstance(end, StopIteration) else end
                    del running[key]
            if not running:
                return verdicts
            result = crawler.run(*command, check=True, timeout=timeout)
            assert "Traceback" not in result.stderr, result.stderr
            assert database.value("SELECT COUNT(*) FROM crawler_queue") == 0
