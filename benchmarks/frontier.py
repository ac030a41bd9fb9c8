"""The same crawl at the head of a short queue and of a very long one.

python -m benchmarks.frontier --load    # once; the databases are kept in the user's cache
python -m benchmarks.frontier
"""

import hashlib
import json
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.harness import backlog, report
from benchmarks.harness.database import CACHE, Database, running_server
from benchmarks.harness.nginx import nginx, unused_port
from benchmarks.harness.processes import ROOT, Invalid, run_main

_URL_TABLES = ("url", "crawl_url", "crawler_queue")
_HOST_TABLES = ("host", "frontier", "robots")
_LINKS = 10


def site():
    """Each page has one link to a new URL, so the queue keeps its length, and nine that are out of scope."""
    key = f"{secrets.randbelow(10**6)}-$connection-$connection_requests"
    targets = [f"/news/a-story-about-something-{key}.html"] + [
        f"http://elsewhere.localhost:$server_port/topic-{n}/an-article-about-{key}.html"
        for n in range(1, _LINKS)
    ]
    links = "".join(f'<p>Some words before a link.</p><a href="{url}">Read on</a>' for url in targets)
    return f"location / {{ default_type text/html; return 200 '<title>Story {key}</title>{links}'; }}"


def schema_digest():
    files = sorted((ROOT / "migrations" / "versions").glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def table_bytes(database, tables):
    database.execute(f"ANALYZE TABLE {', '.join(tables)}")
    return int(
        database.value(
            "SELECT SUM(data_length + index_length) FROM information_schema.tables "
            "WHERE table_schema = DATABASE() AND table_name IN %s",
            tables,
        )
    )


def roomy_pool_mb(options):
    return 256 + (options.urls + 2 * options.hosts) * 850 // 2**20


def load(folder, options):
    shutil.rmtree(folder, ignore_errors=True)
    receipt = {"schema": schema_digest(), "port": unused_port()}
    with running_server(folder, roomy_pool_mb(options)) as server:
        for name, per_host in (("short_queue", 1), ("long_queue", options.urls // options.hosts)):
            started_at, cpu = time.monotonic(), server.cpu_seconds()
            with closing(server.open(name)) as database:
                # Only while loading: without the receipt, what a crash leaves is thrown away.
                database.execute("ALTER INSTANCE DISABLE INNODB REDO_LOG")
                backlog.load(database, options.hosts, per_host, receipt["port"])
                backlog.mark_hosts_known(database)
                database.execute("ALTER INSTANCE ENABLE INNODB REDO_LOG")
                receipt[name] = {
                    "urls": options.hosts * per_host,
                    "url_bytes": table_bytes(database, _URL_TABLES),
                    "host_bytes": table_bytes(database, _HOST_TABLES),
                }
            seconds, cpu = time.monotonic() - started_at, server.cpu_seconds() - cpu
            report.note(f"Loaded {options.hosts * per_host:,} URLs in {seconds:.0f} s ({cpu:.0f} s of CPU).")
    (folder / "loaded.json").write_text(json.dumps(receipt))


def read_every_index(database):
    """Brings the data into the buffer pool."""
    indexes = database.rows(
        "SELECT table_name, index_name FROM information_schema.statistics "
        "WHERE table_schema = DATABASE() AND table_name IN %s AND seq_in_index = 1",
        (*_URL_TABLES, *_HOST_TABLES),
    )

    def scan(index):
        with closing(Database(database.address)) as own:
            key = {"crawl_url": "url_id", "host": "name", "robots": "host_id"}.get(index[0], "id")
            # Not COUNT(*), which always reads the primary key.
            own.value(f"SELECT MAX(LENGTH({key})) FROM {index[0]} FORCE INDEX (`{index[1]}`)")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(scan, indexes))


def run_window(server, database, port, options):
    first_id = database.value("SELECT COALESCE(MAX(id), 0) FROM fetch_log")

    def status(name):
        return int(database.rows("SHOW GLOBAL STATUS LIKE %s", name)[0][1])

    def fetched():
        return database.value("SELECT COUNT(*) FROM fetch_log WHERE id > %s", first_id)

    def gauges():
        reads = status("Innodb_buffer_pool_reads")
        return fetched(), time.monotonic(), running.cpu_so_far(), server.cpu_seconds(), reads

    with (
        nginx(site(), ["127.0.0.1"], port) as served,
        database.crawler("--engine", options.engine, "--num-workers", options.workers) as running,
    ):
        running.wait_until(fetched, "the first page")
        time.sleep(options.window / 5)
        before = gauges()
        time.sleep(options.window)
        pages, seconds, cpu, server_cpu, reads = (b - a for a, b in zip(before, gauges(), strict=True))
        running.stop()
    total, good, links = database.rows(
        """SELECT COUNT(*), SUM(http_status = 200 AND title LIKE 'Story %%'),
                  SUM((SELECT COUNT(*) FROM document_link WHERE src_id = url_id))
           FROM fetch_log WHERE id > %s""",
        first_id,
    )[0]
    if not pages or good != total or links != total * _LINKS or len(served.log) < total:
        raise Invalid(
            f"{total} fetches, {good} good, {links} links, {len(served.log)} requests, {pages} in time."
        )
    if any(path == "/robots.txt" for _, _, path in served.log):
        raise Invalid("The crawler did not take the loaded hosts as known.")
    pool_mb = database.value("SELECT @@innodb_buffer_pool_size") / 1e6
    report.note(f"{database.address.database}, pool of {pool_mb:,.0f} MB: {pages / seconds:,.0f} pages/s")
    return {
        "rate": pages / seconds,
        "cpu": cpu / pages * 1e6,
        "server_cpu": server_cpu / pages * 1e6,
        "reads": reads / pages,
        "memory": running.peak_child.rss,
        "pool_mb": pool_mb,
    }


def measure(folder, pool_mb, names, port, options, warm):
    with running_server(folder, pool_mb) as server:
        databases = [server.open(name) for name in names]
        # What an earlier run left in the pool must not be read back in during a window.
        databases[0].execute(
            "SET GLOBAL innodb_buffer_pool_load_abort = ON, GLOBAL innodb_buffer_pool_dump_at_shutdown = OFF"
        )
        for database in databases if warm else ():
            read_every_index(database)
        rounds = [
            [run_window(server, each, port, options) for each in databases] for _ in range(options.runs)
        ]
        links = databases[-1].value("SELECT COUNT(*) FROM document_link")
        link_bytes = table_bytes(databases[-1], ("document_link",)) / links
        for database in databases:
            database.close()
    return [report.medians(runs) for runs in zip(*rounds, strict=True)], link_bytes, server.version


def describe(receipt, results, link_bytes, hosts):
    short, long, base = receipt["short_queue"], receipt["long_queue"], results[0]
    rows = [
        [
            *(f"{queue['urls']:,}", f"{(queue['url_bytes'] + queue['host_bytes']) / 1e6:,.0f}"),
            *(f"{run['pool_mb']:,.0f}", f"{run['rate']:,.0f}", f"{run['rate'] / base['rate']:.0%}"),
            *(f"{run['memory']:.1f}", f"{run['memory'] / base['memory']:.0%}"),
            *(f"{run['cpu']:,.0f}", f"{run['server_cpu']:,.0f}", f"{run['reads']:.1f}"),
        ]
        for queue, run in zip((short, long, long), results, strict=False)
    ]
    header = ["URLs queued", "Data MB", "Pool MB", "Pages/s", "Of the first", "Worker MB", "Of the first"]
    return (
        f"{report.table([*header, 'CPU µs/page', 'mysqld µs/page', 'Disk reads/page'], rows)}\n\n"
        f"With their indexes, a queued URL takes {long['url_bytes'] / long['urls']:,.0f} bytes, "
        f"a link {link_bytes:,.0f} and a host {long['host_bytes'] / hosts:,.0f}."
    )


def main():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--urls", type=report.positive, default=10_000_000, help="in the long queue")
    add("--hosts", type=report.positive, default=100_000, help="the short queue has one URL on each")
    add("--load", action="store_true", help="write the two databases anew, and exit")
    add("--keep", action="store_true", help="use them although a migration has changed since")
    add("--folder", type=Path, default=CACHE, help="where they are kept, in frontier-URLS-HOSTS")
    add("--engine", choices=["curl", "requests"], default="curl", help="the HTTP client")
    add("--workers", type=report.positive, default=2, help="worker processes")
    add("--window", type=float, default=10, help="seconds that a run is measured for")
    add(
        "--no-small-pool", action="store_true", help="leave out the runs with a quarter of the data in memory"
    )
    options = parser.parse_args()
    if options.urls < options.hosts:
        parser.error("every host needs a URL")
    folder = options.folder / f"frontier-{options.urls}-{options.hosts}"
    if options.load or not (folder / "loaded.json").exists():
        load(folder, options)
    if options.load:
        return
    receipt = json.loads((folder / "loaded.json").read_text())
    if receipt["schema"] != schema_digest() and not options.keep:
        raise Invalid("a migration has changed since the load. Use --load again, or --keep.")
    names, port, long = ["short_queue", "long_queue"], receipt["port"], receipt["long_queue"]
    results, link_bytes, version = measure(folder, roomy_pool_mb(options), names, port, options, warm=True)
    if not options.no_small_pool:
        quarter_mb = max((long["url_bytes"] + long["host_bytes"]) // 4 >> 20, 32)
        quarter_mb -= quarter_mb % 128 if quarter_mb > 128 else 0  # the server would round it up
        results += measure(folder, quarter_mb, names[1:], port, options, warm=False)[0]
    report.publish(
        "frontier", describe(receipt, results, link_bytes, options.hosts), options.write, [version]
    )


if __name__ == "__main__":
    run_main(main)
