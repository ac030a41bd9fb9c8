"""Blanking out secrets that a server sends back."""

import html
import json
from urllib.parse import quote, quote_plus, unquote

_MAX_LEARNED = 128
_SHORTEST_SPELLING = 6  # unescaping can leave too little to tell from ordinary text


class Redactor:
    """Secrets are text with a character for each byte, as in headers."""

    def __init__(self) -> None:
        self._given: set[bytes] = set()
        self._learned: dict[bytes, None] = {}
        self._longest_first: list[bytes] | None = []

    def add(self, secret: str) -> None:
        self._given.update(_spellings(secret))
        self._longest_first = None

    def learn(self, secret: str) -> None:
        """Like `add`, for secrets that a server hands out without end. Only the latest are kept."""
        for spelling in _spellings(secret):
            self._learned.pop(spelling, None)
            self._learned[spelling] = None
        while len(self._learned) > _MAX_LEARNED:
            del self._learned[next(iter(self._learned))]
        self._longest_first = None

    def redact(self, data: bytes) -> bytes:
        if self._longest_first is None:
            self._longest_first = sorted(self._given.union(self._learned), key=len, reverse=True)
        for secret in self._longest_first:
            data = data.replace(secret, b"*" * len(secret))  # the same length keeps Content-Length true
        return data


def _spellings(secret: str) -> set[bytes]:
    """As it is, and as it would stand in a URL, in HTML and in JSON."""
    raw = secret.encode("latin-1")
    text = raw.decode(errors="replace")
    in_json = json.dumps(text)[1:-1]
    escaped = (
        *(quote(raw), quote(raw, safe=""), quote_plus(raw), unquote(text)),
        *(html.escape(text), html.escape(text, quote=False)),
        *(in_json, in_json.replace("/", "\\/")),
    )
    return {raw, *(spelling.encode() for spelling in escaped if len(spelling) >= _SHORTEST_SPELLING)}
