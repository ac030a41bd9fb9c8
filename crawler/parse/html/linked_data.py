"""Looking things up in JSON-LD, in which any value may be a text, an object, a reference or a list."""

from collections.abc import Iterator, Sequence
from html import unescape
from typing import Any

from crawler.parse.html.text import collapse

Thing = dict[str, Any]

# These describe the site, or a part of the page.
_ASIDE = (
    "Organization",
    "Corporation",
    "Business",
    "Person",
    "WebSite",
    "BreadcrumbList",
    "ImageObject",
    "Element",
    "Action",
)
_MOST_THINGS = 200


class LinkedData:
    def __init__(self, blocks: Sequence[Any]) -> None:
        things = [each for block in _objects(blocks) for each in [block, *_objects(block.get("@graph"))]]
        self._things = things[:_MOST_THINGS]
        self._by_id = {id: thing for thing in self._things if isinstance(id := thing.get("@id"), str)}
        # An article says more than the WebPage that holds it.
        subjects = [thing for thing in self._things if not _type_of(thing).endswith(_ASIDE)]
        self._subjects = sorted(subjects, key=lambda thing: _type_of(thing).endswith("Page"))

    def values(self, *keys: str) -> list[Any]:
        """Of the first key that one of the page's subjects has, with references followed."""
        found: Any = next((thing[key] for key in keys for thing in self._subjects if thing.get(key)), [])
        return [self._followed(each) for each in (found if isinstance(found, list) else [found])[:20]]

    def texts(self, *keys: str) -> list[str]:
        """The same, with an object's name standing for it."""
        return [text for each in self.values(*keys) if (text := _name(each))]

    def site_name(self) -> str | None:
        sites = (_name(thing) for thing in self._things if _type_of(thing) == "WebSite")
        return next(filter(None, [*sites, *self.texts("publisher")]), None)

    def _followed(self, value: Any) -> Any:
        is_reference = isinstance(value, dict) and isinstance(value.get("@id"), str)
        return self._by_id.get(value["@id"], {}) | value if is_reference else value


def _objects(value: Any) -> Iterator[Thing]:
    return (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict))


def _type_of(thing: Thing) -> str:
    kind = thing.get("@type")
    return str(kind[-1] if isinstance(kind, list) and kind else kind)


def _name(value: Any) -> str | None:
    text = value.get("name") or value.get("@value") if isinstance(value, dict) else value
    # Templates escape it as HTML. The cut keeps a reference's digits within what `int` takes.
    return collapse(unescape(text[:4000])) if isinstance(text, str) else None
