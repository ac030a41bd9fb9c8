"""URLs that get longer with every link followed."""

import re
from collections import Counter

from crawler.rules.traps.shape import Suspicion

MAX_SEGMENTS = 16
MAX_TARGET_CHARS = 2000

_LOOP = Suspicion("repeating_path", "/**/{loop}/**", 0, "A part of the path repeats six times or more")
_REPEAT = Suspicion("repeating_path", "/**/{repeat}/**", 100, "Parts of the path repeat")
_DEEP = Suspicion("growing_path", "/**/{deep}", 100, f"The path has more than {MAX_SEGMENTS} segments")
_LONG = Suspicion("growing_url", "/**{long}", 200, f"The URL is over {MAX_TARGET_CHARS:,} characters long")
_STUTTER = Suspicion("growing_url", "/**{stutter}", 50, "A piece of the URL repeats over and over")
_NESTED = Suspicion("growing_url", "/**?{nested}", 50, "The query holds earlier versions of itself")

_REPEATED_PIECE = re.compile(r"(.{1,12}?)\1{7,}")
_NESTING = re.compile(r"%252525|(?:amp(?:;|%3B)){3}", re.I)


def growth(target: str) -> Suspicion | None:
    path, _, query = target.partition("?")
    if path.count("/") > 2 and (found := _in_path(path.split("/")[1:])):
        return found
    if len(target) > MAX_TARGET_CHARS:
        return _LONG
    if len(query) > 10:
        pairs = query.split("&")
        if len(pairs) - len(set(pairs)) > 2 or query.count("?") > 2 or _NESTING.search(query):
            return _NESTED
    if len(target) > 100 and any(len(run[0]) > 80 for run in _REPEATED_PIECE.finditer(target)):
        return _STUTTER
    return None


def _in_path(segments: list[str]) -> Suspicion | None:
    if len(set(segments)) < len(segments):
        counts = Counter(segments)
        # Numbers and short names repeat by chance in dates, map tiles and sharded directories.
        words = [count for name, count in counts.items() if len(name) > 2 and not name.isdigit()]
        short = [count for name, count in counts.items() if len(name) <= 2 and not name.isdigit()]
        if max(words + short, default=0) >= 6:
            return _LOOP
        if sum(words) - len(words) >= 2 or sum(short) - len(short) >= 3 or max(counts.values()) >= 7:
            return _REPEAT
    return _DEEP if len(segments) > MAX_SEGMENTS else None
