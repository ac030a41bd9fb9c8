"""Where bytes are kept: a folder or a bucket. A key is a relative path such as `warc/NAME.warc.gz`."""

import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Protocol

from crawler.model.errors import CrawlerError

_S3_URL = re.compile(r"s3://([a-z0-9][a-z0-9._-]{1,62})(?:/([^?#]*))?", re.I)


class Storage(Protocol):
    """What a method has written is durable when it returns. Every failure is a StorageUnavailable."""

    location: str

    def put_file(self, path: Path, key: str) -> None:
        """Moves the file in, whole or not at all. Any thread may call it."""

    def append_warc(self, records: bytes, opening: Callable[[str], bytes]) -> tuple[str, int]:
        """Returns the key and the offset of the records. `opening(key)` is the start of a new file."""

    def open(self, key: str, offset: int, length: int) -> IO[bytes]: ...

    def may_have(self, key: str) -> bool:
        """False if the key is known to be gone. It never waits for the network."""

    def delete(self, key: str) -> None: ...

    def probe(self) -> None:
        """Writes something and deletes it again."""

    def close(self) -> None: ...


def check_location(location: str) -> None:
    if "://" not in location:
        return
    if not _S3_URL.fullmatch(location):  # the message leaves it out, since it may hold a secret
        raise CrawlerError("--storage takes a folder or s3://BUCKET/PREFIX, without user or password.")
    if not find_spec("boto3"):
        raise CrawlerError("Storage on S3 needs boto3: pip install 'mysql-crawler[s3]'.")


def open_storage(location: str) -> Storage:
    """Creates nothing and sends nothing."""
    check_location(location)
    if url := _S3_URL.fullmatch(location):
        from crawler.archive.s3 import S3Storage

        return S3Storage(url[1], (url[2] or "").strip("/"))
    from crawler.archive.folder import FolderStorage

    return FolderStorage(folder_of(location))


def folder_of(location: str) -> Path:
    return Path(os.path.normpath(Path(location).expanduser().absolute()))
