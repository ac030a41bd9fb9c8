"""URLs that may belong to an endless family.

One URL cannot prove a trap, so a rule names the family and says how many of its members are worth
fetching. Whatever a rule does not understand stays in the pattern as it is, which keeps the pages of a
catalogue in families of their own.
"""

from datetime import date

from crawler.rules.traps.calendars import calendar
from crawler.rules.traps.facets import facets
from crawler.rules.traps.growth import growth
from crawler.rules.traps.sessions import session
from crawler.rules.traps.shape import Shape, Suspicion
from crawler.rules.urls import path_of

__all__ = ["Suspicion", "suspect"]


def suspect(url: str, today: date) -> Suspicion | None:
    target = path_of(url)
    if found := growth(target):
        return found
    # Each rule hides what it knows to vary, so that a token cannot split the family of a calendar.
    shape = Shape.of(target)
    by_token = session(shape)
    by_date = calendar(shape, today)
    return facets(shape) or by_date or by_token
