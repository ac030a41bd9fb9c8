"""Pages a second on a manual that nginx serves from several loopback hosts, beside other crawlers.

python -m benchmarks.throughput
python -m benchmarks.throughput --only requests,release-requests
python -m benchmarks.throughput --only curl --runs 1 --wrap 'py-spy record -s -o curl.svg --'
"""

import argparse
import shlex
import subprocess
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from benchmarks.harness import peers, report
from benchmarks.harness.chart import bar_chart
from benchmarks.harness.database import Database, running_server
from benchmarks.harness.manuals import FOLDERS, Manual
from benchmarks.harness.nginx import loopback_address, nginx
from benchmarks.harness.processes import CRAWLER, Invalid, Running, run_main
from tests.support.release import RELEASES, installed

ENGINES = ("curl", "requests", "release-curl", "release-requests")
LABELS = {
    "curl": "crawler, curl",
    "requests": "crawler, requests",
    "release-curl": "last release, curl",
    "release-requests": "last release, requests",
    "scrapy": "Scrapy",
    "scrapy-hrefs": "Scrapy, hrefs only",
    "crawlee": "Crawlee, in memory",
    "crawlee-mysql": "Crawlee, on MySQL",
    "wget2": "wget2, no database",
}
# The slow ones get less to do, or the whole would take an hour.
FIELD = "curl,requests,scrapy,scrapy-hrefs::1,crawlee::1,crawlee-mysql:2:1,wget2"
PYTHON_FIELD = "curl,requests,scrapy:4,scrapy-hrefs:4:1,crawlee:4:1,wget2"


@dataclass(frozen=True)
class Entry:
    name: str
    hosts: int | None = None
    runs: int | None = None
    beside_snapshot: bool = False

    @property
    def label(self):
        return LABELS[self.name] + (", beside a snapshot" if self.beside_snapshot else "")


def entries(text):
    found = []
    for name, *sizes in (part.split(":", 2) for part in text.split(",")):
        if name not in LABELS:
            raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(LABELS)}")
        found.append(Entry(name, *(report.positive(size) if size else None for size in sizes)))
    return found


@contextmanager
def open_snapshot(database):
    """An analyst's transaction, which keeps InnoDB from purging anything that the crawl changes."""
    with closing(Database(database.address)) as analyst:
        analyst.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        analyst.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        before = analyst.value("SELECT COUNT(*) FROM url")
        yield
        if analyst.value("SELECT COUNT(*) FROM url") != before:
            raise Invalid("The snapshot did not last.")


def peer_commands(name, seeds, options, new_database):
    per_host = options.host_concurrency
    if name == "wget2":
        return [peers.wget2_command(seeds, len(seeds))]
    return peers.python_commands(
        name.partition("-")[0],
        seeds,
        options.workers,
        lambda number: {"database": new_database()} if name == "crawlee-mysql" else {},
        in_flight=per_host * -(-len(seeds) // options.workers),
        host_concurrency=per_host,
        hrefs_only=name == "scrapy-hrefs",
    )


def run_once(server, manual, entry, options):
    with ExitStack() as databases:
        with ExitStack() as stack:
            served = stack.enter_context(nginx(manual.site, [*map(loopback_address, range(entry.hosts))]))
            seeds = manual.seeds(served)
            if entry.name in ENGINES:
                version, _, engine = entry.name.rpartition("-")
                command = installed([*RELEASES.values()][-1]) / "crawler" if version else CRAWLER
                database = databases.enter_context(server.fresh(migrated=False))
                subprocess.run(
                    [command, "migrate", "--db", database.address.url], check=True, capture_output=True
                )
                if entry.beside_snapshot:
                    stack.enter_context(open_snapshot(database))
                targets = seeds
                if options.insert:
                    targets = ["--until-idle", "--allow-private"]
                    for seed in seeds:
                        database.execute("INSERT INTO url (url) VALUES (%s)", seed)
                running = database.crawler(
                    *("--engine", engine, "--num-workers", options.workers, "--delay", 0),
                    *("--host-concurrency", options.host_concurrency, *shlex.split(options.flags), *targets),
                    command=command,
                    wrapper=shlex.split(options.wrap),
                )
            else:
                commands = peer_commands(
                    entry.name,
                    seeds,
                    options,
                    lambda: databases.enter_context(server.fresh(migrated=False)).address.database,
                )
                url = server.address.url.replace("mysql:", "mysql+aiomysql:").rpartition("/")[0]
                running = Running(*commands, env={"SERVER_URL": url})
            stack.enter_context(running)
            server_cpu = server.cpu_seconds()
            seconds = running.wait(options.timeout, statuses=(0, 8))  # wget2 says 8 after a 404
            server_cpu, server_memory = server.cpu_seconds() - server_cpu, server.memory()
        manual.check_log(served)
        if entry.name in ENGINES:
            manual.check_tables(database, served)
    pages = len(manual.titles) * entry.hosts
    return {
        "seconds": seconds,
        "rate": pages / seconds,
        "cpu": running.cpu / pages * 1e6,
        "server_cpu": server_cpu / pages * 1e6,
        "memory": running.peak_pss,
        "server_memory": server_memory.rss,
    }


def race(server, manual, field, options):
    """Takes turns, so that a slow minute of the machine is shared. One invalid run rules a contestant out."""
    runs, failed = defaultdict(list), []
    for number in range(max(entry.runs for entry in field)):
        for entry in [entry for entry in field if number < entry.runs and entry not in failed]:
            try:
                run = run_once(server, manual, entry, options)
            except Invalid as error:
                report.note(f"{entry.label} is left out: {error}")
                failed.append(entry)
                runs.pop(entry, None)
                continue
            runs[entry].append(run)
            report.note(
                f"{entry.label}: {run['rate']:,.0f} pages/s in {run['seconds']:.1f} s; "
                f"{run['cpu']:,.0f} µs a page and {run['server_cpu']:,.0f} in mysqld"
            )
    return {entry: report.medians(each) for entry, each in runs.items()}, failed


def throughput_table(results, scrapy):
    rows = []
    for entry, result in results.items():
        has_server = entry.name in (*ENGINES, "crawlee-mysql")
        rows.append(
            [
                *(entry.label, entry.hosts, entry.runs, f"{result['rate']:,.0f}"),
                f"{result['rate'] / scrapy['rate']:.2f}" if scrapy else "",
                f"{result['cpu']:,.0f}",
                f"{result['server_cpu']:,.0f}" if has_server else "",
                f"{result['memory']:,.0f}",
                f"{result['server_memory']:,.0f}" if has_server else "",
            ]
        )
    header = ["Crawler", "Hosts", "Runs", "Pages/s", "× Scrapy", "CPU µs/page", "mysqld µs/page", "Peak MB"]
    return report.table([*header, "mysqld MB"], rows)


def snapshot_table(results, manual):
    rows = [
        [
            *(LABELS[entry.name], f"{entry.hosts * len(manual.titles):,}", entry.runs),
            *(f"{alone['rate']:,.0f}", f"{beside['rate']:,.0f}", f"{beside['rate'] / alone['rate']:.0%}"),
        ]
        for entry, beside in results.items()
        if entry.beside_snapshot and (alone := results.get(replace(entry, beside_snapshot=False)))
    ]
    return report.table(["Crawler", "Pages", "Runs", "Pages/s alone", "Beside a snapshot", "Kept"], rows)


def publish(results, manual, options, server_version):
    plain = {entry: result for entry, result in results.items() if not entry.beside_snapshot}
    scrapy = next((result for entry, result in plain.items() if entry.name == "scrapy"), None)
    names = {entry.name.partition("-")[0] for entry in plain}
    versions = [server_version, *(f"{n} {v}" for n, v in peers.VERSIONS.items() if n.lower() in names)]
    versions += [f"wget2 {peers.wget2_version()}"] if "wget2" in names else []
    text = f"{len(manual.titles):,} pages a host.\n\n{throughput_table(plain, scrapy)}"
    is_written = options.write and scrapy is not None  # a run without the yardstick replaces no comparison
    if is_written:
        chart = report.DOCUMENT.with_name(f"throughput-{options.manual}.svg")
        bars = [(entry.label, result["rate"], entry.name in ENGINES) for entry, result in plain.items()]
        chart.write_text(bar_chart(f"Pages a second on {manual.folder.parent.name}", bars))
        text = f"![Pages a second of each crawler]({chart.name})\n\n{text}"
    report.publish(f"throughput-{options.manual}", text, is_written, versions)
    if options.snapshot:
        report.publish("snapshot", snapshot_table(results, manual), options.write, [server_version])


def parse_options():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--manual", default="postgresql", help="postgresql, python, or a folder with an index.html")
    add("--only", type=entries, metavar="NAME[:HOSTS[:RUNS]],…", help=f"instead of {FIELD}")
    add("--hosts", type=report.positive, default=16, help="each serves the whole manual")
    add("--workers", type=report.positive, default=2, help="processes of each crawler in Python")
    add("--host-concurrency", type=report.positive, default=4, help="requests in flight to one host")
    add("--snapshot", action="store_true", help="also crawl beside an open REPEATABLE READ snapshot")
    add("--insert", action="store_true", help="insert the seeds by SQL, so that the crawl is no run")
    add("--flags", default="", help="more flags for crawler, as in --flags='--max-in-flight 64'")
    add("--wrap", default="", metavar="COMMAND", help="run crawler under this command, such as a profiler")
    add("--timeout", type=float, default=600, help="seconds for one run")
    options = parser.parse_args()
    if options.write and options.manual not in FOLDERS:
        parser.error("--write is for the manuals postgresql and python")
    return options


def main():
    options = parse_options()
    manual = Manual.read(options.manual)
    field = [
        Entry(
            entry.name, min(entry.hosts or options.hosts, options.hosts), entry.runs or options.runs, beside
        )
        for entry in options.only or entries(PYTHON_FIELD if options.manual == "python" else FIELD)
        for beside in ([False, True] if options.snapshot and entry.name in ENGINES else [False])
    ]
    with running_server() as server:
        results, failed = race(server, manual, field, options)
    if results:
        publish(results, manual, options, server.version)
    if failed:
        raise Invalid(f"no figures for {'; '.join(entry.label for entry in failed)}.")


if __name__ == "__main__":
    run_main(main)
