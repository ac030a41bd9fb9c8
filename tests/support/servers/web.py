"""Many sites on one loopback port, with a log that stays exact while the server is starved of CPU.

A request starts when the kernel received it, and ends just before its answer is written. So a gap between
two starts is the real one, and two requests overlap in the log only if they overlapped for the client.
"""

import heapq
import itertools
import selectors
import socket
import struct
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from tests.support.servers.site import Reply

_SO_TIMESTAMPNS = 35  # Linux; the socket module lacks it
_TIMESPEC = struct.Struct("@ll")


@dataclass
class Request:
    name: str  # the host, without the port
    path: str
    node: int  # process ids, which the plugin of `Fleet` sends
    worker: int
    start: float  # time.time()
    end: float | None = None


class Web:
    """`answer(name, path)` gives a Reply with a text body, or None for a 404. It must not block."""

    def __init__(self, addresses=("127.0.0.1",)):
        self.answer = lambda name, path: None
        self.robots = lambda name: None
        self.log = []
        self.port = 0
        self._selector = selectors.DefaultSelector()
        for address in addresses:
            listener = socket.create_server((address, self.port), backlog=4096)
            listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            self.port = listener.getsockname()[1]
            self._selector.register(listener, selectors.EVENT_READ, "listener")
        self._due, self._order, self._open_requests = [], itertools.count(), {}
        self._closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def url(self, name, path="/"):
        return f"http://{name}:{self.port}{path}"

    def pages(self, name=None):
        """The requests without those for robots.txt, in order of arrival."""
        found = [each for each in self.log if each.path != "/robots.txt" and name in (None, each.name)]
        return sorted(found, key=lambda request: request.start)

    def by_name(self):
        requests = defaultdict(list)
        for request in sorted(self.log, key=lambda request: request.start):
            requests[request.name].append(request)
        return requests

    def close(self):
        self._closed = True
        self._thread.join()
        for key in [*self._selector.get_map().values()]:
            key.fileobj.close()
        self._selector.close()

    def _serve(self):
        checked_at = time.time()  # every connection that is found closed was still open then
        while not self._closed:
            now = time.time()
            events = self._selector.select(min(self._due[0][0] - now, 0.05) if self._due else 0.05)
            for key, _ in events:
                if key.data == "listener":
                    self._selector.register(key.fileobj.accept()[0], selectors.EVENT_READ)
                else:
                    self._read(key.fileobj, checked_at)
            checked_at = now
            while self._due and self._due[0][0] <= time.time():
                self._write(*heapq.heappop(self._due)[2:])

    def _read(self, connection, checked_at):
        data = b""
        with suppress(OSError):
            data, notes, _, _ = connection.recvmsg(65536, socket.CMSG_SPACE(_TIMESPEC.size))
        if not data:
            if request := self._open_requests.pop(connection, None):
                request.end = max(request.start, checked_at)
            self._selector.unregister(connection)
            connection.close()
            return
        seconds, nanoseconds = _TIMESPEC.unpack(notes[0][2])
        first, *lines = data.decode("latin-1").split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        node, worker = map(int, headers.get("x-sender", "0 0").split())
        name, path = headers["host"].partition(":")[0], first.split()[1]
        request = Request(name, path, node, worker, seconds + nanoseconds / 1e9)
        reply = (self.robots(name) if path == "/robots.txt" else self.answer(name, path)) or Reply(404)
        self._open_requests[connection] = request
        self.log.append(request)
        heapq.heappush(self._due, (request.start + reply.delay, next(self._order), connection, reply))

    def _write(self, connection, reply):
        if connection not in self._open_requests:
            return
        now = time.time()
        with suppress(OSError):
            if not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                return  # the client is gone, as `_read` is about to find
        self._open_requests.pop(connection).end = now
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        fields = {"Content-Type": "text/html", "Content-Length": len(body), **dict(reply.headers)}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        with suppress(OSError):
            connection.sendall(f"HTTP/1.1 {reply.status} Status\r\n{head}\r\n".encode() + body)


def most_at_once(requests):
    changes = [(each.start, 1) for each in requests] + [(each.end or time.time(), -1) for each in requests]
    return max(itertools.accumulate(change for _, change in sorted(changes)), default=0)


def gaps(requests):
    """Seconds between the starts of one host's requests. The first after robots.txt may follow at once."""
    pairs = itertools.pairwise(requests)
    return [after.start - before.start for before, after in pairs if before.path != "/robots.txt"]
