"""When a stored robots.txt, or a stored failure to get it, answers for a URL."""

from datetime import datetime, timedelta

from crawler.model.errors import ErrorCode
from crawler.model.policy import Settings
from crawler.model.turn import RobotsRecord
from crawler.model.work import Claim

LIFETIME = timedelta(hours=24)
MAX_REDIRECTS = 5
_FAILURE_LIFETIME = timedelta(seconds=60)


def answers_for(record: RobotsRecord, claim: Claim, now: datetime) -> bool:
    """One failed request counts as an attempt for every URL that was waiting, so a dead host is cheap."""
    if record.next_url or not record.fetched_at or not record.expires_at:
        return False
    if not record.error_code:
        return now < record.expires_at
    was_waiting = (claim.failed_at or claim.queued_at) < record.fetched_at
    return was_waiting and now - record.fetched_at < _FAILURE_LIFETIME


def pause_after_failure(code: ErrorCode, failures: int, settings: Settings) -> timedelta:
    """Shorter than the back-off of the URLs, so that each of their retries gets a request of its own."""
    if code is ErrorCode.PRIVATE_ADDRESS:
        return timedelta()
    return min(timedelta(seconds=settings.retry_interval * 2.0 ** min(failures - 2, 8)), _FAILURE_LIFETIME)
