"""A URL's captures, and what changed between two of them."""

from dataclasses import dataclass
from datetime import datetime

from flask import render_template

from crawler.model.capture import Capture
from crawler.parse.charset import as_utf8, text_encoding
from crawler.parse.html.document import parse_html
from crawler.parse.media import is_html, is_json, is_xml
from crawler.store.record.captures import captures_until
from crawler.web.replay.addresses import stamp, stamps
from crawler.web.replay.capture_reader import CaptureReader, source_of
from crawler.web.replay.diff import Piece, diff

_PAGE = 200
_LONGEST_TEXT = 2**20


@dataclass(frozen=True, slots=True)
class _Row:
    capture: Capture
    digits: str
    before: Capture | None

    @property
    def has_changed(self) -> bool:
        before, capture = self.before, self.capture
        return before is not None and _version(before) != _version(capture)


def timeline(reader: CaptureReader, url: str, until: datetime) -> str | None:
    """With the latest change on the page spelled out."""
    with reader.sql() as sql:
        found = captures_until(sql, url, until, _PAGE + 1)
    if not found:
        return None
    digits = stamps([capture.captured_at for capture in found])
    rows = [_Row(*each) for each in zip(found, digits, [*found[1:], None], strict=True)][:_PAGE]
    latest = next((row for row in rows if row.has_changed), None)
    return render_template(
        "replay/timeline.html",
        url=url,
        rows=rows,
        older=stamp(found[-1].captured_at, exact=True) if len(found) > _PAGE else None,
        **(_comparison(reader, latest.before, latest.capture) if latest and latest.before else {}),
        stamp=stamp,
    )


def comparison(reader: CaptureReader, old: Capture, new: Capture) -> str:
    return render_template("replay/timeline.html", url=new.url, **_comparison(reader, old, new), stamp=stamp)


def _version(capture: Capture) -> tuple[int, str]:
    return capture.status, capture.digest


def _comparison(reader: CaptureReader, old: Capture, new: Capture) -> dict[str, Capture | list[Piece] | None]:
    before, after = _text(reader, old), _text(reader, new)
    return {
        "old": old,
        "new": new,
        "pieces": None if before is None or after is None else diff(before, after),
    }


def _text(reader: CaptureReader, capture: Capture) -> str | None:
    source = reader.rendered(capture) or source_of(capture, reader.response(capture))
    if not source:
        return None
    if is_html(kind := source.media_type):
        page = parse_html(source)
        return f"{page.title or ''}\n{(page.text or '')[:_LONGEST_TEXT]}"
    if kind.startswith("text/") or is_json(kind) or is_xml(kind) or "script" in kind or not source.body:
        return as_utf8(source.body[:_LONGEST_TEXT], text_encoding(source)).decode()
    return None
