"""The images, fonts and style sheets that CSS refers to."""

import re

from crawler.model.document import LinkKind
from crawler.parse.links import Links

STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
URL_ARGUMENT = rf"{STRING}|(?:[^)\s\\]++|\\[0-9a-f]{{1,6}}\s?|\\.)*+"
_TOKEN = re.compile(
    rf"(?=[/\"'@ui])(?:/\*(?>.*?\*/|.*)|(?P<font_face>@font-face)"
    rf"|@namespace[^;]*+|(?P<lead>@import\s*+|image-set\(\s*+)?"
    rf"(?:url\(\s*+(?P<url>{URL_ARGUMENT})|(?P<string>{STRING})))",
    re.I | re.S,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.S)
_FONT_FILE = re.compile(r"\.(?:woff2?|[ot]tf|eot)(?:[?#]|$)", re.I)
_LONGEST_REFERENCE = 32_000


def add_css_links(css: str, links: Links) -> None:
    font_face_end = 0
    for token in _TOKEN.finditer(css):
        if token["font_face"] and token.end() > font_face_end:
            font_face_end = css.find("}", token.end()) % (len(css) + 1)  # the end, if it is never closed
        written = token["url"] or (token["lead"] and token["string"])
        if not written or len(written) > _LONGEST_REFERENCE:
            continue
        if written[0] in "\"'":
            written = written[1:].removesuffix(written[0])
        reference = unescape(written)
        if (token["lead"] or "").startswith("@"):
            links.add(reference, LinkKind.STYLE)
        else:
            is_font = token.end() <= font_face_end or _FONT_FILE.search(reference)
            links.add(reference, LinkKind.FONT if is_font else LinkKind.IMAGE)
        if links.cut:
            return


def unescape(written: str) -> str:
    return _ESCAPE.sub(_character, written)


def _character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
