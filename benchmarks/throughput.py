"""Pages a second on a site that nginx serves from several loopback hosts, beside other crawlers.

python -m benchmarks.throughput
python -m benchmarks.throughput --site real
python -m benchmarks.throughput --site real --markdown
python -m benchmarks.throughput --only requests,release-requests
python -m benchmarks.throughput --only curl --runs 1 --wrap 'py-spy record -s -o curl.svg --'
"""

import argparse
import shlex
import subprocess
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace

from benchmarks.harness import peers, report
from benchmarks.harness.database import Database, running_server
from benchmarks.harness.manuals import Manual
from benchmarks.harness.nginx import loopback_address, nginx
from benchmarks.harness.processes import CRAWLER, Invalid, Running, run_main
from benchmarks.harness.real_pages import RealPages
from tests.support.release import RELEASES, installed

ENGINES = ("curl", "requests", "release-curl", "release-requests")
LABELS = {
    "curl": "crawler, curl",
    "requests": "crawler, requests",
    "release-curl": "last release, curl",
    "release-requests": "last release, requests",
    "scrapy": "Scrapy, with anchors",
    "scrapy-leanest": "Scrapy, leanest",
    "scrapy-hrefs": "Scrapy, hrefs only",
    "crawlee": "Crawlee, in memory",
    "crawlee-mysql": "Crawlee, on MySQL",
    "wget2": "wget2, no database",
}
YARDSTICK = "scrapy-leanest"
# The slow ones get less to do, or the whole would take an hour.
FIELD = "curl,requests,scrapy-leanest,scrapy-hrefs,scrapy:8:1,crawlee:8:1,crawlee-mysql:2:1,wget2"
LIST_FIELD = "curl,requests,scrapy-leanest"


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


def peer_commands(entry, seeds, is_list, options, new_database):
    name, per_host = entry.name, options.host_concurrency
    if name == "wget2":
        return [peers.wget2_command(seeds, len(seeds))]
    return peers.python_commands(
        name.partition("-")[0],
        seeds,
        options.workers,
        lambda number: {"database": new_database()} if name == "crawlee-mysql" else {},
        in_flight=per_host * -(-entry.hosts // options.workers),
        host_concurrency=per_host,
        hrefs_only=name.startswith("scrapy-"),
        drops_known=name == YARDSTICK,
        is_list=is_list,
        markdown=options.markdown,
    )


def run_once(server, site, entry, options):
    with ExitStack() as databases:
        with ExitStack() as stack:
            served = stack.enter_context(
                nginx(site.nginx_block, [*map(loopback_address, range(entry.hosts))])
            )
            seeds = site.seeds(served)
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
                    *(["--scope=page"] * site.is_list + ["--markdown"] * options.markdown),
                    *("--host-concurrency", options.host_concurrency, *shlex.split(options.flags), *targets),
                    command=command,
                    wrapper=shlex.split(options.wrap),
                )
            else:
                commands = peer_commands(
                    entry,
                    seeds,
                    site.is_list,
                    options,
                    lambda: databases.enter_context(server.fresh(migrated=False)).address.database,
                )
                url = server.address.url.replace("mysql:", "mysql+aiomysql:").rpartition("/")[0]
                running = Running(*commands, env={"SERVER_URL": url})
            stack.enter_context(running)
            server_cpu = server.cpu_seconds()
            seconds = running.wait(options.timeout, statuses=(0, 8))  # wget2 says 8 after a 404
            server_cpu, server_memory = server.cpu_seconds() - server_cpu, server.memory()
        site.check_log(served)
        if entry.name in ENGINES:
            site.check_tables(database, served)
            if options.markdown and not database.value("SELECT COUNT(*) FROM page_content"):
                raise Invalid("No Markdown was stored.")
    pages = len(site.titles) * entry.hosts
    return {
        "seconds": seconds,
        "rate": pages / seconds,
        "cpu": running.cpu / pages * 1e6,
        "server_cpu": server_cpu / pages * 1e6,
        "memory": running.peak_pss,
        "server_memory": server_memory.rss,
    }


def race(server, site, field, options):
    """Takes turns, so that a slow minute of the machine is shared. One invalid run rules a contestant out."""
    runs, failed = defaultdict(list), []
    for number in range(max(entry.runs for entry in field)):
        for entry in [entry for entry in field if number < entry.runs and entry not in failed]:
            try:
                run = run_once(server, site, entry, options)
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
    header = ["Crawler", "Hosts", "Runs", "Pages/s", "× leanest", "CPU µs/page", "mysqld µs/page", "Peak MB"]
    return report.table([*header, "mysqld MB"], rows)


def beside_snapshots(results):
    return " ".join(
        f"{LABELS[entry.name]} keeps {beside['rate'] / alone['rate']:.0%} of {alone['rate']:,.0f} pages/s."
        for entry, beside in results.items()
        if entry.beside_snapshot and (alone := results.get(replace(entry, beside_snapshot=False)))
    )


def publish(results, options, server_version):
    plain = {entry: result for entry, result in results.items() if not entry.beside_snapshot}
    scrapy = next((result for entry, result in plain.items() if entry.name == YARDSTICK), None)
    names = {entry.name.partition("-")[0] for entry in plain} | {"trafilatura" * options.markdown}
    versions = [server_version, *(f"{n} {v}" for n, v in peers.VERSIONS.items() if n.lower() in names)]
    versions += [f"wget2 {peers.wget2_version()}"] if "wget2" in names else []
    section = f"throughput-{options.site}" + "-markdown" * options.markdown
    is_written = options.write and scrapy is not None  # a run without the yardstick replaces no comparison
    report.publish(section, throughput_table(plain, scrapy), is_written, versions)
    if options.snapshot:
        text = beside_snapshots(results)
        report.publish("snapshot", text, options.write, [server_version], brief=text)


def parse_options():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--site", default="postgresql", help="postgresql, python, real, or a folder with an index.html")
    add("--markdown", action="store_true", help="also keep the main content; Scrapy uses trafilatura")
    add("--only", type=entries, metavar="NAME[:HOSTS[:RUNS]],…", help=f"instead of {FIELD}")
    add("--hosts", type=report.positive, help="each serves the whole site; by default 16, or 8 for real")
    add("--workers", type=report.positive, default=2, help="processes of each crawler in Python")
    add("--host-concurrency", type=report.positive, default=4, help="requests in flight to one host")
    add("--snapshot", action="store_true", help="also crawl beside an open REPEATABLE READ snapshot")
    add("--insert", action="store_true", help="insert the seeds by SQL, so that the crawl is no run")
    add("--flags", default="", help="more flags for crawler, as in --flags='--max-in-flight 64'")
    add("--wrap", default="", metavar="COMMAND", help="run crawler under this command, such as a profiler")
    add("--timeout", type=float, default=600, help="seconds for one run")
    options = parser.parse_args()
    is_list = options.site == "real"
    options.hosts = options.hosts or (8 if is_list else 16)
    options.only = options.only or entries(LIST_FIELD if is_list else FIELD)
    if is_list and any(entry.name.startswith(("crawlee", "wget2")) for entry in options.only):
        parser.error("Crawlee and wget2 would follow the links of the real pages")
    return options


def main():
    options = parse_options()
    field = [
        Entry(
            entry.name, min(entry.hosts or options.hosts, options.hosts), entry.runs or options.runs, beside
        )
        for entry in options.only
        for beside in ([False, True] if options.snapshot and entry.name in ENGINES else [False])
    ]
    with (
        RealPages.copied() if options.site == "real" else nullcontext(Manual.read(options.site)) as site,
        running_server() as server,
    ):
        results, failed = race(server, site, field, options)
    if results:
        publish(results, options, server.version)
    if failed:
        raise Invalid(f"no figures for {'; '.join(entry.label for entry in failed)}.")


if __name__ == "__main__":
    run_main(main)
