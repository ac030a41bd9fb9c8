"""Template filters. All return plain text, which the templates then escape."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from crawler.rules.cells import as_text, printable


def shown(value: object, length: int = 300) -> str:
    """Text from a page, with control characters spelled out so that they cannot disguise it."""
    text = "" if value is None else as_text(value)
    return printable(text[:length], keep="\n\t") + ("…" if len(text) > length else "")


def count(value: float | None) -> str:
    return "" if value is None else f"{round(value):,}"


def figure(value: float) -> str:
    """About three digits: 0.25, 12.5, 1,250, 125k, 1.25M."""
    for size, start, suffix in ((1e9, 999.5e6, "G"), (1e6, 999.5e3, "M"), (1e3, 1e4, "k")):
        if value >= start:
            return f"{value / size:.3g}{suffix}"
    return count(value) if value >= 100 else f"{round(value, 3):.3g}"


def duration(seconds: float) -> str:
    for size, start, unit in ((86400, 172800, "days"), (3600, 7200, "h"), (60, 120, "min")):
        if seconds >= start:
            return f"{seconds // size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def moment(value: datetime | None) -> str:
    return value.isoformat(" ", "seconds") if value else ""


def tone(status: int | None) -> str:
    """The class that colours an HTTP status."""
    return {2: "good", 3: "moved", 4: "warn"}.get((status or 0) // 100, "bad")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (shown, count, figure, duration, moment, tone)
}
