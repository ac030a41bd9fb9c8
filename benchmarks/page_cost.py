"""The rows and bytes that one page costs a Group Replication primary.

python -m benchmarks.page_cost
"""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.harness import report
from benchmarks.harness.database import CACHE, Database
from benchmarks.harness.manuals import Manual
from benchmarks.harness.nginx import loopback_address, nginx
from benchmarks.harness.processes import run_main
from crawler.store.mysql.address import parse_address
from crawler.store.mysql.connection import open_engine
from crawler.store.schema.migrate import migrate
from tests.support.servers.cluster import Cluster

TABLES = ("url", "crawl_url", "document", "fetch_log", "document_link")
COUNTERS = {
    "Rows inserted": "Innodb_rows_inserted",
    "Rows updated": "Innodb_rows_updated",
    "Rows deleted": "Innodb_rows_deleted",
    "Bytes of SQL received": "Bytes_received",
    "Bytes of redo log": "Innodb_os_log_written",
}


def read_counters(database):
    status = dict(database.rows("SHOW GLOBAL STATUS"))
    counters = {label: int(status[name]) for label, name in COUNTERS.items()}
    return counters | {"Bytes of binary log": sum(row[1] for row in database.rows("SHOW BINARY LOGS"))}


def read_size(database, table):
    """Rows, and the bytes of the pages in use: what InnoDB has reserved runs megabytes ahead."""
    database.execute(f"ANALYZE TABLE {table}")
    leaves = database.value(
        """SELECT SUM(stat_value) * @@innodb_page_size FROM mysql.innodb_index_stats
           WHERE database_name = DATABASE() AND table_name = %s AND stat_name = 'n_leaf_pages'""",
        table,
    )
    return database.value(f"SELECT COUNT(*) FROM {table}"), int(leaves)


def measure(database, manual, hosts):
    before = read_counters(database)
    with nginx(manual.nginx_block, [*map(loopback_address, range(hosts))]) as served:
        flags = ["--engine", "curl", "--num-workers", 2, "--host-concurrency", 4]
        with database.crawler(*flags, *manual.seeds(served)) as running:
            running.wait(900)
    manual.check_log(served)
    pages = database.value("SELECT COUNT(*) FROM fetch_log")
    writes = [(name, f"{(n - before[name]) / pages:,.1f}") for name, n in read_counters(database).items()]
    sizes = []
    for table in TABLES:
        rows, size = read_size(database, table)
        sizes.append((f"`{table}`", f"{rows / pages:.1f}", f"{size / rows:,.0f}", f"{size / pages:,.0f}"))
    length = database.value("SELECT AVG(CHAR_LENGTH(url)) FROM url")
    stored = "; ".join(f"{table} {rows} × {size} bytes" for table, rows, size, _ in sizes)
    written = "; ".join(f"{name.lower()} {number}" for name, number in writes)
    text = "\n\n".join(
        [
            f"{pages:,} pages, with URLs of {length:.0f} characters on average.",
            report.table(["Table", "Rows a page", "Bytes a row", "Bytes a page"], sizes),
            report.table(["Written", "A page"], writes),
        ]
    )
    return text, f"With URLs of {length:.0f} characters, a page stores: {stored}. It writes: {written}."


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--manual", default="postgresql", help="postgresql, python, or a folder")
    parser.add_argument("--hosts", type=report.positive, default=16, help="each serves the whole manual")
    options = parser.parse_args()
    manual = Manual.read(options.manual)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, closing(Cluster(Path(folder), size=1)) as cluster:
        cluster.start()
        address = parse_address(cluster.url)
        migrate(open_engine(address))
        with closing(Database(address)) as database:
            text, brief = measure(database, manual, options.hosts)
            version = database.value("SELECT VERSION()")
    report.publish("page-cost", text, options.write, [f"MySQL {version}"], brief)


if __name__ == "__main__":
    run_main(main)
