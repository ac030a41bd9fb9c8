"""Real HTTP and SOCKS5 proxies on loopback. They connect to loopback only, and use no DNS."""

import base64
import contextlib
import ipaddress
import socket
import threading


class _Proxy:
    """`names` maps the host names that the proxy knows to addresses. `login` is (user, password)."""

    def __init__(self, names=None, login=None):
        self._names = names or {}
        self._login = login
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.host = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.asked_for = []  # (name or address, port)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError, ValueError), client.makefile("rb", 0) as reader:
            self._talk(client, reader)

    def _dial(self, hostname, port):
        self.asked_for.append((hostname, port))
        with contextlib.suppress(OSError, ValueError):
            address = self._names.get(hostname, hostname)
            if ipaddress.ip_address(address).is_loopback:
                return socket.create_connection((address, port))
        return None


class HttpProxy(_Proxy):
    """Tunnels CONNECT, and forwards one plain request for each connection."""

    def _talk(self, client, reader):
        method, target, _ = reader.readline().decode().split(" ")
        lines = []
        while (line := reader.readline()).strip():
            lines.append(line)
        token = base64.b64encode(":".join(self._login or ()).encode())
        if self._login and b"Proxy-Authorization: Basic %s\r\n" % token not in lines:
            client.sendall(b"HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
            return
        host, _, path = target.removeprefix("http://").partition("/")
        hostname, _, port = host.partition(":")
        if not (server := self._dial(hostname, int(port or 80))):
            client.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
            return
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connected\r\nX-From: proxy\r\n\r\n")
        else:
            headers = b"".join(line for line in lines if not line.lower().startswith(b"proxy-"))
            server.sendall(b"GET /%s HTTP/1.1\r\n%sConnection: close\r\n\r\n" % (path.encode(), headers))
        _relay(client, server)


class SocksProxy(_Proxy):
    def _talk(self, client, reader):
        def counted():
            return reader.read(ord(reader.read(1) or b"\0"))

        reader.read(1)
        counted()  # the methods on offer
        client.sendall(b"\5\2" if self._login else b"\5\0")
        if self._login:
            reader.read(1)
            is_right = (counted().decode(), counted().decode()) == self._login
            client.sendall(b"\1\0" if is_right else b"\1\1")
            if not is_right:
                return
        kind = reader.read(4)[3:]
        if kind == b"\3":
            hostname = counted().decode()
        else:
            hostname = str(ipaddress.ip_address(reader.read(4 if kind == b"\1" else 16)))
        server = self._dial(hostname, int.from_bytes(reader.read(2)))
        client.sendall((b"\5\0" if server else b"\5\5") + b"\0\1" + bytes(6))
        if server:
            _relay(client, server)


def _relay(client, server):
    with server:
        upstream = threading.Thread(target=_pump, args=(client, server), daemon=True)
        upstream.start()
        _pump(server, client)
        upstream.join()


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
