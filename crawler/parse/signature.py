"""A MinHash signature for finding near duplicates with GROUP BY.

It has 8 bands of 4 bytes. Two pages are near duplicates when at least 3 bands, each in its own position,
are equal. docs/parsing.md has the measurements behind that rule.
"""

from bisect import bisect_left
from struct import Struct
from zlib import crc32

BANDS = 8
MIN_SHARED_BANDS = 3
MIN_TEXT_BYTES = 120

_ROWS = 4
_MAX_TEXT_BYTES = 512 * 1024
# One hash function serves for all rows: each takes the least value in its own part of the range.
_BIN_STARTS = [
    (row * BANDS + band) * (2**32 // (BANDS * _ROWS)) for band in range(BANDS) for row in range(_ROWS)
]
_MINIMA = Struct(f"<{BANDS * _ROWS}I")
_SIGNATURE = Struct(f"<{BANDS}I")
# Cutting the text at these bytes gives shingles of about two words in most scripts, with no step per word.
_CUTS = bytes([*b"e0", 0x82, 0x95, 0xA7, 0xAE, 0xB5])
_TO_CUTS = bytes.maketrans(_CUTS, b"e" * len(_CUTS))
_LONGEST_MEAN_SHINGLE = 40


def signature(utf8: bytes) -> bytes | None:
    """`utf8` is a page's words with one space between them."""
    if len(utf8) < MIN_TEXT_BYTES:
        return None
    utf8 = utf8[:_MAX_TEXT_BYTES]
    shingles = utf8.translate(_TO_CUTS).split(b"e")
    if len(shingles) * _LONGEST_MEAN_SHINGLE < len(utf8):
        words = utf8.split()
        shingles = list(map(bytes.__add__, words, words[1:])) or words
    hashes = sorted(map(crc32, set(shingles)))
    hashes.append(hashes[0])  # an empty part borrows from the next, and the last from the first
    last = len(hashes) - 1
    minima = _MINIMA.pack(*[hashes[bisect_left(hashes, start, 0, last)] for start in _BIN_STARTS])
    return _SIGNATURE.pack(*[crc32(minima[at : at + 4 * _ROWS]) for at in range(0, len(minima), 4 * _ROWS)])
