"""RSS, RDF and Atom feeds."""

import re
from dataclasses import dataclass, field
from html import unescape

from crawler.model.document import Document, LinkKind
from crawler.parse.formats.xml import Node, NodeStream
from crawler.parse.html.text import collapse
from crawler.parse.links import MAX_ANCHOR_CHARS, Links
from crawler.rules.urls import resolve

FEED_ROOTS = frozenset({"rss", "feed", "rdf"})

_ENTRIES = ("item", "entry")
_OWN_NAMESPACE = re.compile(r"$|.*(?:/Atom|/atom/ns|purl\.org/rss/1\.0/$|netscape\.com|userland\.com)")
_MEDIA_RSS = "http://search.yahoo.com/mrss"
_PAGING = frozenset({"next", "previous", "prev", "prev-archive", "next-archive", "first", "last"})
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_MAX_LINKS_OF_AN_ENTRY = 100


@dataclass(slots=True)
class _Entry:
    title: str | None = None
    guid: Node | None = None
    links: list[tuple[str, Node, LinkKind]] = field(default_factory=list)


def parse_feed(utf8: bytes, links: Links) -> Document:
    nodes = NodeStream(utf8)
    about: dict[str, str | None] = {}
    entry = _Entry()
    for node in nodes:
        *parents, name = node.path
        if name in _ENTRIES:
            _add_entry(entry, links)
            entry = _Entry()
        elif any(parent in _ENTRIES for parent in parents):
            _read_part_of_entry(node, entry)
        elif not parents:
            about["language"] = about.get("language") or node.attributes.get(_XML_LANG)
        elif parents[-1] in ("channel", "feed") and _OWN_NAMESPACE.match(node.namespace):
            rel = node.attributes.get("rel", "alternate")
            if name in ("title", "description", "subtitle", "language"):
                about[name] = about.get(name) or _plain_text(node)
            elif name == "link" and (rel == "alternate" or rel in _PAGING):
                links.add(_located(_target(node), node, links), LinkKind.LINK, None, rel)
        if links.cut:
            break
    return Document(
        title=about.get("title"),
        description=about.get("description") or about.get("subtitle"),
        language=about.get("language"),
        cut=nodes.cut,
    )


def _read_part_of_entry(node: Node, entry: _Entry) -> None:
    name, attributes = node.path[-1], node.attributes
    if len(entry.links) >= _MAX_LINKS_OF_AN_ENTRY:
        return
    if name == "enclosure" or (name == "content" and node.namespace.startswith(_MEDIA_RSS)):
        entry.links.append((attributes.get("url", ""), node, LinkKind.MEDIA))
    elif node.path[-2] not in _ENTRIES or not _OWN_NAMESPACE.match(node.namespace):
        return
    elif name == "title":
        entry.title = collapse(_plain_text(node), MAX_ANCHOR_CHARS)
    elif name == "guid":
        entry.guid = node
    elif name == "link" and attributes.get("rel", "alternate") in ("alternate", "enclosure"):
        kind = LinkKind.MEDIA if attributes.get("rel") == "enclosure" else LinkKind.FEED
        entry.links.append((_target(node), node, kind))


def _add_entry(entry: _Entry, links: Links) -> None:
    has_page = any(target and kind is LinkKind.FEED for target, _, kind in entry.links)
    if not has_page and entry.guid and entry.guid.text.strip().startswith(("http://", "https://")):
        entry.links.append((entry.guid.text, entry.guid, LinkKind.FEED))
    for target, node, kind in entry.links:
        links.add(_located(target, node, links), kind, entry.title)


def _target(link: Node) -> str:
    return link.attributes.get("href", link.text).strip()


def _located(target: str, node: Node, links: Links) -> str | None:
    if not (target and node.bases):
        return target
    base = links.base
    for inner in node.bases:
        base = resolve(base, inner) or base
    return resolve(base, target)


def _plain_text(node: Node) -> str | None:
    text = node.text
    if node.attributes.get("type") == "html":
        text = unescape(re.sub(r"&#\d{8,}|<[^<>]*>", "", text))
    return collapse(text)
