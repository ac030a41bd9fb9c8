"""An audit of a generated site: the time from its last fetch to its findings, and that of its report."""

import random
import tempfile
import time
from pathlib import Path

from benchmarks.harness import report
from benchmarks.harness.database import CACHE, running_server
from benchmarks.harness.nginx import nginx
from benchmarks.harness.processes import CRAWLER, Invalid, Running, run_main
from tests.support.browser import chromium, new_tab
from tests.support.sites.faulty_shop import prose

_WORDS = prose("words", 5000).split()
_CLOSING = """SELECT TIMESTAMPDIFF(MICROSECOND,
    GREATEST(started_at, (SELECT MAX(fetched_at) FROM url)), ended_at) / 1e6
    FROM run WHERE id = %s AND state = 'complete'"""


def write_site(folder, pages):
    """A tree of twenty branches, with navigation and a few links across."""
    chance = random.Random(1)
    for n in range(pages):
        targets = [*range(6), *(child for child in range(20 * n + 1, 20 * n + 21) if child < pages)]
        targets += [chance.randrange(pages) for _ in range(27 - len(targets))]
        links = [f"/{target // 1000}/{target}.html" for target in targets]
        links += ["/terms.html", "/0/0.html#part-1", f"{links[-1]}#{'part-2' if n % 100 else 'lost'}"]
        description = f'<meta name="description" content="About {n}">' * (n % 10 > 0)
        parts = "".join(f'<p id="part-{part}">{" ".join(chance.choices(_WORDS, k=40))}' for part in range(5))
        image = f'<img src="/logo.png" {"alt" * (n % 10 != 3)}>'
        anchors = "".join(f'<a href="{link}">More</a> ' for link in links)
        path = folder / f"{n // 1000}/{n}.html"
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f"<title>Page {n - (n % 100 == 1)}</title>{description}<h1>{n}</h1>{image}{parts}{anchors}"
        )
    (folder / "logo.png").write_bytes(b"0")


def timed(work):
    started_at = time.monotonic()
    work()
    return time.monotonic() - started_at


def in_chromium(path):
    """Seconds to open the report, and to search it."""
    with chromium() as browser, new_tab(browser) as tab:
        opening = timed(lambda: tab.goto(path.as_uri()))
        search = timed(
            lambda: (tab.fill("#search", "/0/100.html"), tab.wait_for_selector("#shown:has-text('for')"))
        )
    return opening, search


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--pages", type=report.positive, default=100_000)
    options = parser.parse_args()
    with (
        running_server() as server,
        server.fresh() as database,
        tempfile.TemporaryDirectory(dir=CACHE) as name,
    ):
        folder, env = Path(name), {"CRAWLER_DB": database.address.url}
        folder.chmod(0o755)
        write_site(folder, options.pages)
        with nginx(f"root {folder};", ["127.1.0.1"]) as served:
            command = [CRAWLER, "audit", f"{served.origins[0]}/0/0.html", "--fail-on=never", "--crawl=site"]
            with Running([*command, "--engine=curl", "--host-concurrency=8"], env=env) as running:
                running.wait(3600)
        rows = [["From the last fetch to the findings", database.value(_CLOSING, 1)]]
        database.execute("INSERT INTO run (crawl, refetch) VALUES ('site', 0)")
        with database.crawler("--until-idle") as running:
            running.wait(3600)
        rows.append(["A second audit, compared with the first", database.value(_CLOSING, 2)])
        rows.append(["Its rules alone", database.value("SELECT SUM(seconds) FROM run_rule WHERE run_id = 2")])
        report.note(
            database.rows("SELECT rule, ROUND(seconds, 1) FROM run_rule WHERE run_id = 2 ORDER BY 2 DESC")
        )
        found = dict(
            database.rows("SELECT rule, COUNT(*) FROM current_finding WHERE status = 'still' GROUP BY 1")
        )
        if (found.get("broken_link"), found.get("broken_fragment")) != (
            options.pages,
            -(-options.pages // 100),
        ):
            raise Invalid(f"The audit has found {found}.")
        with Running([CRAWLER, "report", "-o", folder / "report.html"], env=env) as running:
            rows.append(["`crawler report`", timed(lambda: running.wait(600))])
        rows += zip(
            ("Opening the report", "A search in it"), in_chromium(folder / "report.html"), strict=True
        )
        size = (folder / "report.html").stat().st_size / 1e6
        head = f"{options.pages:,} pages, {sum(found.values()):,} findings, a report of {size:.1f} MB."
        table = report.table(["Step", "Seconds"], [[step, f"{seconds:.1f}"] for step, seconds in rows])
        brief = " ".join([head, *(f"{step}: {seconds:.1f} s." for step, seconds in rows)])
        report.publish("audit", f"{head}\n\n{table}", options.write, [server.version], brief)


if __name__ == "__main__":
    run_main(main)
