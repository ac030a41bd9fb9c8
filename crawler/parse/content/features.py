"""What the model knows of a block: general features of its markup, its text and its surroundings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from crawler.parse.content.blocks import Block

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})

_NAME_PARTS = re.compile(r"[A-Z]?[a-z]{2,}").findall
_WORDS = re.compile(r"[^\W\d]{2,}|[©$€£?]").findall
_FIRST_CHARS = 80  # of a text, whose words are features
_LONGEST_NAMES = 120
# Too few pages have any one of these names for it to be learned alone.
_NAMES = {
    "navigation": "nav navbar navigation menu megamenu submenu breadcrumb breadcrumbs pagination "
    "pager toolbar",
    "footer": "footer copyright colophon legal disclaimer",
    "side": "sidebar aside rail toc",
    "overlay": "cookie cookies consent gdpr modal popup dialog overlay drawer tooltip dropdown flyout",
    "related": "related recommended recommendations similar trending popular upsell recent next "
    "previous prev",
    "appeal": "newsletter subscribe signup login cta promo advert advertisement ads sponsor share "
    "sharing social",
    "comments": "comments respond reviews review testimonial testimonials",
    "filter": "filter filters facet facets sort search cart",
    "byline": "author byline bio tags signature meta",
    "content": "article entry post prose richtext rte markdown description story message cooked faq answer",
}
_KIND_OF_NAME = {name: f"kind {kind}" for kind, names in _NAMES.items() for name in names.split()}
_TEMPLATE = {f"kind {kind}" for kind in _NAMES.keys() - {"content"}} | {"<form>", "<button>", "<noscript>"}
_RUNNING_TEXT = HEADINGS | {"p", "dt"}


def shared_features(block: Block, page_chars: int) -> list[str]:
    """Those that also count for every block within this one."""
    attribute, parent, chars = block.element.attr, block.parent, block.all_chars
    features = [*_name_features(block.tag, attribute("class"), attribute("id"))]
    if role := attribute("role") or attribute("itemprop"):
        features.append(f"role {role}")
    if attribute("hidden") is not None or "none" in (attribute("style") or ""):
        features.append("is hidden")
    if 2 * chars > page_chars:  # on a wrapper of most of the page, "sidebar" only says that there is one
        features = [f"most {each}" for each in features]
    if block.children > 1 and parent and chars < parent.all_chars:
        share, links = (64 * chars // page_chars).bit_length(), 4 * block.all_link_chars // (chars + 1)
        features.append(f"group share {share} links {links}")
    return features


@lru_cache(maxsize=4096)
def _name_features(tag: str, classes: str | None, id: str | None) -> set[str]:
    names = (classes[:_LONGEST_NAMES].split() if classes else []) + ([id[:_LONGEST_NAMES]] if id else [])
    return {f"<{tag}>"}.union(*map(_parts_of, names))


@lru_cache(maxsize=16384)
def _parts_of(name: str) -> list[str]:
    parts = [part.lower() for part in _NAME_PARTS(name)]
    return [f".{part}" for part in parts] + [_KIND_OF_NAME[part] for part in parts if part in _KIND_OF_NAME]


def looks_like_template(block: Block) -> bool:
    if block.is_whole:
        return False
    attribute = block.element.attr
    is_links = 3 * block.all_link_chars > 2 * block.all_chars and block.tag not in _RUNNING_TEXT
    is_links = is_links and next(block.element.iter_elements("thead"), None) is None  # a menu has no columns
    names = _name_features(block.tag, attribute("class"), None)  # an id often repeats a heading's words
    return is_links or attribute("hidden") is not None or not _TEMPLATE.isdisjoint(names)


def own_features(with_text: Sequence[Block], page: Block, about: str) -> Iterator[list[str]]:
    """`about` is the title and the description."""
    topic = {word for word in _WORDS(about.lower()) if len(word) > 3}
    page_links = 5 * page.all_link_chars // (page.all_chars + 1)
    page_size = f"page size {page.all_chars.bit_length()}"
    first_h1 = next((number for number, block in enumerate(with_text) if block.tag == "h1"), None)
    seen: set[str] = set()
    heading: list[str] = []
    position = since_h1 = 0
    for number, block in enumerate(with_text):
        text, tag = block.text, block.tag
        length, links = min(len(text).bit_length(), 10), 3 * block.link_chars // (len(text) + 2)
        is_before = first_h1 is not None and number < first_h1
        place = "none" if first_h1 is None else "before" if is_before else (since_h1 >> 8).bit_length()
        features = [
            f"own <{tag}> links {links}",
            f"length {length} links {links} stop {text[-1:] in '.!?。'}",
            f"page links {page_links} links {links}",
            page_size,
            f"position {10 * position // page.all_chars}",
            f"h1 {place}",
            *heading,
        ]
        words = set(_WORDS(text[:_FIRST_CHARS].lower()))
        features += words
        features.append(f"topic {min(len(words & topic).bit_length(), 4)} length {length // 3}")
        if text in seen:
            features.append(f"repeated {length // 2}")
        if tag in HEADINGS:
            heading = [f"under {word}" for word in words if len(words) < 6]
            features += heading
        yield features
        seen.add(text)
        position += len(text) + 1
        since_h1 += 0 if is_before else len(text)


def context_features(
    blocks: Sequence[Block], with_text: Sequence[Block], chances: Mapping[Block, float]
) -> Iterator[tuple[float, ...]]:
    """For the second look, which goes by what the first made of a block's neighbours."""
    content: defaultdict[Block, float] = defaultdict(float)
    for block in reversed(blocks):
        if block.texts:
            content[block] += chances[block] * (len(block.text) + 1)
        if block.parent:
            content[block.parent] += content[block]
    page = blocks[0]
    total = content[page] + 1
    # The one block that, taken whole, would match the content best.
    best = max(blocks, key=lambda block: content[block] / (block.all_chars + total))
    around = {page: (float(best is page), total / page.all_chars, total / page.all_chars)}
    for block in blocks[1:]:
        assert block.parent
        in_best, group, region = around[block.parent]
        mean = content[block] / block.all_chars
        around[block] = (
            1.0 if block is best else in_best,
            mean if block.children > 1 else group,
            mean if 8 * block.all_chars > page.all_chars and block.children > 1 else region,
        )
    row = [0.0, *(chances[block] for block in with_text), 0.0]
    for number, block in enumerate(with_text):
        before, own, after = row[number : number + 3]
        in_best, group, region = around[block]
        is_heading, is_short = block.tag in HEADINGS, len(block.text) < 40
        yield (
            1.0, own, before, after, in_best, group, region, total / page.all_chars,
            min(len(block.text) / total, 0.3),
            in_best * own, is_heading, is_heading * after, is_short, is_short * group, is_short * in_best,
        )  # fmt: skip
