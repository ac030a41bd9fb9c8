"""A page that only a browser can build is archived, scraped again and replayed."""

from tests.support.archive import all_records, check_archive
from tests.support.dashboard import serve

SHELL = "<noscript>Turn scripts on</noscript><div id=app></div><script src=/app.js></script>"
APP = """fetch('/api' + '/price').then(answer => answer.json()).then(price => {
    app.innerHTML = `<p class=price>${price} €</p>`;
})"""


def test_what_the_browser_built_and_loaded_is_kept(crawler, database, site, tab):
    pages = [site.page(path, "Shop", body=SHELL) for path in ("/a", "/b")]
    site.route("/app.js", headers={"Content-Type": "text/javascript; charset=utf-8"}, body=APP)
    api = site.route("/api/price", headers={"Content-Type": "application/json"}, body="12")
    database.execute("UPDATE crawl SET render = 1")
    crawler.run(*pages, "--archive", "--num-workers", 1, check=True)
    site.close()

    check_archive(database, storage := crawler.directory / "crawl-data" / "storage")
    assert sorted(each.url for each in all_records(storage) if each.type == "conversion") == pages
    assert database.rows("SELECT DISTINCT url_id FROM capture WHERE url = %s", api) == [(None,)]

    database.execute("INSERT INTO extractor (name, kind, expression) VALUES ('price', 'css', '.price')")
    crawler.run("extract", check=True)
    assert database.column("SELECT value FROM extracted") == ["12 €", "12 €"]

    web = serve(crawler) + "/web"
    tab.goto(f"{web}/2000/{pages[0]}")
    assert tab.inner_text("body").strip() == "12 €"
    tab.goto(f"{web}/2000run_/{pages[0]}")
    assert tab.frame_locator("iframe").locator(".price").inner_text() == "12 €"
    assert any(url.startswith(web) and url.endswith(api) for url in tab.requested)
