"""Rows as CSV and JSON Lines, in UTF-8. Page text stays text in a spreadsheet and on a terminal."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import IO, Any

import orjson

from crawler.cli.terminal import UNSAFE, printable
from crawler.store.query import Column, Kind, Rows

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(?:[.,][0-9]+)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
# Also what other locales' spreadsheets split at, or a cell could begin in the middle of a title.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$')


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def distinct_names(columns: list[Column]) -> list[str]:
    """A join can give two columns one name; the second becomes `name_2`."""
    taken = {column.name for column in columns}
    names: list[str] = []
    for column in columns:
        name, number = column.name, 1
        while name in names or (number > 1 and name in taken):
            number += 1
            name = f"{column.name}_{number}"
        names.append(name)
    return names


def write_csv(result: Rows, output: IO[bytes], raw: bool = False) -> int:
    """NULL is an empty cell, and empty text is `""`. Returns the number of rows, as all writers do."""
    is_terminal = output.isatty()

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return "" if value is None else as_text(value)
        return text_cell(value)

    def text_cell(value: str) -> str:
        if not raw:
            if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
                value = "'" + value
            value = _CONTROL.sub(lambda found: printable(found[0]), value)
        if is_terminal:
            value = printable(value)
        return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value

    def line(values: Any) -> bytes:
        return ((",".join(map(cell, values)) or '""') + "\n").encode()  # readers skip a blank line

    output.write(line(column.name for column in result.columns))
    return _write_lines(result, output, line)


def write_jsonl(result: Rows, output: IO[bytes]) -> int:
    names = distinct_names(result.columns)
    nested = [name for name, column in zip(names, result.columns, strict=True) if column.kind is Kind.JSON]

    def line(values: Any) -> bytes:
        record = dict(zip(names, values, strict=True))
        for name in nested:
            record[name] = _parse_json(record[name])
        text = orjson.dumps(record, default=_json_default).decode()
        return (UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n").encode()

    return _write_lines(result, output, line)


def _write_lines(result: Rows, output: IO[bytes], line: Callable[[Any], bytes]) -> int:
    count = 0
    for row in result.rows:
        output.write(line(row))
        count += 1
    return count


def _parse_json(text: str | None) -> Any:
    try:
        return text and orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _json_default(value: Any) -> Any:
    return orjson.Fragment(as_text(value)) if isinstance(value, Decimal) else as_text(value)
