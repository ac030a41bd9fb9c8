"""The closing pass of a run over a made-up crawl: its time and memory, and what it costs another crawl.

The first pass of each size is killed half-way, so that the measured one also shows that it is taken over.
"""

import itertools
import os
import signal
import statistics
import time

from benchmarks.harness import report
from benchmarks.harness.database import running_server
from benchmarks.harness.processes import Invalid, Memory, run_main
from benchmarks.harness.synthetic import fill
from crawler.store.mysql.connection import connect
from tests.support.servers.site import Site, page

_CLOSER = "SELECT w.pid FROM run r JOIN worker w ON w.id = r.worker_id WHERE r.id = %s"
_numbers = itertools.count()


def time_to_title(database, running, site):
    """Of a URL in another crawl."""
    started_at = time.monotonic()
    id = database.execute(
        "INSERT INTO url (url, crawl) VALUES (%s, 'other')", site.url(f"/{next(_numbers)}")
    ).lastrowid
    running.wait_until(
        lambda: database.value("SELECT title FROM url WHERE id = %s", id), "a title", pause=0.01
    )
    return time.monotonic() - started_at


def close(database, running, site, pages, kill):
    """Seconds, peak megabytes, and the other crawl's waits."""
    id = database.execute("INSERT INTO run (refetch) VALUES (0)").lastrowid
    pid = running.wait_until(lambda: database.value(_CLOSER, id), "the closing pass")
    if kill:
        written = "SELECT 1 FROM run_url WHERE run_id = %s LIMIT 1"
        running.wait_until(lambda: database.value(written, id), "its first rows", timeout=1800)
        os.kill(pid, signal.SIGKILL)
        pid = running.wait_until(lambda: (new := database.value(_CLOSER, id)) != pid and new, "the next pass")
    started_at, peak, waits = time.monotonic(), 0.0, []
    while (state := database.value("SELECT state FROM run WHERE id = %s", id)) == "running":
        peak = max(peak, Memory.of(pid).rss)
        waits.append(time_to_title(database, running, site))
        time.sleep(0.2)
    found = database.value("SELECT COUNT(*) FROM site_page")
    if state != "complete" or found != pages:
        raise Invalid(
            f"{found:,} of {pages:,} pages: {database.value('SELECT reason FROM run WHERE id = %s', id)}"
        )
    return time.monotonic() - started_at, peak, waits


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--pages", type=report.positive, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--links", type=report.positive, default=20, help="on each page")
    options = parser.parse_args()
    table = []
    with running_server() as server, Site() as site:
        site.fallback(lambda hit: page("Other"))
        for pages in options.pages:
            with server.fresh() as database:
                report.note(f"Writing {pages:,} pages…")
                with connect(database.address) as connection:
                    fill(connection, pages, pages * options.links)
                database.execute("UPDATE url SET state = 'failed' WHERE state = 'queued'")
                database.execute("UPDATE setting SET delay = 0")
                with database.crawler("--num-workers", 1) as running:
                    running.wait_until(
                        lambda: not database.value("SELECT 1 FROM crawler_inbox"), "admission", 600
                    )
                    usual = statistics.median(time_to_title(database, running, site) for _ in range(20))
                    for name, kill in (("first run, after a kill", True), ("second run", False)):
                        seconds, peak, waits = close(database, running, site, pages, kill)
                        waited = [
                            f"{1000 * each:,.0f}" for each in (usual, statistics.median(waits), max(waits))
                        ]
                        table.append([f"{pages:,} pages, {name}", f"{seconds:.1f}", f"{peak:,.0f}", *waited])
                        report.note(" ".join(table[-1]))
                    running.stop()
        header = ["Run", "Seconds", "Peak MB", "Other crawl: ms before", "Median during", "Longest"]
        brief = " ".join(
            f"{name}: {seconds} s and {peak} MB; the other's median goes from {before} to {during} ms."
            for name, seconds, peak, before, during, _ in table[1::2]
        )
        report.publish("closing", report.table(header, table), options.write, [server.version], brief)


if __name__ == "__main__":
    run_main(main)
