"""Rewriting the references in CSS."""

import re
from collections.abc import Callable

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_TOKEN = re.compile(
    rf"(?=[/\"'@ui()])(?:/\*(?>.*?\*/|.*)|@namespace[^;]*+|(?P<lead>@import\s*+)?"
    rf"(?:url\(\s*+(?P<url>{_STRING}|(?:[^)\s\\]++|\\[0-9a-f]{{1,6}}\s?|\\.)*+)\s*+\)?|(?P<string>{_STRING}))"
    r"|image-set\(|[()])",
    re.I | re.S,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.S)
_NEEDS_ESCAPE = re.compile(r'["\\<\x00-\x1f]')


def rewrite_css(css: str, rewrite: Callable[[str], str]) -> str:
    depth = 0  # of brackets, counted from an image-set(), in which a plain string is a URL

    def replace(token: re.Match[str]) -> str:
        nonlocal depth
        if token[0].lower() == "image-set(":
            depth = 1
        elif depth and token[0] in "()":
            depth += 1 if token[0] == "(" else -1
        written = token["url"] or (token["string"] if token["lead"] or depth == 1 else None)
        if not written:
            return token[0]
        if written[0] in "\"'":
            written = written[1:].removesuffix(written[0])
        url = rewrite(reference := _ESCAPE.sub(_unescape, written))
        if url == reference:
            return token[0]
        escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\{ord(found[0]):x} ", url)
        return f'{"@import " if token["lead"] else ""}url("{escaped}")'

    return _TOKEN.sub(replace, css)


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
