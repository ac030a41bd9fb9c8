"""`crawler serve` as a process: where it listens, and whom it answers."""

import socket
from urllib.parse import urlsplit

import psutil

from tests.support.dashboard import get, printed_link

TOKEN = "a-token-for-the-tests"


def test_by_default_it_is_loopback_only_and_checks_the_host(crawler):
    running = crawler.start("serve", "--port", 0)
    link = printed_link(running)
    listening = [c.laddr for c in psutil.Process(running.pid).net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", urlsplit(link).port)]
    response = get(link)
    assert response.status_code == 200
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert get(link, headers={"Host": "localhost"}).status_code == 200
    for path in ("", "static/live.js", "reports/page.csv", "web/*/http://a.test/"):
        assert get(link + path, headers={"Host": "other.test"}).status_code == 421
    assert get(link, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}).status_code == 403
    assert running.stop().returncode == 0
    assert "Traceback" not in running.output


def test_a_further_name_brings_a_token(crawler):
    link = printed_link(
        crawler.start("serve", "--port", 0, "--host", "127.0.0.2", "--allow-host", "Crawl.test")
    )
    origin, _, token = link.partition("/?token=")
    assert len(token) >= 32
    bearer = {"Authorization": f"Bearer {token}"}
    for path in ("/", "/urls/1", "/reports/page.csv", "/web/*/http://a.test/", "/?token=wrong", "/?token=é"):
        assert get(origin + path).status_code == 401
    assert get(origin, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert get(origin, headers=bearer | {"Host": "crawl.test"}).status_code == 200
    assert get(origin, headers=bearer | {"Host": "other.test"}).status_code == 421

    signed_in = get(f"{origin}/urls?q=a&token={token}")
    assert (signed_in.status_code, signed_in.url) == (200, f"{origin}/urls?q=a")
    cookie = signed_in.history[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and token not in cookie

    # Archived pages can read the key in their address, so it must open nothing else.
    replay = get(f"{origin}/web/*/http://a.test/", cookies=signed_in.history[0].cookies)
    key = urlsplit(replay.url).path.split("/")[1]
    assert key.startswith("~") and get(replay.url).status_code != 401
    assert get(f"{origin}/{key}/urls").status_code == 401


def test_a_chosen_token_is_not_printed(crawler):
    running = crawler.start("serve", "--port", 0, env={"CRAWLER_TOKEN": TOKEN})
    origin = printed_link(running)
    assert TOKEN not in running.output
    assert get(origin).status_code == 401
    assert get(origin, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_bad_options_are_explained(crawler):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = crawler.run("serve", "--port", taken.getsockname()[1])
    assert result.returncode == 1 and "is in use" in result.stderr
    result = crawler.run("serve", "--port", 0, env={"CRAWLER_TOKEN": "short"})
    assert result.returncode == 1 and "16 characters" in result.stderr
