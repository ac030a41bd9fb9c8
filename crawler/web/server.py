"""Listening sockets, and waitress on them."""

import errno
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from waitress.server import create_server

from crawler.model.errors import CrawlerError

THREADS = 16


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise CrawlerError(f"--host {host} is neither an IP address nor a known name.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CrawlerError(
                f"Port {port} of {host} is in use: stop what listens there, or choose another with --port."
            ) from None
        if error.errno == errno.EADDRNOTAVAIL:
            raise CrawlerError(f"--host {host} is not an address of this machine.") from None
        raise CrawlerError(
            f"Cannot listen on port {port} of {host}: {os.strerror(error.errno or 0)}."
        ) from None


def origin(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(app: Flask, listener: socket.socket) -> Iterator[None]:
    """The threads are daemons: nothing here writes, so they may end with the process."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a warning for each request that waits
    server = create_server(
        app,
        sockets=[listener],
        threads=THREADS,
        ident="crawler",
        max_request_body_size=65536,
        asyncore_use_poll=True,
        # A proxy that ends TLS says so here. A client that lies about it misleads only itself.
        trusted_proxy="*",
        trusted_proxy_headers="x-forwarded-proto",
    )
    threading.Thread(target=server.run, name="waitress", daemon=True).start()
    yield
