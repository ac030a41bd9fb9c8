"""What a link to the page shows: by OpenGraph, else Twitter's tags, else JSON-LD, else the page's own."""

from collections.abc import Iterator, Sequence
from typing import Any

from crawler.model.document import Preview
from crawler.parse.html.linked_data import LinkedData
from crawler.parse.html.text import attribute
from crawler.parse.html.tree import Element
from crawler.rules.urls import resolve

Image = tuple[Any, Any, Any]  # reference, width and height, as the page gives them

_URL_KEYS = (
    "og:url",
    "og:image",
    "og:image:url",
    "og:image:secure_url",
    "twitter:image",
    "twitter:image:src",
)
_SIZE_KEYS = ("og:image:width", "og:image:height")


def read_preview(meta: dict[str, Any], metas: list[Element], links: list[Element], base: str) -> Preview:
    """Without the title and the description where they would be the page's own."""
    data = LinkedData(meta.get("json_ld", ()))
    images = (
        (url, _size(width), _size(height))
        for reference, width, height in _images(meta, metas, data, links)
        if (url := _absolute(base, reference))
    )
    icons = [*_hrefs(links, "icon"), *_hrefs(links, "apple-touch-icon")]
    return Preview(
        meta.get("og:title") or meta.get("twitter:title") or _first(data.texts("headline", "name")),
        meta.get("og:description") or meta.get("twitter:description") or _first(data.texts("description")),
        meta.get("og:site_name") or data.site_name() or meta.get("application-name"),
        next(filter(None, (_absolute(base, icon) for icon in icons)), None),
        *next(images, ()),
    )


def with_absolute_urls(meta: dict[str, Any], metas: list[Element], base: str) -> dict[str, Any]:
    """`meta` has the first value of each key, so a size in it may be that of a later image."""
    mended = meta | {key: _absolute(base, meta[key]) for key in _URL_KEYS if key in meta}
    if any(key in meta for key in _SIZE_KEYS):
        mended |= dict(zip(_SIZE_KEYS, next(_open_graph_images(metas), (None,) * 3)[1:], strict=True))
    return {key: value for key, value in mended.items() if value}


def _images(
    meta: dict[str, Any], metas: list[Element], data: LinkedData, links: list[Element]
) -> Iterator[Image]:
    yield from _open_graph_images(metas)
    for key in ("og:image:secure_url", "twitter:image", "twitter:image:src"):
        yield meta.get(key), None, None
    for image in data.values("image", "primaryImageOfPage", "thumbnailUrl"):
        if isinstance(image, dict):
            yield image.get("url") or image.get("contentUrl"), image.get("width"), image.get("height")
        else:
            yield image, None, None
    yield from ((href, None, None) for href in _hrefs(links, "image_src"))


def _open_graph_images(metas: list[Element]) -> Iterator[Image]:
    """A size belongs to the image before it. Sizes that stand before any belong to the first."""
    reference, sizes = None, dict[str, str]()
    for element in metas[:1000]:
        key = (element.attr("property") or attribute(element, "name")).strip().lower()
        if not key.startswith("og:image") or not (value := attribute(element, "content").strip()):
            continue
        if key in _SIZE_KEYS:
            sizes.setdefault(key, value)
        elif key in ("og:image", "og:image:url") and value != reference:
            if reference:
                yield reference, sizes.pop(_SIZE_KEYS[0], None), sizes.pop(_SIZE_KEYS[1], None)
            reference = value
    if reference:
        yield reference, sizes.get(_SIZE_KEYS[0]), sizes.get(_SIZE_KEYS[1])


def _hrefs(links: list[Element], rel: str) -> list[str]:
    return [attribute(link, "href") for link in links[:1000] if rel in attribute(link, "rel").lower().split()]


def _absolute(base: str, reference: object) -> str | None:
    return resolve(base, reference) if isinstance(reference, str) and reference.strip() else None


def _size(value: object) -> int | None:
    digits = str(value).removesuffix("px") if isinstance(value, str | int) else ""
    return int(digits) or None if digits.isdecimal() and len(digits) < 7 else None


def _first(texts: Sequence[str]) -> str | None:
    return texts[0] if texts else None
