"""A broad crawl under the default politeness: how much of the rate that it allows is reached.

python -m benchmarks.polite
python -m benchmarks.polite --search
"""

import math
import shlex
from contextlib import ExitStack, closing

from benchmarks.harness import peers, report
from benchmarks.harness.database import running_server
from benchmarks.harness.nginx import loopback_address
from benchmarks.harness.processes import Invalid, Running, TooSlow, run_main
from tests.support.servers.site import Reply
from tests.support.servers.web import Web, gaps, most_at_once

LABELS = {"curl": "crawler, curl", "requests": "crawler, requests", "scrapy": "Scrapy, hrefs only"}
TARGET = 0.85
_LINKS = 10
_TEXT = "<p>" + "Some words that stand between the links of this page. " * 8


def least_seconds(options):
    """robots.txt, the first page at once, a delay before each of the others, and the last answer."""
    return 2 * options.latency + (options.pages - 1) * max(options.delay, options.latency)


def replies(options):
    """Each page links to the next ten, round the host."""
    paths = [f"/page-{number}.html" for number in range(options.pages)]
    return {
        path: Reply(
            body=f"<title>Page {number}</title>"
            + "".join(f'{_TEXT}<a href="{link}">Read on</a>' for link in (paths * 2)[number + 1 :][:_LINKS]),
            delay=options.latency,
        )
        for number, path in enumerate(paths)
    }


def violations(web, delay):
    """Requests that followed too soon, and hosts that had two in flight; then the shortest gap."""
    hosts = web.by_name().values()
    found = [gap for requests in hosts for gap in gaps(requests)]
    overlaps = sum(most_at_once(requests) > 1 for requests in hosts)
    return sum(gap < delay for gap in found) + overlaps, min(found, default=math.inf)


def run_once(server, name, hosts, options, timeout):
    addresses, pages = [*map(loopback_address, range(hosts))], replies(options)
    robots = Reply(404, delay=options.latency)
    with ExitStack() as stack:
        web = stack.enter_context(closing(Web(addresses)))
        web.answer, web.robots = lambda name, path: pages.get(path), lambda name: robots
        seeds = [web.url(address, "/page-0.html") for address in addresses]
        if name == "scrapy":
            # A request that waits for its host's delay counts as in flight: put that limit out of reach.
            tuning = {"in_flight": hosts * options.pages, "host_concurrency": 1, "hrefs_only": True}
            running = Running(
                *peers.python_commands(name, seeds, options.workers, delay=options.delay, **tuning)
            )
        else:
            database = stack.enter_context(server.fresh())
            database.execute("UPDATE setting SET delay = %s", options.delay)
            database.execute(f"INSERT INTO url (url) VALUES {', '.join(['(%s)'] * hosts)}", *seeds)
            running = database.crawler(
                "--until-idle",
                "--engine",
                name,
                "--num-workers",
                options.workers,
                *shlex.split(options.flags),
                wrapper=shlex.split(options.wrap),
            )
        server_cpu = server.cpu_seconds()
        with running:
            seconds = running.wait(timeout)
        server_cpu, total = server.cpu_seconds() - server_cpu, hosts * len(pages)
        if sorted((r.name, r.path) for r in web.pages()) != sorted((a, p) for a in addresses for p in pages):
            raise Invalid(
                f"{LABELS[name]} did not fetch each of {total} pages once.\n{len(web.pages())} came."
            )
        if (
            name != "scrapy"
            and database.value("SELECT COUNT(*) FROM page WHERE title LIKE 'Page %'") != total
        ):
            raise Invalid(f"{LABELS[name]} did not commit all {total} pages.")
    busy = max(request.end or 0 for request in web.log) - min(request.start for request in web.log)
    count, shortest = violations(web, options.delay)
    run = {
        "rate": total / seconds,
        "share": least_seconds(options) / seconds,
        "busy_share": least_seconds(options) / busy,
        "violations": count,
        "shortest": shortest,
        "cpu": running.cpu / total * 1e6,
        "server_cpu": server_cpu / total * 1e6,
        "memory": running.peak_pss,
    }
    report.note(f"{LABELS[name]}, {hosts} hosts: {run['share']:.1%} in {seconds:.1f} s, {count} violations")
    return run


def try_once(server, name, hosts, options, timeout):
    """The figures, or a word for why there are none. A bad run must not cost the others' results."""
    try:
        return run_once(server, name, hosts, options, timeout)
    except TooSlow:
        report.note(f"{LABELS[name]}, {hosts} hosts: cut off after {timeout:.1f} s")
        return "cut off"
    except Invalid as error:
        report.note(f"{LABELS[name]}, {hosts} hosts: {error}")
        return "invalid"


HEADER = [
    *("Crawler", "Hosts", "Pages/s", "Share", "Without start and exit", "Violations", "Shortest gap, s"),
    *("CPU µs/page", "mysqld µs/page", "Peak MB"),
]


def table_row(name, hosts, runs):
    if reasons := [run for run in runs if isinstance(run, str)]:
        return [LABELS[name], f"{hosts:,}", reasons[0], *[""] * (len(HEADER) - 3)]
    middle = report.medians(runs)
    return [
        *(LABELS[name], f"{hosts:,}", f"{middle['rate']:,.0f}"),
        *(f"{middle['share']:.1%}", f"{middle['busy_share']:.1%}"),
        *(f"{sum(run['violations'] for run in runs):,}", f"{min(run['shortest'] for run in runs):.4f}"),
        f"{middle['cpu']:,.0f}",
        "" if name == "scrapy" else f"{middle['server_cpu']:,.0f}",
        f"{middle['memory']:,.0f}",
    ]


def largest_holding(holds, start, most):
    """Doubles or halves, then bisects to within an eighth. 0 if an eighth of `start` does not hold."""
    good, bad, size = 0, None, min(start, most)
    while True:
        good, bad = (size, bad) if holds(size) else (good, size)
        if good == most or (bad and bad - good <= max(good // 8, 1)) or (not good and size <= start // 8):
            return good
        size = (good + bad) // 2 if bad else min(2 * good, most)


def search(server, options):
    runs = {}

    def holds(hosts):
        runs[hosts] = run = try_once(server, "curl", hosts, options, least_seconds(options) / TARGET)
        return isinstance(run, dict) and run["share"] >= TARGET and not run["violations"]

    largest = largest_holding(holds, options.hosts, options.most_hosts)
    rows = [table_row("curl", hosts, [runs[hosts]]) for hosts in sorted(runs)]
    verdict = f"up to {largest:,} hosts" if largest else "at no size"
    return f"curl holds {TARGET:.0%} {verdict}.\n\n{report.table(HEADER, rows)}"


def compare(server, options):
    runs = {name: [] for name in options.only}
    for _ in range(options.runs):
        for name in runs:
            runs[name].append(try_once(server, name, options.hosts, options, options.timeout))
    allowed = options.hosts * options.pages / least_seconds(options)
    rows = [table_row(name, options.hosts, each) for name, each in runs.items()]
    return f"Politeness allows {allowed:,.0f} pages/s.\n\n{report.table(HEADER, rows)}"


def main():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--only", type=report.names_from(LABELS), default=",".join(LABELS), help="the contestants")
    add("--hosts", type=report.positive, default=500, help="a search starts here")
    add("--pages", type=report.positive, default=20, help="on each host")
    add("--delay", type=float, default=1.0, help="seconds between requests to one host")
    add("--latency", type=float, default=0.1, help="seconds that each answer takes")
    add("--flags", default="", help="more flags for crawler, as in --flags=--verbose")
    add("--wrap", default="", metavar="COMMAND", help="run crawler under this command, such as a profiler")
    add("--workers", type=report.positive, default=2, help="processes of each crawler")
    add("--search", action="store_true", help="find the most hosts at which curl holds 85%%; one run a size")
    add("--most-hosts", type=report.positive, default=8000, help="a search ends here")
    add("--timeout", type=float, default=180, help="seconds for one run")
    options = parser.parse_args()
    with running_server() as server:
        text = search(server, options) if options.search else compare(server, options)
    has_scrapy = "scrapy" in options.only and not options.search
    versions = [server.version, *([f"Scrapy {peers.VERSIONS['Scrapy']}"] if has_scrapy else [])]
    report.publish("polite-search" if options.search else "polite", text, options.write, versions)


if __name__ == "__main__":
    run_main(main)
