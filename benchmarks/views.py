"""How long each view takes on a made-up crawl, for the whole crawl and for one of its hosts.

The server computes every column of every row and sends only a sum, so the client's speed plays no part.
"""

import statistics
import sys
import time

from benchmarks.harness import report
from benchmarks.harness.database import running_server
from benchmarks.harness.synthetic import fill, host_name
from crawler.store.mysql.connection import connect

LIMIT_SECONDS = 2
VIEWS = (
    "broken_link", "redirect_chain", "duplicate_title", "duplicate_content", "page_issue", "orphan_page",
    "inlink_count", "page_change", "slow_page", "host_summary", "error_summary", "crawl_progress",
    "host_wait",
)  # fmt: skip


def measure(database, view, column, value, runs):
    """The number of rows, and the median time. None if the view has no such column."""
    columns = [row[0] for row in database.rows(f"SHOW COLUMNS FROM {view}")]
    if column not in columns:
        return None
    everything = ", ".join(f"`{name}`" for name in columns)
    query = f"SELECT COUNT(*), SUM(LENGTH(CONCAT_WS('', {everything}))) FROM {view} WHERE {column} = %s"
    seconds = []
    for _ in range(runs):
        started_at = time.perf_counter()
        rows = database.value(query, value)
        seconds.append(time.perf_counter() - started_at)
    return rows, statistics.median(seconds)


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--pages", type=report.positive, default=100_000, help="in the crawl")
    parser.add_argument("--links", type=report.positive, default=2_000_000, help="in the crawl")
    parser.add_argument("--hosts", type=report.positive, default=10, help="that share the pages")
    options = parser.parse_args()
    table, slow = [], []
    with running_server() as server, server.fresh() as database:
        report.note(f"Writing {options.pages:,} pages and {options.links:,} links…")
        with connect(database.address) as connection:
            fill(connection, options.pages, options.links, options.hosts)
        for view in VIEWS:
            row = [f"`{view}`"]
            for column, value in (("crawl", "default"), ("host", host_name(0))):
                result = measure(database, view, column, value, options.runs)
                row += [f"{result[0]:,}", f"{result[1]:.2f}"] if result else ["", ""]
                if result and (not result[0] or result[1] >= LIMIT_SECONDS):
                    slow.append(f"{view} by {column}")
            table.append(row)
        header = ["View", "Rows of the crawl", "Seconds", "Rows of one host", "Seconds"]
        slowest = sorted(table, key=lambda row: -float(row[2]))[:5]
        named = ", ".join(f"{view} {whole} s ({one} s)" for view, _, whole, _, one in slowest)
        brief = f"The slowest of {len(table)} are {named}."
        report.publish("views", report.table(header, table), options.write, [server.version], brief)
    if slow:
        sys.exit(f"Empty, or not under {LIMIT_SECONDS} s: {', '.join(slow)}")


if __name__ == "__main__":
    main()
