"""A requests transport adapter with one pool of connections for all hosts."""

import http.client
import ssl
import threading
import time
from concurrent.futures import Future
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from crawler.fetch.engines.requests_connection import (
    BadResponse,
    BlockingTransfer,
    Connection,
    dial,
    open_connection,
    proxy_headers,
)
from crawler.fetch.network.routing import Route, Router, connect_allowance
from crawler.fetch.wire import encode_headers
from crawler.model.errors import ErrorCode
from crawler.model.http import Failure

_MAX_IDLE_SECONDS = 60.0  # NAT gateways forget a quiet connection without telling either end


class _Prepared(PreparedRequest):
    """Skips `prepare`, which would quote the URL again."""

    def __init__(self, transfer: BlockingTransfer) -> None:
        self.method, self.url, self.body = "GET", transfer.request.url, None
        self.headers = encode_headers(tuple(transfer.request.headers.items()))  # type: ignore[assignment]
        self.transfer = transfer


class Adapter(HTTPAdapter):
    """Thread-safe. The outcome of `send` goes to the transfer, in place of a `requests.Response`."""

    def __init__(self, router: Router, ca_file: str, max_idle: int) -> None:
        super().__init__()
        self._pool = _Pool(router, ca_file, max_idle)

    def carry_out(self, transfer: BlockingTransfer) -> None:
        try:
            self.send(_Prepared(transfer), stream=True)
        except Exception as error:  # the thread must live on, and the flight must end
            transfer.fail(ErrorCode.INTERNAL, repr(error))

    def get_connection_with_tls_context(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return _Exchange(self._pool, request.transfer)

    def request_url(self, request: Any, proxies: Any) -> str:
        transfer: BlockingTransfer = request.transfer
        return transfer.origin.text + transfer.target if self._pool.forwards(transfer) else transfer.target

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The pool's one TLS context verifies; requests would load the CA file for every connection."""

    def build_response(self, req: Any, resp: Any) -> Any:
        return None

    def close(self) -> None:
        self._pool.close()


class _Pool:
    """Idle connections by origin. urllib3 bounds them for each host; this bounds their total."""

    def __init__(self, router: Router, ca_file: str, max_idle: int) -> None:
        self.router = router
        self._ca_file = ca_file
        self._max_idle = max_idle
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        self._by_origin: dict[str, list[Connection]] = {}
        self._by_age: dict[Connection, str] = {}

    def forwards(self, transfer: BlockingTransfer) -> bool:
        """Whether the request itself goes to an HTTP proxy, rather than through a tunnel."""
        proxy = self.router.proxy
        return proxy is not None and proxy.scheme == "http" and not transfer.origin.tls

    def tls_context(self) -> ssl.SSLContext:
        with self._lock:
            if self._tls is None:
                self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                self._tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as libcurl does
                self._tls.load_verify_locations(self._ca_file)
            return self._tls

    def take(self, origin: str, route: Route) -> Connection | None:
        while True:
            with self._lock:
                if origin not in self._by_origin:
                    return None
                connection = self._remove(self._by_origin[origin][-1])
            is_recent = time.monotonic() - connection.idle_since < _MAX_IDLE_SECONDS
            if is_recent and connection.address in route and connection.is_connected:
                return connection
            connection.close()

    def put(self, origin: str, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        with self._lock:
            self._by_origin.setdefault(origin, []).append(connection)
            self._by_age[connection] = origin
            if len(self._by_age) <= self._max_idle:
                return
            oldest = self._remove(next(iter(self._by_age)))
        oldest.close()

    def close(self) -> None:
        with self._lock:
            self._max_idle = 0
            for connection in list(self._by_age):
                self._remove(connection).close()

    def _remove(self, connection: Connection) -> Connection:
        origin = self._by_age.pop(connection)
        self._by_origin[origin].remove(connection)
        if not self._by_origin[origin]:
            del self._by_origin[origin]
        return connection


class _Exchange:
    """One request on a pooled or new connection. It stands where requests expects a urllib3 pool."""

    def __init__(self, pool: _Pool, transfer: BlockingTransfer) -> None:
        self._pool = pool
        self._transfer = transfer

    def urlopen(self, url: str, headers: tuple[tuple[bytes, bytes], ...], **ignored: object) -> None:
        transfer = self._transfer
        if not transfer.may_send() or not (route := self._route()):
            return
        may_repeat = transfer.request.method == "GET"  # as it would be on a stale connection
        if may_repeat and (connection := self._pool.take(transfer.origin.text, route)):
            self._exchange(connection, url, headers, reused=True)
        if not transfer.ended and (connection := self._connect(route)):
            self._exchange(connection, url, headers, reused=False)

    def _route(self) -> Route:
        router, transfer = self._pool.router, self._transfer
        route = router.route(transfer.origin)
        if isinstance(route, Future):
            try:
                route = router.route_to(transfer.origin, route.result(transfer.seconds_left()))
            except TimeoutError:
                transfer.fail(ErrorCode.DNS, "")
                return ()
        if isinstance(route, Failure):
            transfer.refuse(route)
            return ()
        return route

    def _connect(self, route: Route) -> Connection | None:
        router, transfer = self._pool.router, self._transfer
        tls = self._pool.tls_context() if transfer.origin.tls else None
        for tried, address in enumerate(route):
            allowance = connect_allowance(max(transfer.seconds_left(), 0.1), len(route) - tried)
            try:
                sock = dial(transfer, address, router.proxy, allowance)
            except OSError as error:
                if tried + 1 == len(route):
                    self._end(ErrorCode.PROXY if router.proxy else ErrorCode.CONNECT, error)
                continue
            if tried:
                router.prefer(transfer.origin, address)
            try:
                connection = open_connection(transfer, sock, router.proxy, tls)
            except (OSError, ValueError, http.client.HTTPException) as error:
                tunnelled = router.proxy is not None and router.proxy.scheme == "http"
                in_tunnel = tunnelled and not isinstance(error, ssl.SSLError)
                self._end(ErrorCode.PROXY if in_tunnel else ErrorCode.TLS, error)
                return None
            connection.address = address
            return connection
        return None

    def _exchange(
        self, connection: Connection, url: str, headers: tuple[tuple[bytes, bytes], ...], reused: bool
    ) -> None:
        transfer = self._transfer
        transfer.address = connection.address
        reusable = False
        try:
            transfer.watch(connection.sock)
            self._write_head(connection, url, headers)
            if transfer.may_send():
                try:
                    connection.endheaders(transfer.request.body)
                finally:
                    transfer.flight.sent_at = time.monotonic()
                reusable = self._read(connection)
        except BadResponse as error:
            self._end(ErrorCode.BAD_RESPONSE, error)
        except (OSError, EOFError, ValueError, http.client.HTTPException) as error:
            # The server may close an idle connection just as it is used again; a new one is then tried.
            is_stale = reused and transfer.head is None and isinstance(error, OSError)
            if transfer.interrupted or not is_stale:
                is_alert = isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)
                self._end(ErrorCode.TLS if is_alert else ErrorCode.CONNECTION_LOST, error)
        finally:
            transfer.watch(None)
            if reusable and not transfer.interrupted:
                self._pool.put(transfer.origin.text, connection)
            else:
                connection.close()

    def _write_head(self, connection: Connection, url: str, headers: tuple[tuple[bytes, bytes], ...]) -> None:
        request = self._transfer.request
        connection.putrequest(request.method, url, skip_host=True, skip_accept_encoding=True)
        connection.putheader("Host", self._transfer.origin.host)
        if request.body is not None:
            connection.putheader("Content-Length", str(len(request.body)))
        for name, value in headers:
            http.client.HTTPConnection.putheader(connection, name, value)
        if (proxy := self._pool.router.proxy) and self._pool.forwards(self._transfer):
            for field in proxy_headers(proxy).items():
                connection.putheader(*field)

    def _read(self, connection: Connection) -> bool:
        """Return whether the connection can carry another request."""
        transfer = self._transfer
        with connection.read_head() as response:
            if response.head.status == 407 and self._pool.forwards(transfer):
                return transfer.fail(ErrorCode.PROXY, "407, it wants a valid user and password")
            if not transfer.on_head(response.head):
                return False
            while data := response.read_some():
                if not transfer.on_body(data):
                    return False
            transfer.end(ErrorCode.TIMEOUT if response.ends_at_close and transfer.interrupted else None)
            return response.keeps_alive

    def _end(self, code: ErrorCode, error: Exception) -> None:
        if self._transfer.interrupted or isinstance(getattr(error, "socket_err", error), TimeoutError):
            code = ErrorCode.TIMEOUT
        details = (getattr(error, name, None) for name in ("verify_message", "reason", "strerror"))
        self._transfer.end(code, str(next(filter(None, details), error)))
