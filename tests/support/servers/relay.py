"""A TCP relay in front of the tests' database, which can lose a commit or its acknowledgement."""

import socket
import threading
from contextlib import suppress

_COMMIT = b"\x03COMMIT"


class Relay:
    def __init__(self, host, port):
        self._target = host, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._is_cut = [], False
        self._lock = threading.Lock()
        self.plan = []  # (text, is_delivered): break at the commit that follows the text
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        with self._lock:
            self._is_cut = True
            _hang_up(*self._sockets)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        _hang_up(self._listener)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                with self._lock:
                    if self._is_cut:
                        client.close()
                        continue
                    server = socket.create_connection(self._target)
                    self._sockets += [client, server]
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._requests, args=(client, server), daemon=True).start()
                threading.Thread(target=self._answers, args=(client, server), daemon=True).start()

    def _requests(self, client, server):
        fault = None
        with suppress(OSError):
            while data := client.recv(1 << 20):
                with self._lock:
                    if not fault and self.plan and self.plan[0][0] in data:
                        fault = self.plan.pop(0)
                if fault and data.endswith(_COMMIT):
                    _hang_up(client)
                    if not fault[1]:
                        break
                    server.sendall(data)
                    return  # `_answers` hangs up once the server has answered
                server.sendall(data)
        _hang_up(client, server)

    def _answers(self, client, server):
        with suppress(OSError):
            while data := server.recv(1 << 20):
                client.sendall(data)
        _hang_up(client, server)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
