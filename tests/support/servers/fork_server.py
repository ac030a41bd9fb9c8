"""Runs a script in a fork of a process that has already imported the large libraries.

Those imports are half of what a short command costs. The crawler's own modules are imported afresh.
All forks have the same seed for `hash()`.
"""

import importlib
import json
import os
import runpy
import socket
import subprocess
import sys

LIBRARIES = (
    *("click", "lxml.etree", "numpy", "psutil", "pymysql", "requests"),
    *("sqlalchemy.dialects.mysql", "turbohtml"),
)


class ForkServer:
    """Runs one script at a time, and ends with the process that made it."""

    def __init__(self):
        self._variables = _read_at_start_up(os.environ)
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
        self._last = None

    def can_run(self, env):
        is_free = self._last is None or self._last.returncode is not None
        return is_free and _read_at_start_up(env) == self._variables

    def start(self, arguments, stdin, stdout, stderr, env, cwd, start_new_session):
        """Stands in for `subprocess.Popen`."""
        request = json.dumps([arguments, env, str(cwd), start_new_session]).encode()
        socket.send_fds(self._channel, [request], [file.fileno() for file in (stdin, stdout, stderr)])
        self._last = _Forked(self._channel)
        return self._last


class _Forked:
    stdin = returncode = None

    def __init__(self, channel):
        self._channel = channel
        self.pid = self._receive(60)

    def wait(self, timeout=None):
        if self.returncode is None:
            self.returncode = self._receive(timeout)
        return self.returncode

    def _receive(self, timeout):
        self._channel.settimeout(timeout)
        try:
            return int(self._channel.recv(32))
        except TimeoutError:
            raise subprocess.TimeoutExpired("the fork", timeout) from None


def _read_at_start_up(env):
    """The variables that Python or a library might read before the fork."""
    return {name: value for name, value in env.items() if not name.startswith(("CRAWLER_", "PYTEST_"))}


def _serve(channel):
    for library in LIBRARIES:
        importlib.import_module(library)
    while (message := socket.recv_fds(channel, 1 << 20, 3))[0]:
        request, streams, _, _ = message
        if not (pid := os.fork()):
            return _become(channel, streams, *json.loads(request))
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    return None


def _become(channel, streams, arguments, env, cwd, start_new_session):
    if start_new_session:
        os.setsid()
    with channel:
        channel.send(b"%d" % os.getpid())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
