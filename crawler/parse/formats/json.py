"""Absolute URLs in the strings of a JSON text.

The text is scanned, not loaded: nesting and millions of values cost no memory, and JSON Lines or a body
that was cut short still give their links.
"""

import re
from collections.abc import Iterator

import orjson

from crawler.model.document import LinkKind
from crawler.parse.links import Links

_UP_TO_STRING_WITH_URL = re.compile(  # for `|(?!)`, see CONTRIBUTING.md
    rb'(?:[^"]++|"(?:[^"\\:]++|\\[^u]|\\u(?!003[aA])|:(?![/\\])|(?!))*+"|(?!))*+("(?:[^"\\]++|\\.)*+")', re.S
)
_URL = re.compile(r"""https?://[^\s<>"`\\^]++""", re.I)
_URL_OF_A_FILE = re.compile(r"https?://[^\s/]++/(?:(?!://)[^\t\r\n<>\"])*\.\w{2,5}", re.I)
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(0x20)), b" " * 0x20)


def add_json_links(utf8: bytes, links: Links) -> None:
    position = 0
    while not links.cut and (string := _UP_TO_STRING_WITH_URL.match(utf8, position)):
        position = string.end()
        for url in _urls(_decode(string[1])):
            # `/users/{id}` is a template, not an address.
            links.add(None if "{" in url.partition("?")[0] else url, LinkKind.JSON)
            if links.cut:
                return


def _decode(string: bytes) -> str:
    try:
        return str(orjson.loads(string.translate(_CONTROLS_TO_SPACES)))
    except orjson.JSONDecodeError:  # half a surrogate pair, or an escape that JSON does not have
        return string[1:-1].replace(b"\\/", b"/").decode("utf-8", "replace")


def _urls(text: str) -> Iterator[str]:
    text = text.strip()
    if _URL.fullmatch(text) or (len(text) < 2000 and _URL_OF_A_FILE.fullmatch(text)):
        yield text
        return
    is_markup = "</" in text or "/>" in text
    for match in _URL.finditer(text):
        url = match[0]
        if text[match.start() - 1 : match.start()] == "'":
            url = url.partition("'")[0]
        url = url.rstrip(".,;:!?'")
        if url.count(")") > url.count("("):
            url = url[: url.rindex(")")]
        url = url if "[" in url else url.partition("]")[0]
        yield url.replace("&amp;", "&") if is_markup else url
