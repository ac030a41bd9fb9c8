"""A MinHash signature for finding near duplicates with GROUP BY.

It has 8 bands of 4 bytes. Two pages are near duplicates when at least 2 bands, each in its own position,
are equal. On the PostgreSQL manual that finds 98% of the copies with 3% of their words changed, and pairs
12 of the 682,696 pairs of different pages (`python -m benchmarks.parsing`).
"""

import re
from struct import Struct
from zlib import crc32

BANDS = 8
MIN_SHARED_BANDS = 2
MIN_TEXT_BYTES = 120

_ROWS = 4
_MAX_TEXT_BYTES = 512 * 1024
_BINS = BANDS * _ROWS
_LENDERS = [[(number + 13 * step) % _BINS for step in range(_BINS)] for number in range(_BINS)]
_MINIMA = Struct(f"<{_BINS}I")
_SIGNATURE = Struct(f"<{BANDS}I")
# Cutting the text at these bytes gives shingles of about two words in most scripts, with no step per word.
_CUTS = bytes([*b"e0", 0x82, 0x95, 0xA7, 0xAE, 0xB5])
_TO_CUTS = bytes.maketrans(_CUTS, b"e" * len(_CUTS))
_LONGEST_MEAN_SHINGLE = 40
# A long text in Latin script has enough shingles in the words that follow a final "e".
_SAMPLE = re.compile(rb"e .{7}", re.S)
_ENOUGH_SAMPLES = 64


def signature(utf8: bytes) -> bytes | None:
    """`utf8` is a page's words with one space between them."""
    if len(utf8) < MIN_TEXT_BYTES:
        return None
    shingles = _shingles(utf8[:_MAX_TEXT_BYTES])
    minima = _MINIMA.pack(*_least_of_each_bin(list(map(crc32, shingles))))
    return _SIGNATURE.pack(*[crc32(minima[at : at + 4 * _ROWS]) for at in range(0, len(minima), 4 * _ROWS)])


def _shingles(utf8: bytes) -> list[bytes]:
    sample = list(set(_SAMPLE.findall(utf8)))
    if len(sample) >= max(_ENOUGH_SAMPLES, len(utf8) // 120):
        return sample
    shingles = utf8.translate(_TO_CUTS).split(b"e")
    if len(shingles) * _LONGEST_MEAN_SHINGLE >= len(utf8):
        return list(set(shingles))
    words = utf8.split()
    return list(map(bytes.__add__, words, words[1:])) or words


def _least_of_each_bin(hashes: list[int]) -> list[int]:
    """One hash function serves for all rows: the low bits of a value choose its bin."""
    # Sorting is the cost, and the least 180 or so nearly always reach every bin.
    limit = 2**32 * 180 // len(hashes)
    while True:
        least = {value % _BINS: value for value in sorted([h for h in hashes if h < limit], reverse=True)}
        if len(least) == _BINS:
            return [least[number] for number in range(_BINS)]
        if limit >= 2**32:
            # In a short text an empty bin borrows from one that is far away, so from another band.
            return [next(least[n] for n in _LENDERS[number] if n in least) for number in range(_BINS)]
        limit *= 3
