"""urllib3 connections that go to an address chosen by the router, and that another thread can interrupt."""

import base64
import contextlib
import http.client
import io
import socket
import ssl
import threading
import time

from urllib3.connection import HTTPConnection, HTTPSConnection

from crawler.fetch.engines.bodies import BodyStore
from crawler.fetch.engines.transfer import Clock, Transfer
from crawler.fetch.network.proxy import Proxy
from crawler.fetch.wire import MAX_HEAD_BYTES, Head, Origin, parse_head
from crawler.model.http import Request

_READ_SIZE = 64 * 1024


class BlockingTransfer(Transfer):
    """It belongs to its thread until `leave_thread`. Other threads may only `interrupt` and `cancel` it."""

    def __init__(self, request: Request, store: BodyStore, clock: Clock) -> None:
        super().__init__(request, store, clock)
        self.interrupted = False
        self.cancelled = False
        self._real_start = time.monotonic()
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._in_thread = True

    def seconds_left(self) -> float:
        return self.request.timeout - (time.monotonic() - self._real_start)

    def watch(self, sock: socket.socket | None) -> None:
        """Name the socket that the thread is about to block on; None before it is closed or passed on."""
        with self._lock:
            self._socket = sock
            if sock and self.interrupted:
                raise TimeoutError

    def interrupt(self) -> None:
        with self._lock:
            self.interrupted = True
            if self._socket:
                with contextlib.suppress(OSError):
                    # Not SSLSocket's own method, which would drop the TLS state under the reading thread.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def cancel(self) -> None:
        self.interrupt()
        with self._lock:
            self.cancelled = True
            if not self._in_thread:
                self.body.discard()

    def leave_thread(self) -> None:
        self.duration = time.monotonic() - self._real_start
        with self._lock:
            self._in_thread = False
            if self.cancelled:
                self.body.discard()


class BadResponse(Exception):
    pass


class _Response(http.client.HTTPResponse):
    """Takes only the body's framing from http.client.

    Its header parser refuses more than 100 fields, drops all that follow a malformed one, and is slow.
    """

    head: Head
    _method: str

    def begin(self) -> None:
        self.fp = io.BufferedReader(self.fp.detach(), _READ_SIZE)
        self._head_room = MAX_HEAD_BYTES
        head = self._read_head()
        while head.is_interim:
            head = self._read_head()
        self.head = head
        has_body = head.status not in (101, 204, 304) and self._method != "HEAD"
        self.chunked = has_body and head.is_chunked()
        self.chunk_left = None
        self.length = None if self.chunked else head.content_length() if has_body else 0
        if self.length and len(set(head.headers.get_all("content-length"))) > 1:
            raise BadResponse("conflicting Content-Length headers")
        options = (head.headers.get("connection") or "").lower()
        persists = "keep-alive" in options if head.version == "HTTP/1.0" else "close" not in options
        self.keeps_alive = persists and head.status != 101 and not self.ends_at_close
        self.will_close = False  # or http.client would close a socket that another thread is watching

    @property
    def ends_at_close(self) -> bool:
        return self.length is None and not self.chunked

    def read_some(self) -> bytes:
        """The next piece of the body; empty at its end."""
        data = self.read1(_READ_SIZE) if self.length != 0 else b""
        if (self.length and not data) or (self.chunk_left or 0) < 0:  # http.client lets both pass
            raise EOFError
        return data

    def _read_head(self) -> Head:
        for _ in range(4):  # like a browser, skip a line break that the last answer left behind
            if self.fp.peek(1)[:1] not in (b"\r", b"\n"):
                break
            self.fp.read(1)
        first = self.fp.peek(1)[:5]
        if not first:
            raise http.client.RemoteDisconnected("empty reply")
        if not b"HTTP/".startswith(first):
            raise BadResponse("no status line")
        lines = []
        while (line := self.fp.readline(self._head_room)) not in (b"\r\n", b"\n"):
            self._head_room -= len(line)
            if not self._head_room:
                raise BadResponse(f"more than {MAX_HEAD_BYTES // 1024} KiB of headers")
            if not line:
                raise EOFError("no complete header")
            lines.append(line)
        if head := parse_head(b"".join(lines)):
            return head
        raise BadResponse("no status line")


class Connection(HTTPConnection):
    """Speaks over `dialled`, a socket that is already connected, so urllib3 never resolves a name."""

    dialled: socket.socket
    address: str | None
    idle_since = 0.0

    def _new_conn(self) -> socket.socket:
        return self.dialled

    def read_head(self) -> _Response:
        self.response_class = _Response  # only now, because a proxy's answer to CONNECT needs the usual one
        response = http.client.HTTPConnection.getresponse(self)
        assert isinstance(response, _Response)
        return response


class TlsConnection(Connection, HTTPSConnection):
    pass


def dial(
    transfer: BlockingTransfer, address: str | None, proxy: Proxy | None, timeout: float
) -> socket.socket:
    """A socket to `address`, or to the proxy, or through a SOCKS proxy."""
    if proxy is None:
        assert address
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return _connect(transfer, socket.socket(family), (address, transfer.origin.port), timeout)
    if proxy.scheme == "http":
        return socket.create_connection((proxy.hostname, proxy.port), timeout)
    import socks

    # PySocks connects to the proxy in the socket's own family, whatever the family of the target.
    sock = socks.socksocket(socket.AF_INET6 if ":" in proxy.hostname else socket.AF_INET)
    sock.set_proxy(socks.SOCKS5, proxy.hostname, proxy.port, True, proxy.user, proxy.password)
    sock = _connect(transfer, sock, (address or transfer.origin.hostname, transfer.origin.port), timeout)
    return socket.socket(fileno=sock.detach())


def _connect(
    transfer: BlockingTransfer, sock: socket.socket, peer: tuple[str, int], timeout: float
) -> socket.socket:
    with contextlib.ExitStack() as on_error:
        on_error.enter_context(sock)
        try:
            transfer.watch(sock)
            sock.settimeout(timeout)
            sock.connect(peer)
        finally:
            transfer.watch(None)
        on_error.pop_all()
    return sock


def open_connection(
    transfer: BlockingTransfer, sock: socket.socket, proxy: Proxy | None, tls: ssl.SSLContext | None
) -> Connection:
    """Set up the tunnel and TLS, where the origin needs them. The connection owns `sock`."""
    origin = transfer.origin
    connection = _new_connection(origin, proxy, tls)
    connection.dialled = sock
    try:
        sock.settimeout(None)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls is None:
            connection.connect()
            return connection
        with sock.dup() as twin:  # TLS takes the descriptor away from `sock` before the handshake
            try:
                transfer.watch(twin)
                connection.connect()
            finally:
                transfer.watch(None)
    except BaseException:
        sock.close()
        connection.close()
        raise
    return connection


def _new_connection(origin: Origin, proxy: Proxy | None, tls: ssl.SSLContext | None) -> Connection:
    if tls is None:
        return Connection(origin.hostname, origin.port, timeout=None)
    connection = TlsConnection(origin.hostname, origin.port, timeout=None, ssl_context=tls)
    if proxy and proxy.scheme == "http":
        connection.set_tunnel(origin.hostname, origin.port, proxy_headers(proxy))
    return connection


def proxy_headers(proxy: Proxy) -> dict[str, str]:
    if not proxy.user:
        return {}
    token = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
    return {"Proxy-Authorization": f"Basic {token}"}
