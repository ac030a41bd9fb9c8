"""Storage in an S3 bucket. boto3 takes the endpoint and the keys from its usual variables and files."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from crawler.model.capture import new_warc_key
from crawler.model.errors import StorageUnavailable

# A worker waits for its batch to be written, so all attempts together must take less than its lease.
_QUICK = Config(connect_timeout=3, read_timeout=5, retries={"total_max_attempts": 2})
_PATIENT = Config(connect_timeout=5, read_timeout=60, retries={"total_max_attempts": 3})
_IN_PARTS = TransferConfig(max_concurrency=2, preferred_transfer_client="classic")
_GOES_ON = "Put that right, and the crawl goes on by itself."


class S3Storage:
    def __init__(self, bucket: str, prefix: str) -> None:
        self.location = f"s3://{bucket}/{prefix}".removesuffix("/")
        self._bucket, self._prefix = bucket, prefix and prefix + "/"
        with self._trying("use", "Check the AWS_ variables."):
            session = boto3.Session()
            self._quick = session.client("s3", config=_QUICK)
            self._patient = session.client("s3", config=_PATIENT)

    def put_file(self, path: Path, key: str) -> None:
        with self._trying("write to", _GOES_ON):
            self._patient.upload_file(os.fspath(path), self._bucket, self._prefix + key, Config=_IN_PARTS)
            path.unlink()

    def append_warc(self, records: bytes, opening: Callable[[str], bytes]) -> tuple[str, int]:
        """An object cannot grow, so each batch is a WARC file of its own."""
        key = new_warc_key()
        start = opening(key)
        self._put(key, start + records)
        return key, len(start)

    def open(self, key: str, offset: int, length: int) -> IO[bytes]:
        with self._trying(f"read {key} in", "Is --storage the one that the crawl used?"):
            span = f"bytes={offset}-{offset + length - 1}"
            answer = self._patient.get_object(Bucket=self._bucket, Key=self._prefix + key, Range=span)
        return cast(IO[bytes], answer["Body"])

    def may_have(self, key: str) -> bool:
        return True

    def delete(self, key: str) -> None:
        with self._trying("delete from", _GOES_ON):
            self._quick.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def probe(self) -> None:
        key = f"incoming/{secrets.token_hex(8)}.probe"
        self._put(key, b"probe")
        with suppress(StorageUnavailable):  # an archive's policy may well forbid deleting
            self.delete(key)

    def close(self) -> None:
        self._quick.close()
        self._patient.close()

    def _put(self, key: str, data: bytes) -> None:
        with self._trying("write to", _GOES_ON):
            self._quick.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    @contextmanager
    def _trying(self, action: str, advice: str) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0][:300].rstrip(".")
            raise StorageUnavailable(f"Cannot {action} {self.location}: {cause}. {advice}") from None
