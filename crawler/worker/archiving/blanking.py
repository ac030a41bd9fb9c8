"""Keeping secrets out of the archive when a server repeats them, in a compressed body too."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crawler.fetch.decoding import decode, decode_file
from crawler.model.errors import ErrorCode
from crawler.model.http import Exchange, Headers, Response

Redact = Callable[[bytes], bytes]  # keeps the length

_MAY_BE_SECRET = re.compile("auth|token|key|secret|session|csrf|xsrf", re.I)
_RANDOM = re.compile(r"(?<![a-z0-9])(?=[a-z]*\d)[a-z0-9]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-", re.I)
_SHORTEST_VALUE = 8
_MOST_SECRETS = 64
_PIECE = 2**20
_LONGEST_SECRET = 32 * 1024


def redactor_for(exchange: Exchange, credentials: Redact | None) -> Redact | None:
    """None if no secret is in play, which spares decoding the body."""
    pairs: list[str] = []
    swaps: dict[str, str] = {}
    for name, value in exchange.request.headers.items():
        if name.lower() == "cookie":
            pairs += value.split(";")
        elif _MAY_BE_SECRET.search(name):
            swaps |= {word: "*" * len(word) for word in value.split() if _RANDOM.search(word)}
    pairs += [line.partition(";")[0] for line in exchange.response.headers.get_all("set-cookie")]
    for pair in pairs:
        # A value such as `standard` stands in pages for other reasons, so it counts only beside its name.
        name, _, value = pair.strip().partition("=")
        if _RANDOM.search(value):
            swaps[value.strip('"')] = "*" * len(value.strip('"'))
        elif len(value) >= _SHORTEST_VALUE:
            swaps[f"{name}={value}"] = f"{name}={'*' * len(value)}"
    if not swaps:
        return credentials
    encoded = [(_bytes(old), _bytes(new)) for old, new in swaps.items()][:_MOST_SECRETS]
    encoded.sort(key=lambda swap: -len(swap[0]))

    def redact(data: bytes) -> bytes:
        data = credentials(data) if credentials else data
        for old, new in encoded:
            data = data.replace(old, new)
        return data

    return redact


def blanked(exchange: Exchange, redact: Redact | None) -> Response:
    """A body that holds a secret loses its Content-Encoding. Any other stays as it was sent."""
    request, response = exchange
    if not redact:
        return response
    content, problem = decode(response, max(request.max_bytes, len(response.body)))
    clean = redact(content)
    if clean != content or problem:
        response = replace(_as_decoded(response, problem), body=clean)
    return _with_clean_head(response, redact)


def blanked_spool(exchange: Exchange, redact: Redact | None) -> Response:
    """The same for a spooled body, which is left alone. The answer may name a new spool beside it."""
    request, response = exchange
    assert response.spool
    if not redact:
        return response
    link, clean = (response.spool.with_name(response.spool.name + end) for end in (".link", ".clean"))
    content = link
    try:
        try:
            os.link(response.spool, link)  # decoding uses its input up
        except OSError:
            _copy(response.spool, link, bytes)
        content, problem = decode_file(link, response.headers, request.max_file_bytes)
        if _copy(content, clean, redact) or problem:
            response = replace(_as_decoded(response, problem), spool=clean)
    finally:
        for path in {link, content, clean} - {response.spool}:
            path.unlink(missing_ok=True)
    return _with_clean_head(response, redact)


def _copy(source: Path, target: Path, redact: Redact) -> bool:
    """Returns whether anything was blanked."""
    has_changed, tail = False, b""
    with source.open("rb") as reader, target.open("wb") as writer:
        while piece := reader.read(_PIECE):
            clean = redact(data := tail + piece)
            has_changed |= clean != data
            writer.write(clean[:-_LONGEST_SECRET])
            tail = clean[-_LONGEST_SECRET:]
        writer.write(tail)
    return has_changed


def _as_decoded(response: Response, problem: ErrorCode | None) -> Response:
    """What could not be decoded could not be searched either, so it is left out."""
    fields = [
        (f"X-Crawler-{name}" if name.lower() == "content-encoding" else name, value)
        for name, value in response.headers.fields
    ]
    return replace(response, headers=Headers(fields), cut=response.cut or problem)


def _with_clean_head(response: Response, redact: Redact) -> Response:
    reason = redact(_bytes(response.reason)).decode("latin-1")
    return replace(response, headers=response.headers.mapped(redact), reason=reason)


def _bytes(text: str) -> bytes:
    return text.encode("latin-1", "replace")
