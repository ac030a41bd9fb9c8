"""The ways into the archive: its front page, and the page for a URL that it lacks."""

import re
from contextlib import suppress
from urllib.parse import quote

from flask import abort, render_template
from werkzeug import Response

from crawler.model.errors import InvalidUrl
from crawler.rules.urls import MAX_URL_CHARS, canonical_typed, host_of
from crawler.store.mysql.sql import Sql
from crawler.store.reports import catalogue
from crawler.web import parameters
from crawler.web.replay import sandbox
from crawler.web.replay.addresses import stamp
from crawler.web.replay.capture_reader import CaptureReader
from crawler.web.replay.wishes import Wish

_ROWS = 50
_HOSTS = 30
_AFTER = re.compile(r"(?:\d{1,18}(?P<key> .*)?)?", re.A | re.S)
_SCHEME = re.compile(r"https?://", re.I)
_AS_IN_A_URL = "!$%&'()*+,/:;=?@[]^|"


def front_page(reader: CaptureReader) -> str:
    text, crawl = parameters.text("q")[:MAX_URL_CHARS], parameters.text("crawl") or None
    with reader.sql() as sql:
        starts = [] if crawl else [each for each in _spellings(text) if catalogue.has_captures(sql, each)]
        found = _find(sql, text, starts, crawl)
        is_start = not (text or crawl or parameters.text("after"))
        return render_template(
            "replay/front.html",
            text=text,
            crawl=crawl,
            by_start=bool(starts),
            hosts=catalogue.origins(sql, parameters.text("hosts_after"), _HOSTS) if is_start else None,
            entries=catalogue.entries(sql, found.urls),
            after=found.after,
            is_full=len(found.urls) == _ROWS,
            is_empty=not catalogue.has_captures(sql),
            is_unknown=crawl and not catalogue.has_crawl(sql, crawl),
            most_counted=catalogue.MOST_COUNTED,
            stamp=stamp,
        )


def missing_page(reader: CaptureReader, wish: Wish) -> Response:
    """One of the dashboard's pages, unless an archived page has asked for it."""
    host = host_of(wish.url)
    if wish.is_framed or wish.has_key:
        page = render_template("replay/framed.html", wish=wish, host=host, is_missing=True)
        return Response(
            page, 404, sandbox.archived_headers(wish.with_scripts, wish.has_key), mimetype="text/html"
        )
    with reader.sql() as sql:
        has_host = any(catalogue.has_captures(sql, each) for each in _spellings(host + "/"))
    page = render_template("replay/missing.html", url=wish.url, host=host, has_host=has_host)
    return Response(page, 404, mimetype="text/html")


def _find(sql: Sql, text: str, starts: list[str], crawl: str | None) -> catalogue.Found:
    after = _AFTER.fullmatch(parameters.text("after"))
    if not after or (after["key"] and not starts):
        abort(400, "The parameter after takes what the link to the next page gives it.")
    if starts:
        return catalogue.urls_starting(sql, starts, after[0], _ROWS)
    return catalogue.urls_containing(sql, quote(text, _AS_IN_A_URL), crawl, after[0], _ROWS)


def _spellings(text: str) -> list[str]:
    """The starts of URLs that a person may mean by `text`."""
    with suppress(InvalidUrl):
        scheme, _, rest = canonical_typed(text).partition("://")
        if "/" not in _SCHEME.sub("", text, 1):  # the name may be a part of one, or lack its port
            rest = rest.removesuffix("/")
        schemes = [scheme] if _SCHEME.match(text) else ["http", "https"]
        return [f"{each}://{www}{rest}" for each in schemes for www in ("", "www.")]
    return []
