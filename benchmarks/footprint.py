"""A worker's peak memory in a crawl, and the CPU that idle workers and their database use.

python -m benchmarks.footprint
"""

import time

from benchmarks.harness import report
from benchmarks.harness.database import running_server
from benchmarks.harness.manuals import Manual
from benchmarks.harness.nginx import loopback_address, nginx
from benchmarks.harness.processes import run_main

ENGINES = ("curl", "requests")


def crawl(database, manual, engine, options):
    with nginx(manual.nginx_block, [*map(loopback_address, range(options.hosts))]) as served:
        flags = ["--engine", engine, "--num-workers", options.workers, "--host-concurrency", 4]
        with database.crawler(*flags, *manual.seeds(served)) as running:
            running.wait(600)
    manual.check_log(served)
    return {"rss": running.peak_child.rss, "pss": running.peak_child.pss}


def idle(server, database, engine, options):
    """On the tables that the crawl has left, once the server has written them out."""
    database.execute(
        "FLUSH TABLES url, crawl_url, crawler_queue, document, document_link, fetch_log FOR EXPORT"
    )
    database.execute("UNLOCK TABLES")
    for _ in range(30):  # purge and checkpoints go on for a while
        before = server.cpu_seconds()
        time.sleep(2)
        if server.cpu_seconds() - before < 0.045:
            break
    with database.crawler("--engine", engine, "--num-workers", options.idle_workers) as running:
        count = "SELECT COUNT(*) FROM worker"
        running.wait_until(lambda: database.value(count) == options.idle_workers, "the workers")
        time.sleep(options.window / 3)
        before = time.monotonic(), running.cpu_so_far(), server.cpu_seconds()
        time.sleep(options.window)
        after = time.monotonic(), running.cpu_so_far(), server.cpu_seconds()
        running.stop()
    seconds, own, served = (b - a for a, b in zip(before, after, strict=True))
    shares = {"own": own / seconds, "server": served / seconds, "both": (own + served) / seconds}
    return shares | {"idle_pss": running.peak_pss}


def measure(server, manual, engine, options):
    runs = []
    for _ in range(options.runs):
        with server.fresh() as database:
            runs.append(crawl(database, manual, engine, options) | idle(server, database, engine, options))
    middle = report.medians(runs)
    return [
        *(engine, f"{middle['rss']:.0f}", f"{middle['pss']:.0f}"),
        *(f"{middle[name]:.1%}" for name in ("own", "server", "both")),
        f"{middle['idle_pss']:.0f}",
    ]


def main():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--only", type=report.names_from(ENGINES), default=",".join(ENGINES), help="the engines")
    add("--manual", default="postgresql", help="postgresql, python, or a folder with an index.html")
    add("--hosts", type=report.positive, default=16, help="each serves the whole manual")
    add("--workers", type=report.positive, default=2, help="in the crawl")
    add("--idle-workers", type=report.positive, default=10, help="after it")
    add("--window", type=float, default=10, help="seconds that idle workers are measured for")
    options = parser.parse_args()
    manual = Manual.read(options.manual)
    with running_server() as server:
        rows = [measure(server, manual, engine, options) for engine in options.only]
    header = ["Engine", "Worker RSS MB", "Worker PSS MB", f"CPU of {options.idle_workers} idle workers"]
    header += ["Of mysqld", "Together", "PSS of all idle workers, MB"]
    brief = " ".join(
        f"With {engine}, a worker's peak RSS is {rss} MB, and the idle take {cpu} of a core and {pss} MB."
        for engine, rss, _, _, _, cpu, pss in rows
    )
    report.publish("footprint", report.table(header, rows), options.write, [server.version], brief)


if __name__ == "__main__":
    run_main(main)
