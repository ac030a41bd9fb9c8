"""Memento (RFC 7089): the TimeGate, the TimeMap, and the headers that lead to them."""

from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime

from flask import abort, request
from werkzeug import Response

from crawler.model.capture import Capture
from crawler.store.record.captures import capture_times
from crawler.web.replay.addresses import period_of, stamp, stamps
from crawler.web.replay.capture_reader import CaptureReader
from crawler.web.replay.redirects import Redirect

_LINK_FORMAT = "application/link-format"


def timegate(reader: CaptureReader, url: str) -> Response | None:
    period = datetime.max, datetime.max
    if (wish := request.headers.get("Accept-Datetime")) is not None:
        try:
            moment = parsedate_to_datetime(wish)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
            period = period_of(stamp(moment))
        except (ValueError, OverflowError):
            abort(400, "Accept-Datetime takes a date such as Thu, 31 May 2007 20:35:00 GMT.")
    if not (capture := reader.nearest(url, *period)):
        return None
    response = Redirect(f"{_root()}{stamp(capture.captured_at)}/{capture.url}")
    response.headers.update({"Vary": "accept-datetime", "Link": ", ".join(_links(capture.url)[::2])})
    return response


def timemap(reader: CaptureReader, url: str) -> Response | None:
    with reader.sql() as sql:
        times = capture_times(sql, url)
    if not times:
        return None
    original, gate, _ = _links(url)
    span = f'from="{_http_date(times[0])}"; until="{_http_date(times[-1])}"'
    lines = [original, f'<{_root()}timemap/link/{url}>; rel="self"; type="{_LINK_FORMAT}"; {span}', gate]
    for moment, digits in zip(times, stamps(times), strict=True):
        rel = "first " * (moment == times[0]) + "last " * (moment == times[-1]) + "memento"
        lines.append(f'<{_root()}{digits}/{url}>; rel="{rel}"; datetime="{_http_date(moment)}"')
    return Response(",\n".join(lines) + "\n", content_type=_LINK_FORMAT)


def memento_headers(capture: Capture) -> dict[str, str]:
    return {"Memento-Datetime": _http_date(capture.captured_at), "Link": ", ".join(_links(capture.url))}


def _links(url: str) -> list[str]:
    return [
        f'<{url}>; rel="original"',
        f'<{_root()}{url}>; rel="timegate"',
        f'<{_root()}timemap/link/{url}>; rel="timemap"; type="{_LINK_FORMAT}"',
    ]


def _root() -> str:
    return f"{request.scheme}://{request.host}{request.script_root}/web/"


def _http_date(moment: datetime) -> str:
    return format_datetime(moment.replace(tzinfo=UTC), usegmt=True)
