"""What changed in a text, word by word, with a little of what surrounds it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_SENTENCE_END = re.compile(r"(?<=[.!?:;。])\s+|\s*\n\s*")
_CONTEXT_WORDS = 12
_MOST_WORDS = 2000  # shown of one insertion or deletion
_MOST_PIECES = 2000
_BUDGET = 4_000_000  # difflib takes time for each pair of items

Kind = Literal["same", "del", "ins"]


class Piece(NamedTuple):
    kind: Kind
    text: str


def diff(old: str, new: str) -> list[Piece]:
    """Empty if the words are the same."""
    runs: list[tuple[Kind, list[str]]] = []
    for kind, words in _runs(old, new):
        if runs and runs[-1][0] == kind:
            runs[-1][1].extend(words)
        elif words:
            runs.append((kind, list(words)))
    if all(kind == "same" for kind, _ in runs):
        return []
    pieces = []
    for position, (kind, words) in enumerate(runs[:_MOST_PIECES]):
        if kind != "same":
            words = [*words[:_MOST_WORDS], "…"] if len(words) > _MOST_WORDS else words
        elif len(words) > 3 * _CONTEXT_WORDS:
            start = words[:_CONTEXT_WORDS] if position else []
            words = [*start, "…", *(words[-_CONTEXT_WORDS:] if position < len(runs) - 1 else ())]
        pieces.append(Piece(kind, " ".join(words)))
    return pieces + [Piece("same", "…")] * (len(runs) > _MOST_PIECES)


def _runs(old: str, new: str) -> Iterator[tuple[Kind, Sequence[str]]]:
    """Sentences first, and words only inside the sentences that differ."""
    room = _BUDGET
    for is_same, before, after in _blocks(_SENTENCE_END.split(old), _SENTENCE_END.split(new), _BUDGET):
        old_words, new_words = " ".join(before).split(), " ".join(after).split()
        if is_same:
            yield "same", old_words
            continue
        for are_same, removed, added in _blocks(old_words, new_words, room):
            yield "same" if are_same else "del", removed
            yield "ins", () if are_same else added
        room -= min(len(old_words) * len(new_words), room // 2)


def _blocks(old: list[str], new: list[str], budget: int) -> Iterator[tuple[bool, list[str], list[str]]]:
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    before, after, rest = old[start : len(old) - end], new[start : len(new) - end], old[len(old) - end :]
    yield True, old[:start], old[:start]
    if len(before) * len(after) > budget:
        yield False, before, after
    else:
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
            yield tag == "equal", before[a:b], after[c:d]
    yield True, rest, rest


def _shared(old: list[str], new: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
