"""The images, fonts and style sheets that CSS refers to."""

import re

from crawler.model.document import LinkKind
from crawler.parse.links import Links

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_TOKEN = re.compile(
    rf"(?=[/\"'@u}}i])(?:/\*(?>.*?\*/|.*)|(?P<font_face>@font-face)|(?P<end>\}})"
    rf"|@namespace[^;]*+|(?P<lead>@import\s*+|image-set\(\s*+)?"
    rf"(?:url\(\s*+(?P<url>{_STRING}|(?:[^)\s\\]++|\\[0-9a-f]{{1,6}}\s?|\\.)*+)|(?P<string>{_STRING})))",
    re.I | re.S,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.S)
_FONT_FILE = re.compile(r"\.(?:woff2?|[ot]tf|eot)(?:[?#]|$)", re.I)
_LONGEST_REFERENCE = 32_000


def add_css_links(css: str, links: Links) -> None:
    in_font_face = False
    for token in _TOKEN.finditer(css):
        if token.lastgroup in ("font_face", "end"):
            in_font_face = token.lastgroup == "font_face"
            continue
        written = token["url"] or (token["lead"] and token["string"])
        if not written or len(written) > _LONGEST_REFERENCE:
            continue
        if written[0] in "\"'":
            written = written[1:].removesuffix(written[0])
        reference = _ESCAPE.sub(_unescape, written)
        if (token["lead"] or "").startswith("@"):
            links.add(reference, LinkKind.STYLE)
        else:
            is_font = in_font_face or _FONT_FILE.search(reference)
            links.add(reference, LinkKind.FONT if is_font else LinkKind.IMAGE)
        if links.cut:
            return


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
