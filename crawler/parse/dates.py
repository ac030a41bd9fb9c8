"""Times as sitemaps and pages state them."""

from datetime import UTC, datetime


def w3c_time(text: str) -> datetime | None:
    """Naive, in UTC. It may stop after the year or the month. MySQL's years begin at 1000."""
    try:
        moment = datetime.fromisoformat(text.upper() + {4: "-01-01", 7: "-01"}.get(len(text), ""))
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return None
    return moment if 1000 <= moment.year < 9999 else None
