"""Reading a capture back."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import IO, Any, cast

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from crawler.archive.storage import Storage
from crawler.model.capture import Capture, Place
from crawler.model.document import Source
from crawler.model.errors import ErrorCode, StorageUnavailable
from crawler.model.http import Headers, Response

_PIECE = 256 * 1024
_RENDERED_HEADERS = Headers([("Content-Type", "text/html; charset=utf-8")])


def read_response(storage: Storage, capture: Capture, with_body: bool = True) -> Response:
    """A revisit gets its original's body, and a 304 its status and headers too. The body is still encoded."""
    place, is_own = capture.payload.place, capture.original is None or capture.http_status == 304
    with _record(storage, place if is_own else capture.place, capture.url) as stream:
        response = _read_head(stream, capture.url)
        body = stream.read() if with_body and is_own else b""
    if with_body and not is_own:
        body = b"".join(body_pieces(storage, capture))
    return replace(response, body=body, cut=ErrorCode.TRUNCATED if capture.truncated else None)


def body_pieces(storage: Storage, capture: Capture) -> Iterator[bytes]:
    with _record(storage, capture.payload.place, capture.url) as stream:
        _read_head(stream, capture.url)
        while piece := stream.read(_PIECE):
            yield piece


def read_rendered(storage: Storage, capture: Capture) -> Source | None:
    if not capture.rendered:
        return None
    with _record(storage, capture.rendered, capture.url) as stream:
        return Source(capture.url, _RENDERED_HEADERS, stream.read(), "text/html")


@contextmanager
def _record(storage: Storage, place: Place, url: str) -> Iterator[IO[bytes]]:
    with closing(storage.open(place.key, place.offset, place.length)) as raw:
        try:
            member = gzip.GzipFile(fileobj=cast(Any, _Span(raw, place.length)), mode="rb")
            record = ArcWarcRecordLoader().parse_record_stream(
                member, known_format="warc", no_record_parse=True
            )
            if record.rec_headers["WARC-Target-URI"] != url:
                raise ValueError("it is of another URL")
            yield record.raw_stream
            if not record.raw_stream.limit:
                member.read()  # to its checksum
        except (ArchiveLoadFailed, EOFError, OSError, ValueError, zlib.error) as error:
            raise StorageUnavailable(
                f"The record at byte {place.offset} of {storage.location}/{place.key} is damaged: {error}."
            ) from None


class _Span:
    def __init__(self, raw: IO[bytes], length: int) -> None:
        self._raw, self._left = raw, length

    def read(self, size: int) -> bytes:
        try:
            data = self._raw.read(min(size, self._left)) if self._left else b""
        except Exception as error:  # botocore's are no OSErrors
            raise StorageUnavailable(f"The storage failed in the middle of a record: {error}.") from None
        self._left -= len(data)
        return data


def _read_head(stream: IO[bytes], url: str) -> Response:
    """Not with warcio, which guesses at the encoding of each line."""
    version, status, *reason = stream.readline().decode("latin-1").rstrip("\r\n").split(" ", 2)
    fields = []
    while line := stream.readline().decode("latin-1").rstrip("\r\n"):
        name, _, value = line.partition(": ")
        fields.append((name, value))
    return Response(url, int(status), Headers(fields), reason="".join(reason), http_version=version)
