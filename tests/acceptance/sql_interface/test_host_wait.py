"""`host_wait` during a real crawl in which each host waits for something else."""

import threading

from tests.support.servers.site import page


def test_each_host_has_its_reason(crawler, database, make_site):
    reasons = (
        "delay",
        "crawl_delay",
        "retry_after",
        "retry",
        "robots",
        "fetching",
        "redirect",
        "host_paused",
    )
    sites = {reason: make_site() for reason in (*reasons, "crawl_paused", "browser", "finished")}
    for site in sites.values():
        site.page("/", "Home", ["/next"])
    released = threading.Event()
    sites["crawl_delay"].route("/robots.txt", body="User-agent: *\nCrawl-delay: 3000")
    sites["retry_after"].route("/", 429, {"Retry-After": "3000"})
    sites["retry"].route("/", 500)
    sites["robots"].redirect("/robots.txt", sites["host_paused"].url("/robots.txt"))
    sites["fetching"].handle("/", lambda hit: released.wait(120) and page())
    sites["redirect"].redirect("/", sites["host_paused"].url("/"))
    database.execute("UPDATE setting SET delay = 0, retry_interval = 3000, timeout = 3000")
    database.execute("INSERT INTO host (name, delay) VALUES (%s, 3000)", sites["delay"].host)
    database.execute("INSERT INTO host (name, paused) VALUES (%s, 1)", sites["host_paused"].host)
    database.execute(
        "INSERT INTO crawl (name, paused, render) VALUES ('crawl_paused', 1, 0), ('browser', 0, 1)"
    )
    for reason, site in sites.items():
        crawl = reason if reason in ("crawl_paused", "browser") else "default"
        database.execute("INSERT INTO url (url, crawl) VALUES (%s, %s)", site.url("/"), crawl)
    names = {site.host: reason for reason, site in sites.items()}

    def waits():
        return {
            names.get(host): reason for host, reason in database.rows("SELECT host, reason FROM host_wait")
        }

    crawler.start("--num-workers", 1, "--allow-private=127.0.0.1/32", env={"CRAWLER_BROWSERS": 0})
    try:
        database.wait_until(lambda: waits() == {r: r for r in sites if r != "finished"}, message=waits)
    finally:
        released.set()
