"""Milliseconds from an INSERT to the title in its row, on a known host, with idle workers.

python -m benchmarks.latency
"""

import random
import statistics
import time

from benchmarks.harness import report
from benchmarks.harness.database import running_server
from benchmarks.harness.nginx import loopback_address, nginx
from benchmarks.harness.processes import run_main

ENGINES = ("curl", "requests")
_HOSTS = 8  # used in turn, so that the default delay has passed before a host is asked again
_PAUSE = (2.1, 2.4)  # until every worker polls at its slowest, and by chance anywhere between two polls
_SITE = """location = /robots.txt { return 404; }
           location / { default_type text/html; return 200 '<title>$uri</title>'; }"""


def seconds_to_title(database, running, origin, path):
    started_at = time.monotonic()
    id = database.execute("INSERT INTO url (url) VALUES (%s)", origin + path).lastrowid
    select = "SELECT title FROM url WHERE id = %s"
    running.wait_until(lambda: database.value(select, id) == path, f"the title of {path}", pause=0.002)
    return time.monotonic() - started_at


def measure(server, engine, options):
    chance, samples = random.Random(1), []
    with (
        server.fresh() as database,
        nginx(_SITE, [*map(loopback_address, range(_HOSTS))]) as served,
        database.crawler("--engine", engine, "--num-workers", options.workers) as running,
    ):
        running.wait_until(
            lambda: database.value("SELECT COUNT(*) FROM worker") == options.workers, "workers"
        )
        for origin in served.origins:
            seconds_to_title(database, running, origin, "/first")
        for number in range(options.runs * options.inserts):
            time.sleep(chance.uniform(*_PAUSE))
            origin = served.origins[number % _HOSTS]
            samples.append(1000 * seconds_to_title(database, running, origin, f"/page-{number}"))
        running.stop()
    samples.sort()
    figures = statistics.median(samples), samples[-(-len(samples) * 95 // 100) - 1], samples[-1]
    return [engine, options.workers, len(samples), *(f"{figure:.0f}" for figure in figures)]


def main():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--only", type=report.names_from(ENGINES), default=",".join(ENGINES), help="the engines")
    add("--inserts", type=report.positive, default=10, help="for each run; all runs are pooled")
    add("--workers", type=report.positive, default=10, help="worker processes")
    options = parser.parse_args()
    with running_server() as server:
        rows = [measure(server, engine, options) for engine in options.only]
    header = ["Engine", "Workers", "Inserts", "Median ms", "95th percentile", "Slowest"]
    brief = "; ".join(
        f"{engine}: median {median} ms, at most {slowest} ms in {inserts} tries"
        for engine, _, inserts, median, _, slowest in rows
    )
    report.publish("latency", report.table(header, rows), options.write, [server.version], f"With {brief}.")


if __name__ == "__main__":
    run_main(main)
