"""The curl engine against nginx, which speaks HTTP/2 in front of a test site."""

import itertools
import shutil
import socket
import subprocess
import time

import pytest

from crawler.model.errors import ErrorCode
from tests.support.fetching import fetch, finish, poll_until, request

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port} ssl http2;
    ssl_certificate site.pem; ssl_certificate_key site.pem;
    location / {{ proxy_pass {site}; proxy_buffering off; proxy_set_header X-Connection $connection; }}
  }}
}}
"""


@pytest.fixture
def engine():
    return "curl"


@pytest.fixture
def origin(site, ca, tmp_path):
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or pytest.skip("needs nginx")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    (tmp_path / "nginx.conf").write_text(CONFIG.format(port=port, site=site.origin))
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as server:
        while not (tmp_path / "nginx.pid").exists():  # written once it listens
            assert server.poll() is None
            time.sleep(0.01)
        yield f"https://127.0.0.1:{port}"
        server.kill()


def connections(site):
    return {hit.headers["x-connection"] for hit in site.log}


def test_requests_share_a_connection_and_a_cut_one_spares_the_others(fetcher, site, origin):
    site.route("/a%7e|?%zz", body="ok")
    site.route("/endless", body=itertools.repeat(bytes(4096)))
    first = fetch(fetcher, f"{origin}/a%7e|?%zz")
    assert (first.http_version, first.status, first.body) == ("HTTP/2", 200, b"ok")
    endless = fetcher.start(request(f"{origin}/endless", max_bytes=99_999))
    others = [fetcher.start(request(first.url)) for _ in range(20)]
    list(finish(fetcher, 21))
    assert endless.result.cut is ErrorCode.TOO_LARGE
    assert {flight.result.body for flight in others} == {b"ok"}
    assert len(connections(site)) == 1


def test_a_broken_stream_is_truncated(fetcher, site, origin):
    site.raw("/", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nhalf")
    result = fetch(fetcher, f"{origin}/")
    assert getattr(result, "cut", None) is ErrorCode.TRUNCATED or result.code is ErrorCode.CONNECTION_LOST


def test_a_connection_that_fell_silent_is_not_used_again(fetcher, site, origin):
    site.route("/silent", delay=3600)
    assert fetch(fetcher, f"{origin}/silent", timeout=1).code is ErrorCode.TIMEOUT
    for _ in range(2):
        fetch(fetcher, f"{origin}/")
    assert len(connections(site)) == 2


def test_cancel_all_closes_the_shared_connection(fetcher, site, origin):
    site.route("/silent", delay=3600)
    fetcher.start(request(f"{origin}/silent"))
    poll_until(fetcher, lambda: site.log)
    fetcher.cancel_all()
    fetch(fetcher, f"{origin}/")
    assert len(connections(site)) == 2
