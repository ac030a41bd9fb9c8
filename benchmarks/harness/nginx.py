"""nginx on loopback addresses, with its log."""

import random
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness.processes import Invalid

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{ worker_connections 16384; }}
http {{
  log_format short '$host $status $request_uri'; access_log access.log short buffer=256k;
  log_not_found off; keepalive_requests 1000000; open_file_cache max=2000; sendfile on; tcp_nopush on;
  types {{ text/html html; }} default_type application/octet-stream;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{ {listen} {site} }}
}}
"""


def loopback_address(number):
    """The addresses from 127.1.0.1 on. Linux answers on all of them without set-up."""
    return f"127.{1 + number // 62500}.{number // 250 % 250}.{1 + number % 250}"


def unused_port():
    """One below those that the kernel hands out, so that it is likely to be free on another day too."""
    for port in random.sample(range(10_000, 20_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise Invalid("No port is free.")


@dataclass
class Served:
    origins: list
    log: list = field(default_factory=list)  # host, status and path of each request; filled at the end


@contextmanager
def nginx(site, addresses, port=None):
    """`site` is the inside of a server block."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        raise Invalid("nginx is not installed.")
    port = port or unused_port()
    served = Served([f"http://{address}:{port}" for address in addresses])
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        listen = "".join(f"listen {address}:{port} backlog=4096; " for address in addresses)
        (directory / "nginx.conf").write_text(_CONFIG.format(listen=listen, site=site))
        with subprocess.Popen([program, "-p", name, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                while not (directory / "nginx.pid").exists():
                    if server.poll() is not None:
                        raise Invalid("nginx did not start.")
                    time.sleep(0.01)
                yield served
            finally:
                server.terminate()
        with (directory / "access.log").open() as log:
            served.log = [tuple(line.rstrip("\n").split(" ", 2)) for line in log]
