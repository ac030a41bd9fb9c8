"""A page as the blocks that hold its text, which are kept or dropped one by one."""

from dataclasses import dataclass, field
from typing import Any

from crawler.parse.html.text import BLOCKS
from crawler.parse.html.tree import Element, Text, texts_in

# A list's items go with their list, and a table's cells with their table.
_BLOCKS = (BLOCKS | {"body", "noscript"}) - {"br", "li", "td", "th", "tr", "caption"}
_SIGNS_OF_LAYOUT = ("table", "h1", "h2", "h3", "form", "nav")


@dataclass(slots=True, eq=False)
class Block:
    element: Element
    tag: str
    parent: "Block | None"
    is_whole: bool = False  # a code block or a table of data, which is never taken apart
    texts: list[Text] = field(default_factory=list)  # those that stand in no inner block
    text: str = ""
    link_chars: int = 0
    all_chars: int = 0  # with the inner blocks
    all_link_chars: int = 0
    children: int = 0


Places = dict[object, tuple[Block, bool]]  # each element's block, and whether it lies in a link


def read_blocks(root: Element) -> tuple[list[Block], list[Block]]:
    """All blocks that have text within them, outer ones first; and those with text of their own, in order."""
    blocks = [Block(root, "html", None)]
    places: Places = {root: (blocks[0], False)}
    with_text: list[Block] = []
    pieces: dict[Block, list[str]] = {}
    for text in texts_in(root):
        if not (words := text.data.split()):
            continue
        block, in_link = places.get(text.parent) or _place(text.parent, places, blocks)
        if not block.texts:
            with_text.append(block)
            pieces[block] = []
        block.texts.append(text)
        pieces[block].append(piece := " ".join(words))
        if in_link:
            block.link_chars += len(piece) + 1
    for block in reversed(blocks):
        if block.texts:
            block.text = " ".join(pieces[block])
            block.all_chars += len(block.text) + 1
            block.all_link_chars += block.link_chars
        if parent := block.parent:
            parent.all_chars += block.all_chars
            parent.all_link_chars += block.all_link_chars
            parent.children += 1
    return blocks, with_text


def _place(element: Any, places: Places, blocks: list[Block]) -> tuple[Block, bool]:
    unplaced = [element]
    while not (place := places.get(element := element.parent)):
        unplaced.append(element)
    block, in_link = place
    for element in reversed(unplaced):
        tag = element.tag
        if tag == "a":
            in_link = True
        elif (tag in _BLOCKS or "-" in tag) and not block.is_whole:
            is_data = tag == "table" and next(element.iter_elements(_SIGNS_OF_LAYOUT), None) is None
            blocks.append(block := Block(element, tag, block, is_data or tag == "pre"))
        place = places[element] = block, in_link
    return place
