"""CPU for each page, and memory for each request in flight, of the fetch engines alone. Needs nginx.

python -m benchmarks.fetch_engines
"""

import contextlib
import multiprocessing
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
import trustme

from benchmarks.harness import report
from benchmarks.harness.nginx import unused_port
from benchmarks.harness.processes import run_main
from crawler.fetch.engines.opening import open_fetcher
from crawler.fetch.network.dns import Resolver
from crawler.model.http import Fetcher, Request, Response
from crawler.model.options import NetworkOptions

LABELS = {"Session.get": "`requests.Session.get`", "requests": "requests engine", "curl": "curl engine"}
PAGE_BYTES = 14_000
HOSTS = [f"127.0.0.{number}" for number in range(1, 17)]
HEADERS = {"User-Agent": "benchmark", "Accept": "*/*", "Accept-Encoding": "gzip, deflate, br, zstd"}
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 1000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    {listen}
    ssl_certificate site.pem; ssl_certificate_key site.pem; root .;
    location /slow {{ limit_rate_after 1000; limit_rate 40; try_files /page.html =404; }}
  }}
}}
"""


@contextlib.contextmanager
def nginx(directory: Path) -> Iterator[dict[str, int]]:
    ports = {"http": unused_port(), "https": unused_port()}
    listen = "".join(
        f"listen {host}:{ports['http']} backlog=4096; listen {host}:{ports['https']} ssl backlog=4096;\n"
        for host in HOSTS
    )
    (directory / "nginx.conf").write_text(CONFIG.format(listen=listen))
    (directory / "page.html").write_bytes(b"x" * PAGE_BYTES)
    ca = trustme.CA()
    ca.cert_pem.write_to_path(directory / "ca.pem")
    ca.issue_cert(*HOSTS).private_key_and_cert_chain_pem.write_to_path(directory / "site.pem")
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", str(directory), "-c", "nginx.conf"]
    with subprocess.Popen([*command, "-e", "stderr"]) as server:
        try:
            while not (directory / "nginx.pid").exists() and server.poll() is None:
                time.sleep(0.01)
            yield ports
        finally:
            server.kill()


def open_engine(engine: Any, directory: Path) -> Fetcher:
    options = NetworkOptions(engine, allowed_networks=("127.0.0.0/8",), ca_bundle=directory / "ca.pem")
    return open_fetcher(options, Resolver(), directory)


def crawl(fetcher: Fetcher, urls: list[str], pages: int) -> None:
    """One request in flight for each host."""
    for url in urls:
        fetcher.start(Request(url, HEADERS, 30, 2**24))
    while pages:
        for flight in fetcher.poll(1):
            assert isinstance(flight.result, Response) and len(flight.result.body) == PAGE_BYTES
            pages -= 1
            if pages >= len(urls):
                fetcher.start(Request(flight.request.url, HEADERS, 30, 2**24))


def session_get(urls: list[str], directory: Path) -> Callable[[int], None]:
    """The yardstick: plain requests, on one thread."""
    import requests

    session = requests.Session()
    session.trust_env, session.verify = False, str(directory / "ca.pem")
    session.mount(urls[0].partition("/")[0] + "//", requests.adapters.HTTPAdapter(len(urls)))

    def run(pages: int) -> None:
        for number in range(pages):
            assert len(session.get(urls[number % len(urls)], headers=HEADERS).content) == PAGE_BYTES

    return run


def microseconds_per_page(engine: str, urls: list[str], directory: Path, pages: int) -> float:
    if engine == "Session.get":
        run, pages = session_get(urls, directory), pages // 4
    else:
        fetcher = open_engine(engine, directory)
        run = lambda count: crawl(fetcher, urls, count)  # noqa: E731
    run(4 * len(urls))
    before = time.process_time()
    run(pages)
    return (time.process_time() - before) / pages * 1e6


def kilobytes_in_flight(engine: str, urls: list[str], directory: Path) -> float:
    fetcher = open_engine(engine, directory)
    crawl(fetcher, urls[:1], 1)
    before = psutil.Process().memory_info().rss
    slow = [url.replace("page.html", "slow") for url in urls]
    flights = [
        fetcher.start(Request(slow[n % len(slow)], HEADERS, 300, 2**24)) for n in range(fetcher.capacity)
    ]
    while not all(flight.sent_at for flight in flights):
        assert not (ended := fetcher.poll(0.1)), ended[0].result
    assert not fetcher.poll(1)
    return (psutil.Process().memory_info().rss - before) / len(flights) / 1000


def in_new_process(function: Callable[..., float], *arguments: object) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = report.new_parser(__doc__)
    parser.add_argument("--pages", type=report.positive, default=2000, help="in each run")
    options, rows = parser.parse_args(), []

    def median(function: Callable[..., float], *arguments: object) -> str:
        return f"{statistics.median(in_new_process(function, *arguments) for _ in range(options.runs)):,.0f}"

    with tempfile.TemporaryDirectory() as name, nginx(directory := Path(name)) as ports:
        sites = [[f"{scheme}://{host}:{port}/page.html" for host in HOSTS] for scheme, port in ports.items()]
        for engine, label in LABELS.items():
            row = [
                label,
                *(median(microseconds_per_page, engine, u, directory, options.pages) for u in sites),
            ]
            row += [
                "" if engine == "Session.get" else median(kilobytes_in_flight, engine, urls, directory)
                for urls in sites
            ]
            rows.append(row)
    header = ["Client", "CPU µs/page, HTTP", "HTTPS", "KB for a request in flight, HTTP", "HTTPS"]
    brief = "; ".join(
        f"{label} {cpu} ({tls_cpu}) µs" + (f" and {size} ({tls_size}) KB" if size else "")
        for label, cpu, tls_cpu, size, tls_size in rows
    )
    report.publish("engines", report.table(header, rows), options.write, brief=f"{brief}.")


if __name__ == "__main__":
    run_main(main)
