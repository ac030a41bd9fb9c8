"""URLs that may belong to an endless family.

One URL cannot prove a trap, so its shape only names a family and says how many of its members may bring
nothing new. Content settles the rest: see `novelty`. What a rule does not understand stays in the pattern.
"""

from datetime import date
from functools import lru_cache

from crawler.rules.traps.calendars import calendar
from crawler.rules.traps.facets import facets
from crawler.rules.traps.growth import growth
from crawler.rules.traps.paging import is_a_step, page_number
from crawler.rules.traps.sessions import session
from crawler.rules.traps.shape import Shape, Suspicion
from crawler.rules.urls import path_of

__all__ = ["Suspicion", "continued", "suspect"]


def suspect(url: str, today: date) -> Suspicion | None:
    target = path_of(url)
    return growth(target) or _by_shape(target, today)


@lru_cache(maxsize=2048)  # all links of a suspected page are looked at, and most are on its neighbours too
def _by_shape(target: str, today: date) -> Suspicion | None:
    # Each rule hides what it knows to vary, so that a token cannot split the family of a calendar.
    shape = Shape.of(target)
    by_token = session(shape)
    by_number = page_number(shape)
    by_date = calendar(shape, today)
    if by_date and by_token:
        by_date = by_date._replace(needs_source=False)
    return facets(shape) or (by_date and by_date._replace(otherwise=by_number)) or by_token or by_number


def continued(link: Suspicion | None, source: Suspicion | None) -> Suspicion | None:
    """A calendar or a list is endless only where each of its pages leads to the next."""
    if not (link and source):
        return None
    sources = {each.series: each for each in source.alternatives}
    steps = (each for each in link.alternatives if each.series in sources)
    return next((each for each in steps if is_a_step(sources[each.series], each)), None)
