"""One claim's way to its outcome: the request, and what the answer means."""

import logging
import random
import time
from datetime import UTC, datetime
from functools import partial
from zlib import crc32

from crawler.model.errors import ErrorCode
from crawler.model.http import BodyPlan, Exchange, Failure, Headers, Request, Response
from crawler.model.work import Claim, Hold, Outcome, State, Version
from crawler.parse.media import declared_type, worth_reading
from crawler.plugins.manager import PluginError
from crawler.rules import outcomes
from crawler.rules.policy import Treatment
from crawler.rules.retry import (
    RETRIES_OF_CUT_BODY,
    adapted_interval,
    is_temporary,
    redirect_target,
    retry_after,
)
from crawler.worker.bodies.reader import CUTS, read_body, take_spool
from crawler.worker.turns.client import Context, Steps

log = logging.getLogger(__name__)


def visit(context: Context, claim: Claim) -> Steps[Outcome]:
    """The one catch-all: a bug or a plugin's exception fails this URL and nothing else."""
    try:
        result = yield from _visit(context, claim)
    except PluginError as error:
        result = Failure(ErrorCode.PLUGIN, str(error))
    except Exception as error:
        log.exception("A bug in the crawler failed %s", claim.url)
        result = Failure(
            ErrorCode.INTERNAL, f"The crawler has a bug: {type(error).__name__}. Its log has more."
        )
    if isinstance(result, Hold):
        return outcomes.held(claim, result, time.monotonic())
    return _failed(context, claim, result) if isinstance(result, Failure) else result


def _visit(context: Context, claim: Claim) -> Steps[Outcome | Failure | Hold]:
    treatment, settings = context.policy.treatment(claim.reaches), context.policy.settings
    extractors = context.policy.extractors_for(claim.url)
    recipe = crc32(ascii(extractors).encode(), treatment.recipe ^ claim.download ^ claim.is_page << 1)
    headers = context.headers_for(claim.url) | _conditions(claim.previous, recipe)
    errors: list[PluginError] = []
    plan = partial(_plan_body, context, claim, treatment, errors)
    request = Request(
        claim.url,
        headers,
        settings.timeout,
        settings.max_bytes,
        settings.max_file_bytes,
        plan,
        context.send_by,
    )
    started_at = time.monotonic()
    result = yield request
    if errors:
        raise errors[0]
    if isinstance(result, Failure):
        if result.code is ErrorCode.STORAGE:
            context.tools.keeper.note_problem(result.message)
            return Hold.STORAGE
        return result
    exchange = Exchange(request, response := context.receive(result))
    outcome = _without_reading(context, claim, response, is_conditional=_is_conditional(headers))
    if outcome is None:
        outcome = Outcome(claim, State.DONE, time.monotonic(), response.status, duration=response.duration)
        outcome.content_type = declared_type(response.headers)[0] or None
        setback: Failure | Hold | None
        if response.spool:
            is_file = _is_file(claim, treatment, outcome.content_type)
            setback = yield from take_spool(context, outcome, exchange, is_file, treatment.archive)
        else:
            setback = yield from read_body(context, outcome, exchange, treatment, extractors)
        if setback:
            return setback
    outcome.bytes = outcome.bytes or len(response.body)
    if outcome.state is State.DONE:
        outcome.version = _version(outcome, response, treatment, recipe)
    if treatment.archive and not (response.spool and outcome.is_failure):
        outcome.exchanges = [exchange, *outcome.exchanges]
    # When the answer came, not when the worker got round to it.
    outcome.ended_at = min(outcome.ended_at, started_at + outcome.duration)
    return outcome


def _conditions(previous: Version | None, recipe: int) -> dict[str, str]:
    """With new extractors or options the body is needed again, changed or not."""
    if not previous or previous.recipe != recipe:
        return {}
    conditions = {"If-None-Match": previous.etag, "If-Modified-Since": previous.last_modified}
    return {name: value for name, value in conditions.items() if value}


def _is_conditional(headers: dict[str, str]) -> bool:
    return "If-None-Match" in headers or "If-Modified-Since" in headers


def _is_file(claim: Claim, treatment: Treatment, media_type: str | None) -> bool:
    return claim.download or (
        bool(treatment.downloads) and treatment.downloads.matches(claim.url, media_type)
    )


def _plan_body(
    context: Context,
    claim: Claim,
    treatment: Treatment,
    errors: list[PluginError],
    status: int,
    headers: Headers,
) -> BodyPlan:
    """May run on a thread of the engine, so a plugin's exception is left in `errors`."""
    media_type, is_success = declared_type(headers)[0], 200 <= status < 300
    if is_success and _is_file(claim, treatment, media_type or None):
        return BodyPlan.SPOOL
    if worth_reading(headers.get("content-type"), claim.url):
        return BodyPlan.READ
    try:
        if is_success and context.tools.plugins.call("reads_media_type", media_type=media_type):
            return BodyPlan.READ
    except PluginError as error:
        errors.append(error)
        return BodyPlan.SKIP
    if not treatment.archive:
        return BodyPlan.SKIP
    length = headers.get("content-length") or ""
    is_small = len(length) < 7 and length.isdigit()
    return BodyPlan.READ if is_small or not is_success else BodyPlan.SPOOL


def _without_reading(
    context: Context, claim: Claim, response: Response, is_conditional: bool
) -> Outcome | None:
    """The outcome of an answer that is no document: a temporary error, a redirect, or "not modified"."""
    status, settings, now = response.status, context.policy.settings, time.monotonic()
    if is_temporary(status):
        message = f"The server answered {status}. Queue the URL again when the site has recovered."
        outcome = _failed(context, claim, Failure(ErrorCode.HTTP_ERROR, message, response.duration), status)
        if pause := retry_after(response.headers, datetime.now(UTC), settings):
            context.report.retry_after = max(pause, context.report.retry_after or 0)
        return outcome
    if status == 304 and is_conditional:
        return Outcome(claim, State.DONE, now, status, duration=response.duration)
    if target := redirect_target(response):
        return Outcome(claim, State.QUEUED, now, status, redirect_to=target, duration=response.duration)
    if response.cut in (ErrorCode.TRUNCATED, ErrorCode.TIMEOUT):
        # A part is better than nothing, but not than an earlier whole page, and a part of a file is useless.
        may_keep_part = not claim.previous and not response.spool
        if not may_keep_part or claim.fail_cnt < min(RETRIES_OF_CUT_BODY, settings.max_retries):
            if response.spool:
                response.spool.unlink(missing_ok=True)
            return _failed(
                context, claim, Failure(response.cut, CUTS[response.cut], response.duration), status
            )
    return None


def _failed(context: Context, claim: Claim, failure: Failure, status: int | None = None) -> Outcome:
    return outcomes.failed_attempt(
        claim, failure, context.policy.settings, time.monotonic(), random.random(), status
    )


def _version(outcome: Outcome, response: Response, treatment: Treatment, recipe: int) -> Version:
    previous, document = outcome.claim.previous, outcome.document
    etag, last_modified = _validator(response, "etag", 255), _validator(response, "last-modified", 64)
    if document is None and previous:
        content_hash = previous.content_hash
        etag, last_modified = etag or previous.etag, last_modified or previous.last_modified
    else:
        content_hash = document.content_hash.hex() if document and document.content_hash else None
        if (
            response.status != 200 or outcome.error_code or outcome.rendered
        ):  # a 304 would not vouch for these
            etag = last_modified = None
    interval = None
    if treatment.recrawl_after and treatment.recrawl_adaptive:
        changed = previous is not None and previous.content_hash != content_hash
        interval = adapted_interval(
            treatment.recrawl_after, previous.recrawl_interval if previous else None, changed
        )
    return Version(content_hash, etag, last_modified, recipe, interval)


def _validator(response: Response, name: str, longest: int) -> str | None:
    value = response.headers.get(name)
    return value if value and len(value) <= longest and value.isascii() and value.isprintable() else None
