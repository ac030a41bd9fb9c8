"""The installed `crawler` command, run as a user would run it."""

import os
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path
from signal import SIGKILL, SIGTERM

import psutil

from crawler.embedded import process as server_process
from crawler.embedded.state import Files
from tests.support.database import wait_until
from tests.support.servers.fork_server import ForkServer

EXECUTABLE = Path(sysconfig.get_path("scripts")) / "crawler"
_fork_server = cache(ForkServer)


class Running:
    """A command in a process group of its own. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, arguments, stem, stdin, launch=subprocess.Popen, **options):
        self.arguments = arguments
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = launch(
                arguments, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True, **options
            )
        self.pid = self.process.pid

    @property
    def stdout(self):
        return self._stdout.read_bytes().decode(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_bytes().decode(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    def is_running(self):
        return self.process.poll() is None

    def children(self):
        """The living descendants, as `psutil.Process`."""
        living = []
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.status() != psutil.STATUS_ZOMBIE:
                        living.append(child)
        return living

    def signal(self, number):
        self.process.send_signal(number)

    def signal_group(self, number):
        """To the command and its workers, as a terminal sends Ctrl-C."""
        if self.process.returncode is not None and psutil.pid_exists(self.pid):
            return  # the group is gone, and another process has its number
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def wait_for_output(self, text, timeout=60):
        wait_until(lambda: text in self.output or not self.is_running(), timeout, lambda: self.output)
        assert text in self.output, self.output

    def wait(self, timeout=120):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"Still running after {timeout} s:\n{self.output}") from None
        return subprocess.CompletedProcess(self.arguments, self.process.returncode, self.stdout, self.stderr)

    def stop(self, number=SIGTERM, timeout=60):
        self.signal(number)
        return self.wait(timeout)

    def kill(self):
        """`kill -9` on the whole process group."""
        self.signal_group(SIGKILL)
        self.process.wait()
        if self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.close()


class Crawler:
    """Runs commands in `directory`, against `url` or, without one, the embedded server."""

    def __init__(self, directory, url=None, executable=EXECUTABLE):
        self.executable = executable
        self.directory = directory / "cwd"
        self.directory.mkdir(parents=True, exist_ok=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("CRAWLER_")}
        if url:
            self.env["CRAWLER_DB"] = url
        self._logs = directory
        self._started = []

    def start(self, *arguments, env=None, stdin=subprocess.DEVNULL, cwd=None):
        """In a new interpreter. In `env`, None removes a variable."""
        return self._start(arguments, stdin, env, cwd, may_fork=False)

    def _start(self, arguments, stdin, env, cwd, may_fork):
        variables = {
            name: str(value) for name, value in (self.env | (env or {})).items() if value is not None
        }
        is_forked = may_fork and self.executable == EXECUTABLE and _fork_server().can_run(variables)
        running = Running(
            [str(self.executable), *map(str, arguments)],
            self._logs / f"command-{len(self._started)}",
            stdin,
            _fork_server().start if is_forked else subprocess.Popen,
            env=variables,
            cwd=cwd or self.directory,
        )
        self._started.append(running)
        return running

    def run(self, *arguments, input=None, check=False, timeout=120, env=None, cwd=None):
        """Returns a `CompletedProcess` with text output. `input` is text or bytes."""
        source = self._logs / f"command-{len(self._started)}.in"
        source.write_bytes(input.encode() if isinstance(input, str) else input or b"")
        with source.open("rb") as stdin:
            result = self._start(arguments, stdin, env, cwd, may_fork=True).wait(timeout)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def close(self):
        for running in self._started:
            running.kill()
            # pytest shows this when the test has failed.
            print(
                f"$ crawler {' '.join(running.arguments[1:])[:300]}\n{running.output[-4000:]}",
                file=sys.stderr,
            )
        for pid_file in self._logs.glob("**/database/server.pid"):
            if server_process.is_running(Files(pid_file.parent.parent)):
                with suppress(ProcessLookupError):
                    os.kill(int(pid_file.read_text()), SIGKILL)
