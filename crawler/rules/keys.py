"""Keys that any worker can work out without asking the database."""

from functools import lru_cache
from hashlib import sha256


@lru_cache(maxsize=1024)  # a site's navigation is on every page
def url_hash(url: str) -> bytes:
    """The value of `url.url_hash`."""
    return sha256(url.encode()).digest()[:16]


@lru_cache(maxsize=8192)
def host_id(host: str) -> int:
    """The value of `frontier.id`."""
    return int.from_bytes(sha256(host.encode()).digest()[:8]) >> 1


def urgency(priority: int, depth: int) -> int:
    """Priority decides; among equals, inserted URLs go before discovered ones."""
    return 2 * priority + (depth == 0)
