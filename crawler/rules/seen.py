"""What a worker remembers of URLs, to save look-ups. The unique key decides; neither part drops a URL."""

from collections.abc import Mapping

from rbloom import Bloom

_GENERATION = 40_000
_FALSE_POSITIVES = 0.02


class SeenCache:
    """Exact and bounded: the depth at which the database is known to hold a key."""

    def __init__(self, generation: int = _GENERATION) -> None:
        self._generation = generation
        self._young: dict[bytes, int] = {}
        self._old: dict[bytes, int] = {}

    def has(self, key: bytes, depth: int) -> bool:
        known = self._young.get(key)
        if known is None:
            known = self._old.pop(key, None)
            if known is None:
                return False
            self._young[key] = known
        return known <= depth

    def add_committed(self, depths: Mapping[bytes, int]) -> None:
        for key, depth in depths.items():
            if len(self._young) >= self._generation:
                self._old, self._young = self._young, {}
            self._young[key] = depth

    def clear(self) -> None:
        self._young, self._old = {}, {}


def new_bloom_filter(capacity: int) -> Bloom:
    """A miss means "new to this worker". A hit is only a reason to ask the database."""
    return Bloom(capacity, _FALSE_POSITIVES)
