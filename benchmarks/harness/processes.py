"""Commands whose time, CPU and memory are measured, children included. Linux only."""

import compileall
import os
import re
import resource
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import crawler

CRAWLER = str(Path(sysconfig.get_path("scripts")) / "crawler")
ROOT = Path(__file__).resolve().parents[2]
_SAMPLE_SECONDS = 0.25


class Invalid(Exception):
    """A run whose figures must not be reported."""


class TooSlow(Invalid):
    """A run that was cut off."""


def run_main(main):
    """Runs a benchmark so that a plain `kill` still stops the servers that it started."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    compileall.compile_dir(Path(crawler.__file__).parent, quiet=2)  # as pip does for an installed package
    try:
        main()
    except Invalid as error:
        sys.exit(f"Invalid run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def environment(**variables):
    """Without what would point a crawl at another database or a proxy, or slow down Python's start."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CRAWLER_", "PYTHONDONTWRITEBYTECODE"))
        and not name.lower().endswith("_proxy")
    } | variables


@dataclass(frozen=True)
class Memory:
    """In megabytes. PSS divides each shared page among the processes that share it, so it adds up."""

    rss: float = 0.0  # the most that the process has had so far
    pss: float = 0.0

    @classmethod
    def of(cls, pid):
        try:
            text = "".join(Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup"))
        except OSError:
            return cls()
        sizes = {name: int(size) * 1024 / 1e6 for name, size in re.findall(r"\b(VmHWM|Pss):\s+(\d+)", text)}
        return cls(sizes.get("VmHWM", 0.0), sizes.get("Pss", 0.0))


def cpu_seconds(process):
    """Of a living process and of the children that it has waited for."""
    return sum(process.cpu_times()[:4])


class Running:
    """Commands started together, each in a process group of its own that ends with the block."""

    def __init__(self, *commands, env=None):
        self._stack = ExitStack()
        self._directory = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._ended = threading.Event()
        self._processes = []
        self.cpu = 0.0  # set by `wait`
        self.peak_pss = 0.0  # of all processes together
        self.peak_child = Memory()  # of the largest child, which for the crawler is a worker
        self.started_at = time.monotonic()
        try:
            with (self._directory / "output").open("ab") as output:
                for command in commands:
                    self._processes.append(
                        subprocess.Popen(
                            [*map(str, command)],
                            cwd=self._directory,
                            env=environment(**env or {}),
                            stdin=subprocess.DEVNULL,
                            stdout=output,
                            stderr=output,
                            start_new_session=True,
                        )
                    )
        except BaseException:
            self.__exit__()
            raise
        threading.Thread(target=self._sample, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._ended.set()
        for process in self._processes:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._stack.close()

    @property
    def output(self):
        return (self._directory / "output").read_text(errors="replace")[-3000:]

    def family(self):
        found = []
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                if process.returncode is None:
                    parent = psutil.Process(process.pid)
                    found += [parent, *parent.children(recursive=True)]
        return found

    def cpu_so_far(self):
        return sum(map(cpu_seconds, self.family()))

    def wait_until(self, predicate, what, timeout=120, pause=0.05):
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            if time.monotonic() > deadline or any(each.poll() is not None for each in self._processes):
                raise Invalid(f"Waited in vain for {what}.\n{self.output}")
            time.sleep(pause)
        return result

    def wait(self, timeout, statuses=(0,)):
        """Returns the seconds from the start to the last exit."""
        for process in self._processes:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                if time.monotonic() > self.started_at + timeout:
                    raise TooSlow(f"Still running after {timeout:.0f} s.\n{self.output}")
                time.sleep(0.01)
            process.returncode = os.waitstatus_to_exitcode(ended[1])
            self.cpu += ended[2].ru_utime + ended[2].ru_stime
            if process.returncode not in statuses:
                raise Invalid(f"{process.args[0]} ended with status {process.returncode}.\n{self.output}")
        return time.monotonic() - self.started_at

    def stop(self):
        for process in self._processes:
            process.terminate()
        self.wait(time.monotonic() - self.started_at + 60, statuses=(0, 130))

    def _sample(self):
        parents = {process.pid for process in self._processes}
        pause = _SAMPLE_SECONDS / 5  # so that a short run is seen too
        while not self._ended.wait(pause):
            pause = _SAMPLE_SECONDS
            sizes = {process.pid: Memory.of(process.pid) for process in self.family()}
            self.peak_pss = max(self.peak_pss, sum(size.pss for size in sizes.values()))
            children = [self.peak_child, *(size for pid, size in sizes.items() if pid not in parents)]
            self.peak_child = Memory(max(each.rss for each in children), max(each.pss for each in children))
