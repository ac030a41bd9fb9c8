"""Running SQL that is written as SQL. Each `{name}` in a statement is filled with an escaped value.

A batch holds tens of thousands of values, and the driver's escaping would cost more than parsing the pages.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection

_STATEMENT_CHARS = 1_000_000  # far below max_allowed_packet, whose default is 16 MiB on MariaDB
_UNPARAMETERISED = {"no_parameters": True}


def quote(text: str) -> str:
    """Safe because every session has utf8mb4 and an sql_mode without NO_BACKSLASH_ESCAPES."""
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _listed(values: Collection[Any]) -> str:
    return "(" + ",".join([_LITERALS.get(type(value), _other)(value) for value in values]) + ")"


def _other(value: object) -> str:
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, Collection):
        return _listed(value) if value else "(NULL)"
    raise TypeError(f"{type(value).__name__} has no SQL literal")


_LITERALS: dict[type, Callable[[Any], str]] = {
    str: quote,
    int: str,
    float: repr,
    bool: lambda value: "1" if value else "0",
    type(None): lambda value: "NULL",
    bytes: lambda value: f"x'{value.hex()}'",
    datetime: lambda value: f"'{value}'",
}


def literal(value: object) -> str:
    """A collection becomes a list in brackets, for IN or VALUES."""
    return _LITERALS.get(type(value), _other)(value)


def fill(statement: str, **values: object) -> str:
    if not values:
        return statement
    return statement.format_map({name: literal(value) for name, value in values.items()})


def fit(text: str | None, length: int) -> str | None:
    """Text from a page, made into something that a column of that length accepts."""
    if text is None:
        return None
    text = text[:length]
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()  # lone surrogates
    return text.replace("\0", "\ufffd")


class Sql:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def run(self, statement: str, **values: object) -> int:
        """Returns the number of rows matched."""
        return self._execute(fill(statement, **values)).rowcount  # type: ignore[no-any-return]

    def rows(self, statement: str, **values: object) -> Sequence[Any]:
        return self._execute(fill(statement, **values)).fetchall()  # type: ignore[no-any-return]

    def column(self, statement: str, **values: object) -> list[Any]:
        return [row[0] for row in self.rows(statement, **values)]

    def insert(self, head: str, rows: Iterable[Sequence[Any]], tail: str = "") -> None:
        """Runs `head VALUES rows tail`, in as many statements as the size needs. No rows, no statement."""
        self.insert_literals(head, map(_listed, rows), tail)

    def insert_literals(self, head: str, rows: Iterable[str], tail: str = "") -> None:
        for chunk in _chunks(rows):
            self._execute(f"{head} VALUES {chunk} {tail}")

    def upsert(
        self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], keys: int = 1
    ) -> None:
        """The first `keys` columns are the primary key."""
        changes = ", ".join(f"{column} = VALUES({column})" for column in columns[keys:])
        self.insert(f"INSERT INTO {table} ({', '.join(columns)})", rows, f"ON DUPLICATE KEY UPDATE {changes}")

    def update(self, table: str, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """Gives each row its own values. A row is its id, then a value for each column in `types`."""
        columns = ", ".join(
            f"{column} {kind} PATH '$[{index}]'"
            for index, (column, kind) in enumerate({"id": "BIGINT", **types}.items())
        )
        changes = ", ".join(f"t.{column} = v.{column}" for column in types)
        for start in range(0, len(rows), 250):
            document = quote(orjson.dumps(rows[start : start + 250]).decode())
            self._execute(
                f"UPDATE JSON_TABLE({document}, '$[*]' COLUMNS ({columns})) v "
                f"STRAIGHT_JOIN {table} t FORCE INDEX (PRIMARY) ON t.id = v.id SET {changes}"
            )

    def delete(self, table: str, key: str, ids: Collection[int]) -> None:
        """A join, since with `IN` the server may scan a small table, and wait for rows that others hold."""
        for part in batched(ids):
            self._execute(
                f"DELETE t FROM JSON_TABLE('{part}', '$[*]' COLUMNS (id BIGINT PATH '$')) v "
                f"STRAIGHT_JOIN {table} t FORCE INDEX (PRIMARY) ON t.{key} = v.id"
            )

    def _execute(self, statement: str) -> Any:
        return self.connection.exec_driver_sql(statement, execution_options=_UNPARAMETERISED)


def _chunks(rows: Iterable[str]) -> Iterator[str]:
    chunk: list[str] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += len(row)
        if size > _STATEMENT_CHARS:
            yield ",".join(chunk)
            chunk, size = [], 0
    if chunk:
        yield ",".join(chunk)


def batched(items: Collection[Any], size: int = 2000) -> Iterator[list[Any]]:
    """Pieces for `IN` lists. A very long list makes the server give up its index and scan the table."""
    listed = list(items)
    for start in range(0, len(listed), size):
        yield listed[start : start + size]
