"""Telling whether a page has changed since it was stored."""

from crawler.model.errors import BODY_FAULTS
from crawler.model.http import Request, Response
from crawler.model.run import Version
from crawler.model.work import HASH_VERSION, Outcome, StoredVersion
from crawler.rules.policy import UrlPolicy
from crawler.rules.retry import adapted_interval


def conditional_headers(previous: StoredVersion | None, policy_hash: int) -> dict[str, str]:
    """With new extractors or options the body is needed again, changed or not."""
    if not previous or previous.policy_hash != policy_hash:
        return {}
    conditions = {"If-None-Match": previous.etag, "If-Modified-Since": previous.last_modified}
    return {name: value for name, value in conditions.items() if value}


def is_conditional(request: Request) -> bool:
    return "If-None-Match" in request.headers or "If-Modified-Since" in request.headers


def next_version(outcome: Outcome, response: Response, policy: UrlPolicy, policy_hash: int) -> StoredVersion:
    previous, document = outcome.claim.previous, outcome.document
    etag, last_modified = _validator(response, "etag", 255), _validator(response, "last-modified", 64)
    if document is None and previous:
        content_hash = previous.content_hash
        etag, last_modified = etag or previous.etag, last_modified or previous.last_modified
    else:
        content_hash = document.content_hash.hex() if document and document.content_hash else None
        is_whole = not outcome.error_code or (outcome.error_code in BODY_FAULTS and not response.cut)
        if response.status != 200 or not is_whole or outcome.rendered:  # a 304 would not vouch for it
            etag = last_modified = None
    interval = None
    hash_version = (
        previous.hash_version if previous and previous.content_hash == content_hash else HASH_VERSION
    )
    if policy.recrawl_after and policy.recrawl_adaptive:
        changed = previous is not None and previous.content_hash != content_hash
        last = previous.recrawl_interval if previous else None
        interval = adapted_interval(policy.recrawl_after, last, changed)
    return StoredVersion(content_hash, etag, last_modified, policy_hash, interval, hash_version)


def has_changed(old: Version, new: Version) -> bool:
    """The main content decides where both have one. Written so that it serves arrays of hashes too."""
    lacks_content = (old.content_hash == 0) | (new.content_hash == 0)
    has_content = (old.content_hash != 0) & (new.content_hash != 0)
    return (
        (has_content & (old.content_hash != new.content_hash))
        | (lacks_content & (old.body_hash != new.body_hash))
        | (old.values_hash != new.values_hash)
    )


def _validator(response: Response, name: str, longest: int) -> str | None:
    value = response.headers.get(name)
    return value if value and len(value) <= longest and value.isascii() and value.isprintable() else None
