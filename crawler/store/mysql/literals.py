"""Rows as SQL text, for bulk statements alone. The driver takes three times as long to bind the same values.

It is safe because every session has utf8mb4, and an sql_mode without NO_BACKSLASH_ESCAPES.
"""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any


def literals(values: Iterable[Any]) -> str:
    """With commas between them."""
    return ",".join([_WRITERS.get(type(value), _quoted)(value) for value in values])


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


_WRITERS: dict[type, Callable[[Any], str]] = {
    int: str,
    float: repr,
    bool: lambda value: "1" if value else "0",
    type(None): lambda value: "NULL",
    bytes: lambda value: (
        f"x'{value.hex()}'" if len(value) < 1000 else f"FROM_BASE64('{b64encode(value).decode()}')"
    ),
    datetime: lambda value: f"'{value}'",
}
