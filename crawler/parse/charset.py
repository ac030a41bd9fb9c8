"""Which encoding a body is in: its BOM, the header, its own declaration, and last a guess."""

import codecs
import re
from functools import lru_cache

from crawler.model.document import Source
from crawler.parse.media import declared_type
from crawler.rules.encodings import decode, encoding_named

# The standard asks for 1,024 bytes, but a browser starts over when it meets a later <meta>.
PRESCAN_BYTES = 64 * 1024
_DETECTION_BYTES = 64 * 1024

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_ATTRIBUTE = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?+"""
_ATTRIBUTES = rb"(?:%s)*+[\s/]*+" % re.sub(rb"\((?!\?)", b"(?:", _ATTRIBUTE)
_UP_TO_NEXT_META = re.compile(
    rb"(?:[^<]++|<!(?=--)(?>.*?-->|.*)|<(?!meta[\s/])(?:/?[a-z][^\s>]*+%s|[!/?][^>]*+)?+)*+<meta(%s)>"
    % (_ATTRIBUTES, _ATTRIBUTES),
    re.I | re.S,
)
_CHARSET_IN_CONTENT = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*)|)""")
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([^"'>]*)["']""")
_CSS_DECLARATION = re.compile(rb'@charset "([^"]*)";')
_NOT_ASCII = re.compile(rb"[\x80-\xff\x1b]")


def html_encoding(source: Source) -> str:
    body = source.body
    if source.media_type == "application/xhtml+xml":
        return _from_outside(source) or _declared(_XML_DECLARATION, body) or _prescan(body) or "utf-8"
    return _from_outside(source) or _prescan(body) or _declared(_XML_DECLARATION, body) or _guess(body)


def text_encoding(source: Source) -> str:
    """For XML, JSON, CSS and plain text, which are UTF-8 unless they say or show otherwise."""
    body = source.body
    declared = _from_outside(source) or _declared(_XML_DECLARATION, body) or _declared(_CSS_DECLARATION, body)
    return declared or ("utf-8" if body.isascii() and b"\0" not in body[:4] else _guess(body))


def as_utf8(body: bytes, encoding: str) -> bytes:
    """Valid UTF-8 without a BOM."""
    for bom, name in _BOMS.items():
        if name == encoding:
            body = body.removeprefix(bom)
    if encoding in ("utf-8", "windows-1252") and body.isascii():
        return body
    if encoding == "utf-8" and is_utf8(body, complete=True):
        return body
    return b"".join(piece.encode("utf-8", "replace") for piece in decode(body, encoding))


def _from_outside(source: Source) -> str | None:
    for bom, name in _BOMS.items():
        if source.body.startswith(bom):
            return name
    label = declared_type(source.headers)[1]
    return encoding_named(label) if label else None


def _declared(declaration: re.Pattern[bytes], body: bytes) -> str | None:
    match = declaration.match(body, 0, 1024)
    return _named_inside(match[1]) if match else None


def _named_inside(label: bytes) -> str | None:
    """A declaration that could be read as ASCII is not in UTF-16, whatever it says."""
    encoding = encoding_named(label.decode("latin-1"))
    if encoding in ("utf-16le", "utf-16be"):
        return "utf-8"
    return "windows-1252" if encoding == "x-user-defined" else encoding


def _prescan(body: bytes) -> str | None:
    position = 0
    while meta := _UP_TO_NEXT_META.match(body, position, PRESCAN_BYTES):
        attributes = meta[1][:2048].lower()
        if b"charset" in attributes and (encoding := _from_meta(attributes)):
            return encoding
        position = meta.end()
    return None


@lru_cache(maxsize=64)
def _from_meta(text: bytes) -> str | None:
    attributes = {name: b"".join(value) for name, *value in reversed(re.findall(_ATTRIBUTE, text))}
    if b"charset" in attributes:
        return _named_inside(attributes[b"charset"])
    found = _CHARSET_IN_CONTENT.search(attributes.get(b"content", b""))
    if found and attributes.get(b"http-equiv") == b"content-type":
        return _named_inside(b"".join(found.groups(b"")))
    return None


def _guess(body: bytes) -> str:
    if re.match(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}", body):
        return "utf-16le" if body[0] else "utf-16be"
    if body.isascii() and b"\x1b$" not in body:
        return "windows-1252"
    if not body.isascii() and is_utf8(body, complete=False):
        return "utf-8"
    from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

    first = _NOT_ASCII.search(body)
    start = max(first.start() - 16, 0) if first else 0
    detector = EncodingDetector()
    detector.feed(body[start : start + _DETECTION_BYTES], last=len(body) <= start + _DETECTION_BYTES)
    name = detector.guess(tld=None, allow_utf8=True)
    return encoding_named(name) or encoding_named(name.replace("cp", "windows-")) or "windows-1252"


def is_utf8(body: bytes, *, complete: bool) -> bool:
    """In pieces, since one emoji makes Python spend four bytes on every character."""
    position, step = 0, 1 << 20
    try:
        while position + step < len(body):
            position += codecs.utf_8_decode(body[position : position + step], "strict", False)[1]
        # A body that was cut may end inside a character; a lone accented letter at the end is not that.
        text, used = codecs.utf_8_decode(body[position:], "strict", complete)
    except UnicodeDecodeError:
        return False
    return position + used == len(body) or position > 0 or not text.isascii()
