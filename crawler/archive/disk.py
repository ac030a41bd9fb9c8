"""Writing to a local disk so that it lasts, and without filling the disk to the brim."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawler.model.errors import StorageUnavailable

_RESERVE = 128 * 2**20  # for the database, which is often on the same disk and cannot pause
_PROBE_BYTES = 256 * 1024


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space" if is_full else "Put that right"
        raise StorageUnavailable(
            f"Cannot write to {folder}: {error.strerror or error}. {advice}, and the crawl goes on by itself."
        ) from None


def require_room(folder: Path, size: int) -> None:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free - size < min(_RESERVE, usage.total // 20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def probe(folder: Path) -> None:
    with writing_to(folder):
        make_folder(folder)
        require_room(folder, _PROBE_BYTES)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_PROBE_BYTES))
            file.flush()
            os.fsync(file.fileno())


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
