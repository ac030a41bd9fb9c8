"""A user's rule for taking values out of pages, and what it gave."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Extractor:
    id: int
    name: str
    url_pattern: str  # a LIKE pattern
    kind: str  # css, xpath, jsonpath or regex
    expression: str
    action: str = "store"  # store, follow or download
    crawl: str | None = field(default=None, repr=False)  # the repr is hashed into `document.recipe`


@dataclass(frozen=True, slots=True)
class Extraction:
    extractor: Extractor
    values: tuple[str, ...] = ()  # canonical URLs when the action is follow or download
    error: str | None = None  # the expression is bad or ran away
