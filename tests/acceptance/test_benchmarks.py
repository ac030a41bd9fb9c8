"""The harness works at a tiny size, and refuses a run that did less than the others. Nothing is timed."""

import os
import re
import shutil
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks import polite, throughput
from benchmarks.harness import backlog, report
from benchmarks.harness.database import Database, running_server
from benchmarks.harness.manuals import Manual
from benchmarks.harness.nginx import Served, nginx
from benchmarks.harness.processes import Invalid, Running, TooSlow
from benchmarks.harness.real_pages import RealPages
from crawler.model.document import Source
from crawler.model.http import Headers
from tests.support.servers.web import Request

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
needs_nginx = pytest.mark.skipif(
    not shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"), reason="needs nginx"
)


@pytest.fixture
def manual(tmp_path):
    pages = {
        "index": '<a href="a.html#top">a</a><a href="gone.html">gone</a><a href="#self">self</a>',
        "a": '<a href="b.html">b</a><a href="index.html">home</a>',
        "b": "",
        "orphan": "",
    }
    for name, links in pages.items():
        (tmp_path / f"{name}.html").write_text(f"<title>Page {name}</title>{links}")
    return Manual.read(tmp_path)


@needs_nginx
@pytest.mark.soak
def test_the_throughput_race_runs_on_a_server_of_its_own(manual, tmp_path):
    options = Namespace(
        workers=1, host_concurrency=2, flags="", wrap="", timeout=120, markdown=False, insert=False
    )
    field = [throughput.Entry("curl", 2, 1), throughput.Entry("requests", 2, 1, beside_snapshot=True)]
    with running_server(tmp_path / "server") as server:
        results, failed = throughput.race(server, manual, field, options)
    assert not failed and list(results) == field
    for result in results.values():
        assert result["rate"] * result["seconds"] == pytest.approx(6)
        assert min(result.values()) > 0


@needs_nginx
def test_a_crawl_counts_only_with_every_page_title_and_link(manual, database):
    assert manual.titles == {"/index.html": "Page index", "/a.html": "Page a", "/b.html": "Page b"}
    assert manual.links == {("/index.html", "/a.html"), ("/a.html", "/b.html"), ("/a.html", "/index.html")}
    with closing(Database(database.address)) as own:
        with (
            throughput.open_snapshot(own),
            nginx(manual.nginx_block, ["127.1.0.1", "127.1.0.2"]) as served,
            own.crawler("--num-workers", 1, *manual.seeds(served)) as running,
        ):
            running.wait(120)
        assert running.cpu > 0 and running.peak_pss > 0
        manual.check_log(served)
        manual.check_tables(own, served)

        page = ("127.1.0.2", "200", "/b.html")
        with pytest.raises(Invalid, match="lacks 1 pages"):
            manual.check_log(Served(served.origins, [line for line in served.log if line != page]))
        with pytest.raises(Invalid, match="1 too many"):
            manual.check_log(replace(served, log=[*served.log, page]))
        own.execute("DELETE FROM document_link WHERE dst_url = %s", served.origins[1] + "/b.html")
        with pytest.raises(Invalid, match="1 of 6 links"):
            manual.check_tables(own, served)
        own.execute("UPDATE url SET title = 'Other' WHERE url = %s", served.origins[0] + "/a.html")
        with pytest.raises(Invalid, match="1 titles"):
            manual.check_tables(own, served)


@needs_nginx
def test_a_list_is_served_without_refreshes_and_counts_only_with_every_link(database):
    body = b'<title>T</title><meta HTTP-EQUIV="Refresh" content="0; url=/away"><a href=/a>a</a><img src=/b>'
    with (
        closing(Database(database.address)) as own,
        RealPages.copied([Source("http://h/", Headers([]), body, "text/html")]) as site,
    ):
        with (
            nginx(site.nginx_block, ["127.1.0.1"]) as served,
            own.crawler("--num-workers", 1, "--scope=page", *site.seeds(served)) as running,
        ):
            running.wait(120)
        assert [path for _, _, path in served.log] == ["/robots.txt", "/0.html"]
        site.check_tables(own, served)
        own.execute("DELETE FROM document_link WHERE kind = 'image'")
        with pytest.raises(Invalid, match="1 links were committed, where the pages have 2"):
            site.check_tables(own, served)


def all_rows(database):
    """Of every table but those of running processes; of a time, only whether it is set."""
    tables = {}
    for table, _ in database.rows("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'"):
        if table not in ("node", "worker", "setting"):
            rows = database.dicts(f"SELECT * FROM `{table}`")
            tables[table] = sorted(
                str({name: bool(value) if name.endswith("_at") else value for name, value in row.items()})
                for row in rows
            )
    return tables


def all_triggers(database):
    return sorted(row[:5] + row[6:] for row in database.rows("SHOW TRIGGERS"))  # without the time of creation


def test_the_loaded_queue_equals_what_admission_writes(database, reused_schema, crawler):
    database.execute("ALTER TABLE url AUTO_INCREMENT = 1")
    database.execute("UPDATE setting SET paused = 1")
    urls = [backlog.url_of(host, number, port=1) for host in range(3) for number in range(40)]
    database.execute(f"INSERT INTO url (url) VALUES {', '.join(['(%s)'] * len(urls))}", *urls)
    running = crawler.start("--num-workers", 1)
    database.wait_until(
        lambda: database.value(
            "SELECT NOT EXISTS (SELECT 1 FROM crawler_inbox) AND (SELECT COUNT(*) FROM host) = 3 "
            "AND NOT EXISTS (SELECT 1 FROM crawler_queue WHERE stage = 'new')"
        )
    )
    running.stop()
    admitted, triggers = all_rows(database), all_triggers(database)
    assert len(admitted["crawler_queue"]) == 120

    reused_schema.reset()
    with closing(Database(database.address)) as own:
        backlog.load(own, hosts=3, per_host=40, port=1)
    assert all_rows(database) == admitted
    assert all_triggers(database) == triggers


def test_a_command_that_fails_or_hangs_is_no_result():
    with Running([sys.executable, "-c", "exit('broken')"]) as running, pytest.raises(Invalid, match="broken"):
        running.wait(60)
    with Running(["sleep", "600"]) as running, pytest.raises(TooSlow):
        (process,) = running.family()
        running.wait(0.05)
    assert not process.is_running()


def test_violations_are_short_gaps_and_overlaps():
    def requests(*spans):
        return [Request("host", path, 0, 0, start, end) for path, start, end in spans]

    hosts = {
        "polite": requests(("/robots.txt", 0, 0.1), ("/a", 0.1, 0.2), ("/b", 1.25, 1.35)),
        "hasty": requests(("/a", 0, 0.1), ("/b", 0.999, 1.1)),
        "crowded": requests(("/a", 0, 3), ("/b", 2, 4)),
    }
    assert polite.violations(Namespace(by_name=lambda: hosts), delay=1) == (2, 0.999)
    assert polite.least_seconds(Namespace(pages=20, delay=1, latency=0.1)) == pytest.approx(19.2)


def test_results_replace_only_their_own_section_and_only_on_the_same_machine(tmp_path):
    document = tmp_path / "benchmarks.md"
    kept = f"{report.machine()}, MySQL 1\n<!-- one-more -->kept<!-- /one-more -->\n"
    document.write_text(f"{kept}<!-- one -->old<!-- /one --> <!-- two -->old<!-- /two -->")
    report.publish("one", report.table(["Name", "N"], [["x", 1000]]), True, ["MySQL 1"], document=document)
    report.publish("two", "A long table", True, brief="In short.", document=document)
    written = document.read_text()
    assert re.sub("`python -m .*?`", "COMMAND", written) == (
        f"{kept}<!-- one -->\n| Name |    N |\n| ---- | ---: |\n| x    | 1000 |\n\nCOMMAND <!-- /one --> "
        "<!-- two -->In short. COMMAND<!-- /two -->"
    )
    with pytest.raises(SystemExit, match="<!-- three -->"):
        report.publish("three", "text", True, document=document)
    with pytest.raises(SystemExit, match="does not name MySQL 2"):
        report.publish("one", "text", True, ["MySQL 2"], document=document)
    assert document.read_text() == written
