"""A URL on its way to a row."""

from dataclasses import dataclass

from crawler.model.work import Membership
from crawler.rules.traps import Suspicion


@dataclass(slots=True)
class Candidate:
    """A URL that a crawl wants, and that may be new."""

    url: str
    hash: bytes
    membership: Membership
    source_id: int
    cache_key: bytes = b""  # under which the worker remembers it, once committed
    priority: int = 0
    hops: int = 0
    download: bool = False
    is_form: bool = False
    may_be_trap: bool = True
    suspicion: Suspicion | None = None
    trap: str | None = None  # the verdict, as a sentence
