"""The character encodings of the web, by their WHATWG names in lower case."""

import codecs
from collections.abc import Iterator
from functools import lru_cache

import webencodings
from turbohtml.detect import detect

# Where the Python codec of the same name is a subset of what browsers read.
_SUPERSETS = {
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "big5": "big5hkscs",
    "gbk": "gb18030",
    "iso-2022-jp": "iso2022_jp_ext",
}
_PIECE_BYTES = 1 << 20
_NEVER_SENT = frozenset({"utf-16le", "utf-16be", "replacement"})


def encoding_named(label: str) -> str | None:
    """The encoding that a label such as `Latin1` stands for; None for an unknown label."""
    if len(label) > 64 or not label.isascii():  # webencodings remembers labels that it knows
        return None
    encoding = webencodings.lookup(label)
    return str(encoding.name) if encoding else None


def guess_encoding(data: bytes) -> str:
    """By a BOM, else as Firefox would."""
    return (detect(data).encoding or "utf-8").lower().removesuffix("-sig")


def decode(data: bytes, encoding: str) -> Iterator[str]:
    """The text in pieces. Bytes that mean nothing in the encoding become U+FFFD."""
    if encoding == "utf-8":  # one emoji would make Python spend four bytes on every character of the whole
        pieces = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
        yield from codecs.iterdecode(pieces, "utf-8", "replace")
    else:
        yield data.decode(f"whatwg-{encoding}")  # registered by turbohtml.detect


def encode_for_url(text: str, encoding: str, unmappable: str) -> bytes:
    """Encode a query or a form value. `unmappable` is a format for a code point that the encoding lacks."""
    codec = python_codec("utf-8" if encoding in _NEVER_SENT else encoding)
    try:
        return codec.encode(text)[0]
    except UnicodeError:
        return b"".join(codec.encode(c, "ignore")[0] or unmappable.format(ord(c)).encode() for c in text)


@lru_cache(maxsize=64)
def python_codec(encoding: str) -> codecs.CodecInfo:
    if encoding in _SUPERSETS:
        return codecs.lookup(_SUPERSETS[encoding])
    known = webencodings.lookup(encoding)
    return known.codec_info if known else codecs.lookup("utf-8")
