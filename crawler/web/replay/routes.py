"""The addresses under /web/. Each ends in a URL, query and all, so they are read as they were sent."""

import re
import secrets
from datetime import datetime

from flask import Blueprint, abort, render_template, request
from sqlalchemy import Engine
from werkzeug import Response
from werkzeug.routing import PathConverter

from crawler.model.capture import Capture
from crawler.model.errors import InvalidUrl
from crawler.rules.retry import REDIRECTS, redirect_target
from crawler.rules.urls import canonical_typed
from crawler.store.record.captures import captures_until
from crawler.web.replay import memento, sandbox
from crawler.web.replay.addresses import period_of
from crawler.web.replay.capture_reader import CaptureReader
from crawler.web.replay.showing import ORIGINAL, RUNNING, Wish, show, show_running
from crawler.web.replay.timeline import comparison, timeline

_ADDRESS = re.compile(
    r"(?:(?P<digits>\d+)(?P<mode>[a-z][a-z0-9]*_)?/|(?P<until>\d*)(?:\*|%2[aA])/|diff/(?P<old>\d+)/(?P<new>\d+)/"
    r"|(?P<timemap>timemap/link/)|timegate/)?(?P<url>.*)",
    re.A | re.S,
)
_HIGH_BYTE = re.compile("[\x80-\xff]")


class _Anything(PathConverter):
    """The router sees the path decoded, and an archived URL may hold %0A."""

    regex = r"[\s\S]*"
    part_isolating = False


def replay_blueprint(engine: Engine, storage_location: str) -> Blueprint:
    blueprint = Blueprint("replay", __name__, template_folder="templates")
    reader, key = CaptureReader(engine, storage_location), f"k{secrets.token_hex(12)}_"
    blueprint.record_once(lambda state: state.app.url_map.converters.update(anything=_Anything))

    @blueprint.route("/web/<anything:rest>", methods=["GET", "OPTIONS"])
    def replay(rest: str) -> Response | str:
        address = _ADDRESS.fullmatch(request.environ["REQUEST_URI"].partition("/web/")[2])
        assert address  # every part may be empty
        has_key = secrets.compare_digest(address["mode"] or "", key)
        if request.method == "OPTIONS":
            return Response(status=204, headers=sandbox.archived_headers(False, has_key))
        url = _url_in(address["url"])
        if answer := _answer(reader, address, url, key):
            return answer
        page = render_template("replay/missing.html", url=url)
        return Response(page, 404, sandbox.archived_headers(False, has_key), mimetype="text/html")

    return blueprint


def _answer(reader: CaptureReader, address: re.Match[str], url: str, key: str) -> Response | str | None:
    if address["until"] is not None:
        return timeline(reader, url, _period(address["until"] or "9999")[1])
    if address["timemap"]:
        return memento.timemap(reader, url)
    if address["old"]:
        old, new = (reader.nearest(url, *_period(address[name])) for name in ("old", "new"))
        return comparison(reader, old, new) if old and new else None
    if not address["digits"]:
        return memento.timegate(reader, url)
    capture = reader.nearest(url, *_period(address["digits"]))
    if not (capture := capture and _past_self_redirect(reader, capture, url)) or capture.status == 304:
        return None
    # Other modes are those of other archives, or a key from before a restart.
    wish = Wish(
        address["digits"], address["mode"] if address["mode"] in (ORIGINAL, RUNNING, key) else "", key
    )
    return show_running(capture, wish) if wish.mode == RUNNING else show(reader, capture, wish)


def _past_self_redirect(reader: CaptureReader, capture: Capture, url: str) -> Capture | None:
    """A site that sets a cookie may send a visitor back to the same URL. Replay would go round for ever."""
    if capture.status not in REDIRECTS or redirect_target(reader.response(capture)) != url:
        return capture
    with reader.sql() as sql:
        others = [
            each for each in captures_until(sql, url, datetime.max, 1000) if each.status not in REDIRECTS
        ]
    return min(others, key=lambda each: abs(each.captured_at - capture.captured_at), default=None)


def _period(digits: str) -> tuple[datetime, datetime]:
    try:
        return period_of(digits)
    except ValueError:
        abort(400, "A timestamp is a UTC time as YYYYMMDDhhmmss, or its start, such as 2024 or 202401.")


def _url_in(text: str) -> str:
    try:
        return canonical_typed(_HIGH_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", text))
    except InvalidUrl as error:
        abort(400, f"The address must end in the URL of an archived page. {error}")
