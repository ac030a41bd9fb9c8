"""Storage in a folder, which several workers and machines may share."""

import errno
import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from crawler.archive import disk
from crawler.archive.leftovers import COPY, INCOMING, OPEN_WARC, create_locked
from crawler.model.capture import new_warc_key
from crawler.model.errors import StorageUnavailable

WARC_BYTES = 1_000_000_000  # the size that the WARC standard recommends


class FolderStorage:
    def __init__(self, root: Path, warc_bytes: int = WARC_BYTES) -> None:
        self.location = str(root)
        self._root = root
        self._warc_bytes = warc_bytes
        self._warc: _OpenWarc | None = None

    def put_file(self, path: Path, key: str) -> None:
        target = self._root / key
        with disk.writing_to(self._root):
            disk.make_folder(target.parent)
            disk.require_room(self._root, 0)
            path.chmod(target.parent.stat().st_mode & 0o666)  # a spool is private; the folder shows the umask
            disk.sync(path)
            try:
                path.replace(target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self._copy(path, target)
                path.unlink()
            disk.sync(target.parent)

    def _copy(self, source: Path, target: Path) -> None:
        disk.require_room(self._root, source.stat().st_size)
        disk.make_folder(self._root / INCOMING)
        copy = self._root / INCOMING / f"{secrets.token_hex(8)}{COPY}"
        try:
            with source.open("rb") as reader, create_locked(copy) as writer:
                while piece := reader.read(2**20):
                    _write_all(writer, piece)
                os.fsync(writer.fileno())
                copy.replace(target)
        finally:
            copy.unlink(missing_ok=True)

    def append_warc(self, records: bytes, opening: Callable[[str], bytes]) -> tuple[str, int]:
        with disk.writing_to(self._root):
            if self._warc and (self._warc.size + len(records) > self._warc_bytes or self._warc.has_moved()):
                self.close()
            disk.make_folder(self._root)
            disk.require_room(self._root, len(records))
            warc = self._warc = self._warc or _OpenWarc(self._root)
            try:
                warc.append(records if warc.size else opening(warc.key) + records)
            except OSError:
                self.close()  # after a failed fsync, the next one may report success for lost pages
                raise
        return warc.key, warc.size - len(records)

    def open(self, key: str, offset: int, length: int) -> IO[bytes]:
        try:
            file = (self._root / key).open("rb")
        except OSError as error:
            raise StorageUnavailable(
                f"Cannot read {self._root / key}: {error.strerror}. Is --storage the one that the crawl used?"
            ) from None
        file.seek(offset)
        return file

    def may_have(self, key: str) -> bool:
        return os.access(self._root / key, os.R_OK)

    def delete(self, key: str) -> None:
        with disk.writing_to(self._root):
            (self._root / key).unlink(missing_ok=True)

    def probe(self) -> None:
        disk.probe(self._root)

    def close(self) -> None:
        warc, self._warc = self._warc, None
        if warc:
            with suppress(OSError):  # its marker stays then, and `repair_storage` finishes the job
                warc.close()


class _OpenWarc:
    def __init__(self, root: Path) -> None:
        self.key = new_warc_key()
        self.size = 0
        self._path = root / self.key
        self._marker_path = root / INCOMING / (self._path.name + OPEN_WARC)
        disk.make_folder(self._path.parent)
        disk.make_folder(self._marker_path.parent)
        with ExitStack() as stack:
            self._marker = stack.enter_context(create_locked(self._marker_path))
            disk.sync(self._marker_path.parent)
            self._file = stack.enter_context(self._path.open("xb", buffering=0))
            disk.sync(self._path.parent)
            stack.pop_all()

    def has_moved(self) -> bool:
        return not self._path.exists()

    def append(self, data: bytes) -> None:
        _write_all(self._file, data)
        os.fsync(self._file.fileno())
        self.size += len(data)
        with suppress(OSError):  # it only shortens a repair
            os.pwrite(self._marker.fileno(), b"%020d" % self.size, 0)

    def close(self) -> None:
        with self._marker, self._file:
            if self.size:
                self._file.truncate(self.size)
                os.fsync(self._file.fileno())
            else:
                self._path.unlink(missing_ok=True)
            self._marker_path.unlink(missing_ok=True)


def _write_all(file: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
