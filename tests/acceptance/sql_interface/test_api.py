"""The Python API, in a program of its own, since it forks."""

import json
import subprocess
import sys

import pytest

import crawler as package
from crawler.api import PolicyColumns
from crawler.cli.run_options import CRAWL_FLAGS, SETTING_FLAGS
from tests.support.manual import ROOT, code_blocks


def run_program(runner, code):
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=runner.directory, env=runner.env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_program_in_the_manual(crawler, site):
    site.page("/", "Home", ["/a"])
    site.page("/a", "A", ["/too-deep"])
    (code,) = code_blocks("plugins.md", "The Python API", "python")

    output = run_program(crawler, code.replace("https://shop.example", site.origin))

    assert output.splitlines() == [
        "Summary(done=2, queued=0, failed=0, skipped=0, fetches=2)",
        f"{site.url('/')} Home",
        f"{site.url('/a')} A",
    ]


def test_added_urls_are_crawled_and_private_addresses_need_permission(
    crawler, database, site, without_waiting
):
    code = f"""
import crawler, dataclasses, json
with crawler.open_database() as database:
    urls = [{site.page("/", "Home")!r}] * 2 + ["mailto:a"]
    results = [crawler.add_urls(database, iter(urls), crawl="mine", priority=5)]
    results.append(crawler.run_crawl(database, crawl="mine", workers=1))
    results.append(crawler.add_urls(database, urls[0], crawl="mine", refetch=True))
    results.append(crawler.run_crawl(database, crawl="mine", workers=1, engine="curl",
        allow_private=["127.0.0.1/32"], plugins=[{str(ROOT / "examples/focus.py")!r}], user_agent="mine/1"))
print(json.dumps([dataclasses.astuple(result) for result in results]))
"""
    added, refused, known, crawled = json.loads(run_program(crawler, code))

    assert added[:2] == [1, 1] and list(added[2]) == ["mailto:a"]
    assert (refused, known, crawled) == ([0, 0, 0, 1, 0], [0, 1, {}], [1, 0, 0, 0, 1])
    assert database.rows("SELECT crawl, priority, title FROM url") == [("mine", 5, "Home")]
    assert [(hit.headers["user-agent"], hit.headers["accept-language"]) for hit in site.hits("/")] == [
        ("mine/1", "en")
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"urls": ["ftp://127.0.0.1/"]}, package.CrawlerError, "cannot be crawled"),
        ({"max_dept": 1}, TypeError, "max_dept"),
        ({"max_depth": -1}, package.CrawlerError, "max_depth"),
        ({"allow_private": ["lan"]}, package.CrawlerError, "allow_private"),
        ({"workers": 0}, package.CrawlerError, "worker"),
        ({"engine": "wget"}, package.CrawlerError, "engine"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(database, site, tmp_path, arguments, error, words):
    with package.open_database(database.url, data_dir=tmp_path) as engine, pytest.raises(error, match=words):
        package.run_crawl(engine, **{"urls": [site.url("/")]} | arguments)
    assert database.rows("SELECT id FROM url") == []


def test_every_policy_flag_is_an_argument():
    assert PolicyColumns.__optional_keys__ == CRAWL_FLAGS.keys() | SETTING_FLAGS.keys()


def test_importing_the_package_loads_nothing_else():
    code = "import crawler, sys; print([name for name in sys.modules if name.startswith('crawler')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['crawler']\n"
