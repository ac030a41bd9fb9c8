"""Rewriting an HTML page into the archive.

Without scripts, every `<` that could open a tag is either written here or escaped. So a page cannot smuggle
in a tag, such as a preconnect hint, that a browser sees and this code does not.
"""

import re
from dataclasses import replace
from html import escape

from crawler.parse.headers import refresh_target
from crawler.rules.urls import resolve
from crawler.web.replay.addresses import Linker
from crawler.web.replay.styles import rewrite_css
from crawler.web.replay.tokens import Doctype, Tag, tokens

_NAME = re.compile(r"[^\s\"'<>=/\0]+")
_TO_PAGES = frozenset({"a", "area", "form", "base", "button", "blockquote", "q", "ins", "del"})
_URL_ATTRIBUTES = frozenset(
    {"href", "xlink:href", "src", "poster", "data", "background", "action", "formaction", "cite"}
)
_DROPPED_ATTRIBUTES = frozenset({"integrity", "ping", "nonce", "manifest", "attributionsrc", "crossorigin"})
# Browsers act on these without asking the Content-Security-Policy.
_HINTS = frozenset({"preconnect", "dns-prefetch", "prefetch", "prerender", "manifest"})
_SRCSET_URL = re.compile(r"([\s,]*+)(?:(\S*[^\s,])(,++)(?!\S)|(\S++)((?:[^,(]++|\([^)]*+\)?)*+)|$)", re.A)
_JSON_VALUE = re.compile(r'(:\s*+")([^"\\]++)(?=")')
_NOT_CSS = re.compile(r"<!\[CDATA\[|\]\]>|<!--|-->")
_TAG_START = re.compile(r"<(?=[a-zA-Z/!?])")
_VOID = frozenset("area base br col embed hr img input link meta param source track wbr".split())  # noqa: SIM905
_DEEPEST_SRCDOC = 3


class Rewriter:
    """`prelude` is a script to run before the page's own. Without one, scripts are taken out."""

    def __init__(self, linker: Linker, prelude: str | None, was_rendered: bool = False) -> None:
        self._linker, self._prelude, self._was_rendered = linker, prelude, was_rendered
        self._depth = 0
        self.has_scripts = False

    def rewrite(self, page: str, is_xml: bool = False) -> str:
        self._find_base(page)
        parts, prelude, is_hidden = [], self._prelude or "", False
        for token in tokens(page, is_xml):
            if isinstance(token, Doctype):
                parts.append(str(token))
            elif isinstance(token, str):
                parts.append("" if is_hidden else token.replace("<", "&lt;"))
            elif token.name == "noscript" and self._was_rendered:
                is_hidden = not token.is_end
            elif not is_hidden and _NAME.fullmatch(token.name):
                if token.name not in ("html", "head"):
                    parts.append(prelude)
                    prelude = ""
                parts.append(self._tag(token))
        return "".join(parts)

    def _find_base(self, page: str) -> None:
        for token in tokens(page) if re.search("<base", page, re.I) else ():
            if isinstance(token, Tag) and token.name == "base" and "href" in token.attributes:
                linker = self._linker
                base = resolve(linker.base, token.attributes["href"], linker.encoding)
                self._linker = replace(linker, base=base or linker.base)
                return

    def _tag(self, tag: Tag) -> str:
        if tag.name == "script" and self._prelude is None:
            self.has_scripts |= not tag.is_end and "json" not in tag.attributes.get("type", "")
            return ""
        if tag.is_end:
            return f"</{tag.name}>"
        attributes = self._attributes(tag)
        written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
        if tag.closes_itself and tag.name not in _VOID:
            return f"<{tag.name}{written}></{tag.name}>"
        return f"<{tag.name}{written}>{self._content(tag)}"

    def _content(self, tag: Tag) -> str:
        if tag.name == "style":
            return _TAG_START.sub(
                r"\\3c ", rewrite_css(_NOT_CSS.sub(" ", tag.content), self._linker.readable)
            )
        if tag.name != "script":
            return tag.content.replace("<", "&lt;")
        kind = tag.attributes.get("type", "").strip().lower()
        if kind == "importmap":
            return _JSON_VALUE.sub(lambda found: found[1] + self._linker.asset(found[2]), tag.content)
        return "" if kind == "speculationrules" else tag.content

    def _attributes(self, tag: Tag) -> dict[str, str]:
        name, given = tag.name, tag.attributes
        if name == "link" and _HINTS.intersection(given.get("rel", "").lower().split()):
            return {}
        if "href" in given.get("attributename", "").lower():  # an SVG animation can set a link's target
            return {}
        if name == "meta" and "http-equiv" in given:
            return self._refresh(given)
        if name == "base" and "href" in given:
            given = given | {"href": self._linker.base}
        if name == "img" and given.get("data-src") and self._prelude is None:  # a lazy loader's job
            given = given | {"src": given["data-src"]}
        return {
            key: self._value(name, key, value)
            for key, value in given.items()
            if _NAME.fullmatch(key) and key not in _DROPPED_ATTRIBUTES and not self._opens_window(key, value)
        }

    def _opens_window(self, key: str, value: str) -> bool:
        """The sandbox would make such a link do nothing."""
        is_top = value.lower() == "_top" and self._prelude is not None
        return key in ("target", "formtarget") and (is_top or value.lower() in ("_blank", "_new"))

    def _value(self, tag: str, key: str, value: str) -> str:
        linker = self._linker
        if key in _URL_ATTRIBUTES and (key != "data" or tag == "object"):
            if tag == "link":
                return linker.readable(value)
            return linker.page(value) if tag in _TO_PAGES else linker.asset(value)
        if key in ("srcset", "imagesrcset"):
            return _SRCSET_URL.sub(self._candidate, value)
        if key == "style":
            return rewrite_css(value, linker.readable)
        if key == "srcdoc":
            inner = Rewriter(linker, self._prelude)
            inner._depth = self._depth + 1
            return inner.rewrite(value) if self._depth < _DEEPEST_SRCDOC else ""
        return value

    def _candidate(self, found: re.Match[str]) -> str:
        return found[1] + self._linker.asset(found[2] or found[4] or "") + (found[3] or found[5] or "")

    def _refresh(self, given: dict[str, str]) -> dict[str, str]:
        """Other pragmas could change the encoding, or set a policy that shuts the archive out."""
        content = given.get("content", "")
        if given["http-equiv"].strip().lower() != "refresh" or not (target := refresh_target(content)):
            return {}
        seconds = re.findall(r"\d*", content.lstrip())[0] or "0"
        return {"http-equiv": "refresh", "content": f"{seconds}; url={self._linker.page(target)}"}
