"""A process for work in C code, which nothing can interrupt from within. Pickles go in and come out."""

import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any


class HelperDied(Exception):
    def __init__(self, ran_out_of_time: bool) -> None:
        self.ran_out_of_time = ran_out_of_time


class Helper:
    """For one thread. The process runs `module`, and starts with the first question after each death."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, *question: Any) -> None:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,  # so that Ctrl-C leaves it to finish the pages in flight
            )
        assert self._process.stdin
        with suppress(OSError):  # `answer` tells
            pickle.dump(question, self._process.stdin)
            self._process.stdin.flush()

    def answer(self) -> Any:
        assert self._process and self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise HelperDied(self.stop() == -signal.SIGPROF) from None

    def interrupt(self) -> None:
        """From another thread: makes `answer` fail."""
        if process := self._process:
            process.kill()

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        with suppress(BrokenPipeError), process:
            pass  # closes the pipes and waits
        return process.returncode


def serve(answers_to: Callable[..., Iterable[Any]], max_memory_bytes: int) -> None:
    """The helper's own side. It ends by itself when its parent's pipe closes."""
    with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    with suppress(EOFError, pickle.UnpicklingError, MemoryError):  # the parent says what became of it
        while True:
            for answer in answers_to(*pickle.load(sys.stdin.buffer)):
                allow_cpu(0)
                sys.stdout.buffer.write(pickle.dumps(answer))
                sys.stdout.buffer.flush()


def allow_cpu(seconds: float) -> None:
    """The kernel ends the helper if its next answer takes more."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
