"""How long each page of the dashboard takes on a made-up crawl, over HTTP from a real `crawler serve`.

`first` is the first request for a page, and `slowest` the slowest of all requests. A page that says it is
still at work is asked again as a browser would, and `whole` is the time until it has its rows. A report
that shows the rows of its last run, with their age, has them. `CPU` is what the database and the dashboard
spent until then, which says more than the clock does on a busy machine.
"""

import re
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import lxml.html
import requests

from benchmarks.harness import report
from benchmarks.harness.database import running_server
from benchmarks.harness.processes import CRAWLER, Running
from benchmarks.harness.synthetic import fill, host_name
from benchmarks.harness.synthetic_results import add_results
from crawler.store.mysql.connection import connect, open_engine
from crawler.store.reports.views import reports

LIMIT = 1.0


@dataclass
class Visit:
    answers: list[float]  # seconds
    whole: float
    rows: int


def visit(session, url):
    origin, started, answers, rows = re.match(r"http://[^/]+", url)[0], time.perf_counter(), [], 0
    while True:
        before = time.perf_counter()
        response = session.get(url, timeout=600)
        answers.append(time.perf_counter() - before)
        response.raise_for_status()
        tree = lxml.html.fromstring(response.text)
        rows += len(tree.cssselect("tbody tr, .catalogue a, .folder"))
        if further := tree.cssselect("[data-continue]" if rows else "[data-continue], [rel=next]"):
            url = origin + further[0].get("href")
        elif tree.cssselect(".pending") and not tree.cssselect("#rows, #rules, #tree, #differences"):
            time.sleep(0.4)
        else:
            return Visit(answers, time.perf_counter() - started, rows)


def pages(database):
    last = database.value("SELECT MAX(id) FROM url")
    late_url, late_title = database.rows(
        "SELECT url, title FROM url WHERE title LIKE 'An article%' ORDER BY id DESC LIMIT 1"
    )[0]
    return {
        "Overview": "/",
        "Overview, 24 hours": "/?span=24h",
        "Crawls": "/crawls",
        "A crawl's runs": "/runs",
        "Findings": "/findings",
        "Findings of a rule": "/findings/rule?rule=broken_link",
        "Findings in a folder": f"/findings?folder=https://{host_name(1)}/",
        "Two audits compared": "/findings/compare",
        "Two audits compared, one rule": "/findings/compare?rule=description_missing",
        "Site": "/site",
        "Site, one folder": f"/site?folder=https://{host_name(1)}/",
        "Site, the pages of a folder": f"/site/pages?folder=https://{host_name(1)}/",
        "Data": "/records",
        "Records": "/records/product",
        "Records, filtered": "/records/product?f.price=>900",
        "Records, sorted": "/records/product?sort=-price",
        "A record": "/records/product/one?key=000000001",
        "Archive": "/web/",
        "Archive of a crawl": "/web/?crawl=default",
        "Archive, one host": f"/web/?q={host_name(1)}",
        "Hosts": "/hosts",
        "Errors": "/errors",
        "Nodes": "/nodes",
        "URLs": "/urls",
        "URLs, last page": f"/urls?after={last - 50}",
        "URLs that failed": "/urls?state=failed",
        "URLs of a host with status 404": f"/urls?host={host_name(1)}&status=404",
        "Search, a URL": f"/urls?q={quote(late_url)}",
        "Search, a common word": "/urls?q=shared",
        "Search, one title": f"/urls?q={quote(late_title)}",
        "Search, no match": "/urls?q=zebra",
        "A URL with many links in": "/urls/1",
        "Reports": "/reports",
        **{f"Report `{name}`": f"/reports/{name}" for name in reports()},
        **{
            f"Report `{name}`, another host": f"/reports/{name}?host={host_name(1)}"
            for name in ("page_issue", "duplicate_title", "orphan_page", "broken_link", "duplicate_content")
        },
    }


def wait_until_quiet(database, seconds):
    """Until the dashboard has run no statement for that long. Returns how long it was busy."""
    busy = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info IS NOT NULL"
    started = last_busy = time.perf_counter()
    while time.perf_counter() - last_busy < seconds:
        if database.value(busy) > 1:
            last_busy = time.perf_counter()
        time.sleep(0.1)
    return last_busy - started


def measure(server, database, options):
    served = Running([CRAWLER, "serve", "--port", "0"], env={"CRAWLER_DB": database.address.url})
    with served, requests.Session() as session:
        session.trust_env = False
        origin = served.wait_until(lambda: re.search(r"(http://\S+)/\n", served.output), "crawler serve")[1]
        at_start = visit(session, origin + "/").whole
        preparing = wait_until_quiet(database, 2)
        rows, late = [], []
        for name, path in pages(database).items():
            if not re.search(options.only, name):
                continue
            wait_until_quiet(database, 0.3)
            cpu = server.cpu_seconds() + served.cpu_so_far()
            visits = [visit(session, origin + path)]
            cpu = server.cpu_seconds() + served.cpu_so_far() - cpu
            visits += [visit(session, origin + path) for _ in range(options.runs - 1)]
            slowest = max(seconds for each in visits for seconds in each.answers)
            whole = max(each.whole for each in visits)
            figures = (visits[0].answers[0], slowest, whole, cpu)
            rows.append([name, visits[0].rows, *(f"{1000 * seconds:,.0f}" for seconds in figures)])
            report.note(" ".join(map(str, rows[-1])))
            late += [name] if whole >= LIMIT else []
    return rows, late, at_start, preparing


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--pages", type=report.positive, default=1_000_000)
    parser.add_argument("--links", type=report.positive, default=4_000_000)
    parser.add_argument("--hosts", type=report.positive, default=100)
    parser.add_argument(
        "--data-dir", type=Path, help="keep the database here, and use it again if it is filled"
    )
    parser.add_argument("--only", default="", help="a regular expression for the names of pages")
    options = parser.parse_args()
    with (
        running_server(options.data_dir) as server,
        closing(server.open(server.address.database)) as database,
    ):
        if not database.value("SELECT MAX(id) FROM url"):
            report.note("Filling the database.")
            with connect(database.address) as connection:
                fill(connection, options.pages, options.links, options.hosts)
            add_results(open_engine(database.address))
        urls, hosts = (database.value(f"SELECT COUNT(*) FROM {table}") for table in ("url", "host"))
        rows, late, at_start, preparing = measure(server, database, options)
    opened = [row for row in rows if re.fullmatch(r"Report `\w+`", row[0]) and row[0] not in late]
    if opened:  # the slowest stands for them
        slowest = max(opened, key=lambda row: int(row[3].replace(",", "")))
        rows = [row for row in rows if row not in opened] + [
            [f"The slowest of {len(opened)} reports", *slowest[1:]]
        ]
    times = [f"{row[0]} {row[4]} ms" for row in rows if row[0] in late]
    brief = (
        f"{urls:,} URLs on {hosts:,} hosts. The overview takes {1000 * at_start:,.0f} ms right after "
        f"the start, and working out the reports ahead {preparing:.0f} s. "
        f"Every page is whole within a second{' but for: ' * bool(late)}{'; '.join(times)}."
    )
    table = report.table(["Page", "Rows", "First, ms", "Slowest, ms", "Whole, ms", "CPU, ms"], rows)
    report.publish("dashboard", f"{table}\n\n{brief}", options.write, [server.version], brief)


if __name__ == "__main__":
    main()
