"""Undoing Content-Encoding, with the size capped while inflating."""

import io
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from crawler.model.errors import ErrorCode, StorageUnavailable
from crawler.model.http import Headers, Response

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_MAX_CODINGS = 5
_PIECE = 256 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_WINDOW = 8 * 2**20  # the limit for HTTP (RFC 9659)
# zstandard cannot cap the output of one call. A block of 4 bytes can hold 128 KiB, so this can hold 8 MiB.
_ZSTD_INPUT = 256

Pieces = Iterator[bytes]


class _Damaged(Exception):
    pass


class _TooLarge(Exception):
    pass


def decode(response: Response, max_bytes: int) -> tuple[bytes, ErrorCode | None]:
    """As much of the content as there is, up to `max_bytes`, and TOO_LARGE or BAD_ENCODING if not all.

    A stream that stops early is no error of its own where `response.cut` already says why.
    """
    body = response.body
    decoders = _decoders(response.headers)
    if not decoders or not body:
        return body[:max_bytes], ErrorCode.TOO_LARGE if len(body) > max_bytes else None
    content = io.BytesIO()
    pieces = (body[start : start + _PIECE] for start in range(0, len(body), _PIECE))
    problem = _copy(pieces, decoders, max_bytes, content.write)
    return content.getvalue(), None if problem is ErrorCode.BAD_ENCODING and response.cut else problem


def decode_file(path: Path, headers: Headers, max_bytes: int) -> tuple[Path, ErrorCode | None]:
    """Like `decode`. Only the returned file is left: `path` itself, or a new one beside it.

    Raises StorageUnavailable if the disk is full, and then leaves only `path`.
    """
    decoders = _decoders(headers)
    decoded = path.with_name(path.name + ".decoded")
    try:
        if not decoders or not path.stat().st_size:
            return path, None
        with path.open("rb") as source, decoded.open("wb") as target:
            problem = _copy(iter(partial(source.read, _PIECE), b""), decoders, max_bytes, target.write)
        path.unlink()
    except OSError as error:
        decoded.unlink(missing_ok=True)
        raise StorageUnavailable(f"Could not unpack a download in {path.parent}: {error.strerror}.") from None
    return decoded, problem


def is_encoded(headers: Headers) -> bool:
    return bool(_decoders(headers))


def _decoders(headers: Headers) -> list[Callable[[Pieces], Pieces]]:
    """In the order to apply them. As in browsers, a name such as `utf-8` or `none` means no coding."""
    values = headers.get_all("content-encoding")
    names = [name.strip().lower() for value in values for name in value.split(",")]
    return [_DECODERS[name] for name in reversed(names) if name in _DECODERS]


def _copy(
    pieces: Pieces,
    decoders: list[Callable[[Pieces], Pieces]],
    max_bytes: int,
    write: Callable[[bytes], object],
) -> ErrorCode | None:
    if len(decoders) > _MAX_CODINGS:
        return ErrorCode.BAD_ENCODING
    # The middle layers are capped too: a huge one could take minutes and give no content at all.
    for decoder in decoders[:-1]:
        pieces = _capped(decoder(pieces), max_bytes + _PIECE)
    try:
        for piece in _capped(decoders[-1](pieces), max_bytes):
            write(piece)
    except _TooLarge:
        return ErrorCode.TOO_LARGE
    except _Damaged:
        return ErrorCode.BAD_ENCODING
    return None


def _capped(pieces: Pieces, room: int) -> Pieces:
    for piece in pieces:
        if len(piece) > room:
            yield piece[:room]
            raise _TooLarge
        room -= len(piece)
        yield piece


def _at_least(size: int, data: bytes, pieces: Pieces) -> bytes:
    while len(data) < size and (piece := next(pieces, None)) is not None:
        data += piece
    return data


def _inflate(data: bytes, pieces: Pieces, wbits: int) -> Pieces:
    """One zlib, gzip or raw stream. Further gzip members follow; other bytes after the end are ignored."""
    while True:
        inflater = zlib.decompressobj(wbits)
        while not inflater.eof:
            before = inflater.copy()
            try:
                output = inflater.decompress(data, _PIECE)
            except zlib.error:
                yield from _salvage(before, data)
                raise _Damaged from None
            yield output
            data = inflater.unconsumed_tail
            if not (data or inflater.eof or len(output) == _PIECE or (data := _at_least(1, b"", pieces))):
                raise _Damaged
        data = _at_least(2, inflater.unused_data, pieces)
        if wbits <= zlib.MAX_WBITS or not data.startswith(_GZIP_MAGIC):
            return


def _salvage(inflater: "zlib._Decompress", data: bytes) -> Pieces:
    """What precedes the damage, which zlib throws away with the error. Often only the checksum is wrong."""
    try:
        for start in range(len(data)):
            yield inflater.decompress(data[start : start + 1])
    except zlib.error:
        return


def _gzip(pieces: Pieces) -> Pieces:
    return _inflate(b"", pieces, zlib.MAX_WBITS | 32)  # also takes a zlib header


def _deflate(pieces: Pieces) -> Pieces:
    data = _at_least(2, b"", pieces)
    is_wrapped = len(data) >= 2 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
    has_header = is_wrapped or data.startswith(_GZIP_MAGIC)
    yield from _inflate(data, pieces, zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)


def _brotli(pieces: Pieces) -> Pieces:
    import brotli

    decompressor = brotli.Decompressor()
    try:
        for piece in pieces:
            output = decompressor.process(piece, output_buffer_limit=_PIECE)
            yield output
            while not decompressor.is_finished() and (output or not decompressor.can_accept_more_data()):
                output = decompressor.process(b"", output_buffer_limit=_PIECE)
                yield output
            if decompressor.is_finished():
                return
    except brotli.error:
        pass
    raise _Damaged


def _zstd(pieces: Pieces) -> Pieces:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    frame = decompressor.decompressobj()
    try:
        for piece in pieces:
            for start in range(0, len(piece), _ZSTD_INPUT):
                data = piece[start : start + _ZSTD_INPUT]
                while data:
                    if frame.eof:
                        frame = decompressor.decompressobj()
                    yield frame.decompress(data)
                    data = frame.unused_data
    except zstandard.ZstdError:
        raise _Damaged from None
    if not frame.eof:
        raise _Damaged


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
