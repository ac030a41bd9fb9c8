"""A broad crawl under the default politeness: how much of the rate that it allows is reached.

python -m benchmarks.polite
python -m benchmarks.polite --only curl --hosts 2000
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

LABELS = {"curl": "crawler, curl", "requests": "crawler, requests", "scrapy": "Scrapy, leanest"}
HOSTS = {"curl": 1000, "requests": 500, "scrapy": 500}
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
            tuning = {"in_flight": hosts * options.pages, "host_concurrency": 1}
            tuning |= {"hrefs_only": True, "drops_known": True}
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


def compare(server, options):
    runs = {(name, options.hosts or HOSTS[name]): [] for name in options.only}
    for _ in range(options.runs):
        for (name, hosts), each in runs.items():
            each.append(try_once(server, name, hosts, options, options.timeout))
    return report.table(HEADER, [table_row(*contestant, each) for contestant, each in runs.items()])


def main():
    parser = report.new_parser(__doc__)
    add = parser.add_argument
    add("--only", type=report.names_from(LABELS), default=",".join(LABELS), help="the contestants")
    add("--hosts", type=report.positive, help="by default 1,000 for curl and 500 for the others")
    add("--pages", type=report.positive, default=20, help="on each host")
    add("--delay", type=float, default=1.0, help="seconds between requests to one host")
    add("--latency", type=float, default=0.1, help="seconds that each answer takes")
    add("--flags", default="", help="more flags for crawler, as in --flags=--verbose")
    add("--wrap", default="", metavar="COMMAND", help="run crawler under this command, such as a profiler")
    add("--workers", type=report.positive, default=2, help="processes of each crawler")
    add("--timeout", type=float, default=180, help="seconds for one run")
    options = parser.parse_args()
    with running_server() as server:
        text = compare(server, options)
    scrapy = [f"Scrapy {peers.VERSIONS['Scrapy']}"] if "scrapy" in options.only else []
    report.publish("polite", text, options.write, [server.version, *scrapy])


if __name__ == "__main__":
    run_main(main)
