"""URLs that may belong to an endless family.

One URL cannot prove a trap, so a rule names the family and says how many of its members are worth
fetching. Whatever a rule does not understand stays in the pattern as it is, which keeps the pages of a
catalogue in families of their own.
"""

import re
from datetime import date

from crawler.rules.traps.calendars import calendar, day_of_archive
from crawler.rules.traps.facets import facets
from crawler.rules.traps.growth import growth
from crawler.rules.traps.sessions import session
from crawler.rules.traps.shape import Shape, Suspicion
from crawler.rules.urls import path_of

__all__ = ["Suspicion", "archive_day", "suspect"]

_YEAR = re.compile(r"(?:19|20)\d\d")


def suspect(url: str, today: date) -> Suspicion | None:
    target = path_of(url)
    if found := growth(target):
        return found
    # Each rule hides what it knows to vary, so that a token cannot split the family of a calendar.
    shape = Shape.of(target)
    by_token = session(shape)
    by_date = calendar(shape, today)
    return facets(shape) or by_date or by_token


def archive_day(url: str, any_grain: bool = False) -> Suspicion | None:
    """The weaker suspicion against the page of a past day, which `suspect` takes for part of an archive."""
    target = path_of(url)
    return day_of_archive(Shape.of(target), any_grain) if _YEAR.search(target) else None
