"""Clearing up after processes that died.

Whatever is being written to a storage folder has a file in `incoming/`, which its writer keeps locked. A lock
ends with its process, so anyone who can take it may clear up, on whichever machine.
"""

import fcntl
import logging
import os
import re
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

log = logging.getLogger(__name__)

INCOMING = "incoming"
OPEN_WARC = ".open"  # the file holds an offset up to which the WARC of that name is known to be whole
COPY = ".part"

_SPOOL = re.compile(r"(\d{1,9})-.*\.part(?:\..+)?")
_OLDEST_SPOOL_SECONDS = 24 * 3600  # by then its process id may well be someone else's
_PIECE = 256 * 1024


def create_locked(path: Path) -> IO[bytes]:
    while True:
        file = path.open("xb", buffering=0)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            file.close()
            raise
        if path.exists():  # or else it was cleared away just before the lock
            return file
        file.close()


def repair_storage(root: Path) -> None:
    for path in _listing(root / INCOMING):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.suffix == OPEN_WARC:
                hint = file.read(20)
                _cut_torn_tail(root / "warc" / path.stem, int(hint) if hint.isdigit() else 0)
            if path.suffix in (OPEN_WARC, COPY):
                path.unlink()


def _cut_torn_tail(warc: Path, start: int) -> None:
    with suppress(FileNotFoundError), warc.open("r+b") as file:
        size = os.fstat(file.fileno()).st_size
        end = _end_of_whole_records(file, start if start <= size else 0)
        if not end:
            warc.unlink()
        elif end < size:
            file.truncate(end)
            os.fsync(file.fileno())
            log.info("Removed a half-written record from the end of %s.", warc)


def _end_of_whole_records(file: IO[bytes], end: int) -> int:
    """Each record is a gzip member, which has a checksum."""
    while True:
        file.seek(end)
        inflater = zlib.decompressobj(31)
        while not inflater.eof:
            data = inflater.unconsumed_tail or file.read(_PIECE // 16)
            try:
                if not inflater.decompress(data, _PIECE) and not data and not inflater.eof:
                    return end
            except zlib.error:
                return end
        end = file.tell() - len(inflater.unused_data)


def sweep_spools(folder: Path, own_too: bool) -> None:
    for path in _listing(folder):
        if name := _SPOOL.fullmatch(path.name):
            with suppress(OSError):
                pid, is_old = int(name[1]), path.stat().st_mtime < time.time() - _OLDEST_SPOOL_SECONDS
                if is_old or (own_too if pid == os.getpid() else not is_running(pid)):
                    path.unlink()


def is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:  # /proc may hide the processes of other users, and a signal of 0 does not
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return True


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
