"""One capture as an answer: rewritten, or as it was."""

import re
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files

import orjson
from flask import render_template, request
from werkzeug import Response

from crawler.model import http
from crawler.model.capture import Capture
from crawler.model.document import Source
from crawler.parse.charset import as_utf8, text_encoding
from crawler.parse.html.tree import html_encoding
from crawler.parse.media import declared_type, is_html, is_json, is_xml
from crawler.rules.retry import redirect_target
from crawler.rules.urls import origin_of
from crawler.web.replay import sandbox
from crawler.web.replay.addresses import Linker, stamp
from crawler.web.replay.capture_reader import CaptureReader, source_of
from crawler.web.replay.markup import Rewriter
from crawler.web.replay.memento import memento_headers
from crawler.web.replay.redirects import Redirect
from crawler.web.replay.styles import rewrite_css

ORIGINAL = "id_"
RUNNING = "run_"
_HTML = "text/html; charset=utf-8"
_TOKEN = re.compile(r"[\w.:+, -]{1,60}", re.A)
_ONLY_SHOWS = re.compile(r"(?:image|audio|video)/(?!.*xml).*|text/plain|application/json")


@dataclass(frozen=True, slots=True)
class Wish:
    """How a capture was asked for.

    A sandboxed page has no origin, so what it may read under CORS, any site may. Hence CORS is allowed only
    on addresses that hold `key`, which stands only in archived pages, and those no other site can read.
    """

    digits: str
    mode: str
    key: str

    @property
    def has_key(self) -> bool:
        return self.mode == self.key

    @property
    def with_scripts(self) -> bool:
        return self.has_key and sandbox.is_framed()


def show(reader: CaptureReader, capture: Capture, wish: Wish) -> Response:
    archived = reader.response(capture)
    if target := redirect_target(archived):
        response: Response = Redirect(_prefix(wish.digits, wish.mode) + target, archived.status)
    elif not (source := source_of(capture, archived)):
        response = _streamed(reader, capture, archived)
    elif wish.mode != ORIGINAL and is_html(source.media_type):
        response = Response(_page(reader, capture, source, wish), archived.status, content_type=_HTML)
    elif wish.mode != ORIGINAL and source.media_type == "text/css":
        response = Response(_style_sheet(source, wish), archived.status, mimetype="text/css")
    elif wish.mode != ORIGINAL and source.media_type == "image/svg+xml" and sandbox.is_navigation():
        picture = escape(_prefix(stamp(capture.captured_at, exact=True), ORIGINAL) + capture.url)
        response = Response(
            f'<!doctype html><img src="{picture}" alt="">', archived.status, content_type=_HTML
        )
    else:
        response = Response(source.body, archived.status, content_type=_type(source.media_type, archived))
        _allow_ranges(response, len(source.body))
    response.headers.update(sandbox.archived_headers(wish.with_scripts, wish.has_key))
    response.headers.update(memento_headers(capture))
    return response


def show_running(capture: Capture, wish: Wish) -> Response:
    """The frame in which a page's scripts may run."""
    framed = _prefix(stamp(capture.captured_at, exact=True), wish.key) + capture.url
    page = render_template(
        "replay/running.html",
        framed=framed,
        may_run="Sec-Fetch-Dest" in request.headers,
        **_banner_values(capture),
    )
    return Response(page, headers=sandbox.frame_headers(), content_type=_HTML)


def _page(reader: CaptureReader, capture: Capture, source: Source, wish: Wish) -> str:
    encoding, exact = html_encoding(source), stamp(capture.captured_at, exact=True)
    keyed = _prefix(exact, wish.key)
    is_xml = source.media_type != "text/html"
    if wish.with_scripts:
        rewriter = Rewriter(Linker(source.url, encoding, keyed, keyed, keyed), _prelude(keyed, source.url))
        return rewriter.rewrite(as_utf8(source.body, encoding).decode(), is_xml)
    to_pages = _prefix(exact if len(wish.digits) > 14 else exact[:14])
    rendered = reader.rendered(capture)
    rewriter = Rewriter(Linker(source.url, encoding, to_pages, _prefix(exact), keyed), None, bool(rendered))
    text = rendered.body if rendered else as_utf8(source.body, encoding)
    page = rewriter.rewrite(text.decode(errors="replace"), is_xml and not rendered)
    if sandbox.is_framed():
        return page
    banner = render_template(
        "replay/banner.html", has_scripts=rewriter.has_scripts, **_banner_values(capture)
    )
    return page + banner


def _style_sheet(source: Source, wish: Wish) -> str:
    """Another site can see which URLs a style sheet holds, so it gets the key only from one who has it."""
    prefix, encoding = _prefix(wish.digits, wish.key if wish.has_key else ""), text_encoding(source)
    linker = Linker(source.url, encoding, prefix, prefix, prefix)
    return rewrite_css(as_utf8(source.body, encoding).decode(), linker.readable)


def _streamed(reader: CaptureReader, capture: Capture, archived: http.Response) -> Response:
    content_type = _type(declared_type(archived.headers)[0], archived)
    response = Response(reader.pieces(capture), archived.status, content_type=content_type)
    response.content_length = capture.bytes
    coding = ", ".join(archived.headers.get_all("content-encoding"))
    if _TOKEN.fullmatch(coding):
        response.content_encoding = coding
    _allow_ranges(response, capture.bytes)
    return response


def _allow_ranges(response: Response, size: int) -> None:
    if response.status_code == 200:
        response.make_conditional(request, accept_ranges=True, complete_length=size)


def _type(media_type: str, archived: http.Response) -> str:
    """Markup that was not rewritten would lead out of the archive, so a browser is shown its source."""
    if sandbox.is_navigation() and not _ONLY_SHOWS.fullmatch(media_type):
        is_text = media_type.startswith("text/") or is_xml(media_type) or is_json(media_type)
        media_type = "text/plain" if is_text or "script" in media_type else ""
    charset = declared_type(archived.headers)[1] or ""
    parameter = f"; charset={charset}" if _TOKEN.fullmatch(charset) and "," not in charset else ""
    return media_type + parameter if media_type else "application/octet-stream"


def _prelude(prefix: str, url: str) -> str:
    """The import map catches the addresses in `import` statements, which no script can."""
    root = f"{request.script_root}/web/"
    imports = {"/": f"{prefix}{origin_of(url)}/", root: root}
    imports |= {scheme: prefix + scheme for scheme in ("http://", "https://")}
    return (
        f'<script type="importmap">{_json({"imports": imports})}</script>'
        f'<script data-prefix="{escape(prefix)}">{_shim()}</script>'
    )


def _json(value: object) -> str:
    return orjson.dumps(value).decode().replace("<", "\\u003c")


@cache
def _shim() -> str:
    return files("crawler.web.replay").joinpath("shim.js").read_text()


def _banner_values(capture: Capture) -> dict[str, object]:
    exact = stamp(capture.captured_at, exact=True)
    return {
        "capture": capture,
        "still": _prefix(exact) + capture.url,
        "running": _prefix(exact, RUNNING) + capture.url,
        "timeline": _prefix("*") + capture.url,
    }


def _prefix(digits: str, mode: str = "") -> str:
    return f"{request.script_root}/web/{digits}{mode}/"
