"""Rows as CSV and JSON Lines, in UTF-8. Page text stays text in a spreadsheet and on a terminal."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import IO, Any

import orjson

from crawler.rules.cells import UNSAFE, as_text, csv_line
from crawler.store.mysql.query import Column, Kind, Rows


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
    """Returns the number of rows, as all writers do."""
    line = partial(csv_line, raw=raw, is_terminal=output.isatty())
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
