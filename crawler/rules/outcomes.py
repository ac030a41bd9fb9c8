"""How a claim ends when it gets no document."""

from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.policy import Settings
from crawler.model.turn import RobotsRecord
from crawler.model.work import Claim, Hold, Outcome, State
from crawler.rules.hosts.robots import Robots
from crawler.rules.policy import Policy
from crawler.rules.retry import MAX_CRASHES, retry_delay

_NOT_RETRIED = (ErrorCode.PLUGIN, ErrorCode.INTERNAL, ErrorCode.WORKER_CRASH)


def held(claim: Claim, hold: Hold, now: float) -> Outcome:
    return Outcome(claim, State.QUEUED, now, hold=hold)


def skipped(claim: Claim, code: ErrorCode, message: str, now: float) -> Outcome:
    return Outcome(claim, State.SKIPPED, now, error_code=code, error=message)


def failed_attempt(
    claim: Claim, failure: Failure, settings: Settings, now: float, chance: float, status: int | None = None
) -> Outcome:
    """A retry, or the end if none is left."""
    if failure.code is ErrorCode.PRIVATE_ADDRESS:
        return skipped(claim, failure.code, failure.message, now)
    is_last = claim.fail_cnt >= settings.max_retries or failure.code in _NOT_RETRIED
    return Outcome(
        claim,
        State.FAILED if is_last else State.QUEUED,
        now,
        http_status=status,
        error_code=failure.code,
        error=failure.message,
        retry_in=None if is_last else retry_delay(claim.fail_cnt + 1, settings, chance),
        duration=failure.duration,
        is_failure=True,
    )


def without_request(
    claim: Claim, policy: Policy, record: RobotsRecord, robots: Robots | None, now: float, chance: float
) -> Outcome | None:
    """The outcome of a claim that must not be requested. `robots` is None if the file could not be had."""
    if not claim.is_inserted and all(policy.of(reach.crawl).excludes(claim.url) for reach in claim.reaches):
        return skipped(
            claim, ErrorCode.EXCLUDED, "A row of url_rule excludes it. Delete that to crawl it.", now
        )
    if claim.crashes >= MAX_CRASHES:
        message = f"{claim.crashes} workers died while fetching it. Set state = 'queued' to try it again."
        return failed_attempt(claim, Failure(ErrorCode.WORKER_CRASH, message), policy.settings, now, chance)
    if robots is None:
        failure = Failure(record.error_code or ErrorCode.ROBOTS_UNAVAILABLE, record.error or "")
        return failed_attempt(claim, failure, policy.settings, now, chance)
    if not robots.allows(claim.url):
        message = f"{record.origin}/robots.txt forbids it. Only the owner of the site can allow it."
        return skipped(claim, ErrorCode.ROBOTS, message, now)
    return None
