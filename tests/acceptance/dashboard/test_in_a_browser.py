"""The dashboard in headless Chromium, over real crawls."""

import csv
import html
import threading

import pytest
from werkzeug.serving import make_server

from crawler.store.reports.views import reports
from crawler.web.access import Access
from crawler.web.app import create_app
from crawler.web.sources import Sources
from tests.support.browser import browser, new_tab, tab  # noqa: F401
from tests.support.dashboard import printed_link, serve

# ruff: noqa: F811

TITLE = "<script>alert('title')</script><img src=x onerror=alert(1)> \" {{ 7 * 7 }}"
ANCHOR = "<b id=injected>anchor</b>"
TOKEN = "a-token-for-the-tests"
LONG = "/" + "long" * 100


@pytest.mark.timeout(600)  # some thirty page loads
def test_crawled_text_stays_text_on_every_page(crawler, database, site, browser):
    database.execute("INSERT INTO extractor (name, kind, expression) VALUES ('<i id=injected>', 'css', 'h1')")
    body = f"<h1>{html.escape(TITLE)}</h1><a href='/gone?\"><x>'>{html.escape(ANCHOR)}</a>"
    head = f'<meta name=description content="{html.escape(TITLE)}">'
    home = site.page("/", TITLE, ["/twin", "/sum", "/moved", LONG], body, head)
    site.page("/twin", TITLE, ["/"], body)
    site.page("/sum", "=1+1")
    site.page(LONG, "W" * 500)
    site.redirect("/moved", "/twin")
    crawler.run(home, "--archive", "--num-workers", 1, check=True)
    origin = serve(crawler)
    with new_tab(browser, viewport={"width": 375, "height": 700}, color_scheme="dark") as tab:
        tab.goto(origin)
        tab.get_by_role("searchbox").fill("<script>")
        tab.keyboard.press("Enter")
        tab.wait_for_url("**/urls?*")
        assert set(tab.locator("#found .title").all_inner_texts()) == {TITLE}
        tab.get_by_role("link", name=home, exact=True).click()
        assert tab.inner_text("h1") == TITLE and tab.title().startswith(TITLE)
        for section in ("#facts", "#fetches", "#extracted", "#history", "#links_in"):
            assert TITLE in tab.inner_text(section)
        assert ANCHOR in tab.inner_text("#links_out")
        assert tab.locator("#captures a").count() == 1

        ids = database.column("SELECT id FROM url WHERE url IN %s", (home, site.url(LONG)))
        paths = ["/", "/urls", "/hosts", "/errors", "/nodes", "/reports", *(f"/urls/{id}" for id in ids)]
        shown = {}
        for path in [*paths, *(f"/reports/{name}" for name in reports())]:
            assert tab.goto(origin + path).ok
            tab.wait_for_selector("main:not([aria-busy])")
            shown[path], injected, width = tab.evaluate(
                """[document.querySelector('main').innerText,
                    document.querySelectorAll('main :is(script, img, #injected)').length,
                    document.documentElement.scrollWidth]"""
            )
            assert (injected, width) == (0, 375), path
        assert TITLE in shown["/"] and TITLE in shown["/reports/duplicate_title"]
        assert ANCHOR in shown["/reports/broken_link"] and "HTTP 404" in shown["/errors"]

        tab.goto(origin + "/reports/page")
        with tab.expect_download() as download:
            tab.click("#csv")
        with download.value.path().open(newline="") as file:
            assert {TITLE, "'=1+1"} <= {row["title"] for row in csv.DictReader(file)}
        assert not tab.dialogs and not tab.problems
        assert all(url.startswith(origin + "/") for url in tab.requested)


def test_it_follows_a_running_crawl_without_a_reload(crawler, database, site, tab):
    site.page("/", TITLE, ["/busy"])
    site.route("/busy", 429, {"Retry-After": "3000"})
    database.execute("UPDATE setting SET delay = 0")
    server = crawler.start("serve", "--port", 0)
    crawler.start("--num-workers", 1, "--allow-private=127.0.0.1/32")
    origin = printed_link(server)
    tab.goto(origin)
    assert tab.inner_text("#done b") == "0" and not tab.get_attribute("#throughput .bars >> nth=0", "d")
    tab.evaluate("window.isFirstLoad = true")

    database.execute("INSERT INTO url (url) VALUES (%s)", site.url())
    for selector in ("#done b:text-is('1')", "#queued b:text-is('1')", "#workers b:text-is('1')"):
        tab.wait_for_selector(selector)
    tab.wait_for_selector("#throughput .bars.bad[d^=M]")
    tab.wait_for_selector("#waits :text('Retry-After')")
    assert tab.locator("#queue title").last.text_content().endswith(": 1 URLs")
    assert TITLE in tab.inner_text("#latest")
    assert tab.evaluate("window.isFirstLoad") and not tab.dialogs and not tab.problems

    tab.click("header a:text('Hosts')")
    tab.wait_for_selector(f"tr:has-text('{site.host}') .pill:text('retry_after')")
    tab.click("header a:text('Nodes')")
    tab.wait_for_selector("tr:has-text('1 of 1') .pill:text('live')")
    server.stop()
    tab.wait_for_selector("#offline")


def test_a_search_goes_on_by_itself(database, tab, tmp_path, monkeypatch):
    monkeypatch.setattr("crawler.web.pages.urls.SEARCH_SECONDS", 0)
    urls = [f"http://a.test/{n}" for n in range(1, 61)]
    for n, url in enumerate(urls):
        database.execute(
            "INSERT INTO url (id, url, title) VALUES (%s, %s, %s)", 1 + n + n // 20 * 10**6, url, TITLE
        )
    app = create_app(Sources(database.address), str(tmp_path), Access())
    with make_server("127.0.0.1", 0, app, threaded=True) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.port}/urls?q=script")
            tab.wait_for_selector("[rel=next]")
            assert tab.locator("#found .url").all_inner_texts() == urls[:50]
            tab.click("[rel=next]")
            tab.wait_for_selector(":text('No more URLs match')")
            assert tab.locator("#found .url").all_inner_texts() == urls[50:]
        finally:
            server.shutdown()
    assert not tab.dialogs and not tab.problems


def test_signing_in(crawler, tab):
    origin = serve(crawler, "--allow-host", "crawl.test", env={"CRAWLER_TOKEN": TOKEN})
    tab.goto(origin.replace("127.0.0.1", "crawl.test") + "/urls?q=a")
    for token, expected in [("wrong", ":text('not the token')"), (TOKEN, "#found")]:
        tab.get_by_label("Token").fill(token)
        tab.keyboard.press("Enter")
        tab.wait_for_selector(expected)
    assert tab.url.endswith("/urls?q=a")
