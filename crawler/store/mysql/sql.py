"""Running SQL that is written as SQL. Each `:name` in a statement is a bound parameter."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import orjson
import pymysql
from sqlalchemy import Connection, CursorResult, text
from sqlalchemy.dialects import mysql

from crawler.model.errors import CrawlerError
from crawler.store.mysql.errors import PACKET_TOO_LARGE
from crawler.store.mysql.literals import literals

_DIALECT = mysql.dialect(paramstyle="format")
_LISTS = (list, tuple, set, frozenset, dict)
_ROWS_PER_UPDATE = 250
_STATEMENT_CHARS = 1_000_000
_USUAL_PACKET, _SMALLEST_PACKET = 2**24, 2**18  # bytes of max_allowed_packet
_AS_IT_IS = {"no_parameters": True}


class Sql:
    """A list, set or dict as a value serves `IN :name`. An empty one matches nothing."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def run(self, statement: str, **values: object) -> int:
        """Returns the number of rows matched."""
        return self._execute([(statement, values)]).rowcount

    def rows(self, statement: str, **values: object) -> Sequence[Any]:
        return self._execute([(statement, values)]).fetchall()

    def column(self, statement: str, **values: object) -> list[Any]:
        return [row[0] for row in self.rows(statement, **values)]

    def many_rows(self, columns: str, rest: str, **values: object) -> list[list[Any]]:
        """`SELECT columns rest`, in no order. As one JSON value, since the driver takes 2 µs for each column.

        On MariaDB, group_concat_max_len must hold them.
        """
        packed = self.column(f"SELECT JSON_ARRAYAGG(JSON_ARRAY({columns})) {rest}", **values)[0]
        return orjson.loads(packed) if packed else []

    # For a statement with `IN :keys` and any number of keys: it runs for each piece of them, or not at all.

    def run_for(self, keys: Collection[Any], statement: str, **values: object) -> None:
        for part in batched(keys):
            self.run(statement, keys=part, **values)

    def rows_for(self, keys: Collection[Any], statement: str, **values: object) -> list[Any]:
        return [row for part in batched(keys) for row in self.rows(statement, keys=part, **values)]

    def set_for(self, keys: Collection[Any], statement: str, **values: object) -> set[Any]:
        """The values of the first column."""
        return {row[0] for row in self.rows_for(keys, statement, **values)}

    def union(self, branches: Sequence[tuple[str, Mapping[str, object]]]) -> Sequence[Any]:
        """The rows of many queries, each with values of its own, in one round trip."""
        return self._execute(branches).fetchall() if branches else []

    def insert(self, head: str, rows: Iterable[Sequence[Any]], tail: str = "") -> None:
        """Runs `head VALUES rows tail`, in as many statements as the size needs. No rows, no statement."""
        for chunk in _chunks(map(literals, rows), self._statement_chars):
            self._run_bulk(f"{head} VALUES ({'),('.join(chunk)}) {tail}")

    def run_on_json(self, statement: str, rows: Collection[Any]) -> None:
        """`:rows` stands for them as a JSON array, which is far quicker to write than VALUES.

        It runs as often as the size needs. No rows, no statement.
        """
        before, _, after = statement.partition(":rows")
        texts = (orjson.dumps(row).decode() for row in rows)
        for chunk in _chunks(texts, self._statement_chars):
            self._run_bulk(before + literals([f"[{','.join(chunk)}]"]) + after)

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
        for part in batched(rows, _ROWS_PER_UPDATE):
            self.run_on_json(
                f"UPDATE JSON_TABLE(:rows, '$[*]' COLUMNS ({columns})) v "
                f"STRAIGHT_JOIN {table} t FORCE INDEX (PRIMARY) ON t.id = v.id SET {changes}",
                part,
            )

    def delete(self, table: str, key: str, ids: Collection[int], index: str = "PRIMARY") -> None:
        """A join, since with `IN` the server may scan a small table, and wait for rows that others hold."""
        for part in batched(ids):
            self.run(
                "DELETE t FROM JSON_TABLE(:ids, '$[*]' COLUMNS (id BIGINT PATH '$')) v "
                f"STRAIGHT_JOIN {table} t FORCE INDEX ({index}) ON t.{key} = v.id",
                ids=orjson.dumps(part).decode(),
            )

    def read_clock(self) -> datetime:
        """The database's clock, which all machines share."""
        moment: datetime = self.column("SELECT UTC_TIMESTAMP(6)")[0]
        return moment

    @property
    def packet_limit(self) -> int:
        return int(self.connection.info.get("packet_limit", _USUAL_PACKET))

    @property
    def _statement_chars(self) -> int:
        return min(_STATEMENT_CHARS, self.packet_limit // 5)  # a character may take four bytes

    def _run_bulk(self, statement: str) -> None:
        # The server would hang up, which looks like an outage.
        if 4 * len(statement) > self.packet_limit and len(statement.encode()) >= self.packet_limit:
            raise pymysql.OperationalError(PACKET_TOO_LARGE, "The row is larger than max_allowed_packet")
        self.connection.exec_driver_sql(statement, execution_options=_AS_IT_IS)

    def _execute(self, branches: Sequence[tuple[str, Mapping[str, object]]]) -> CursorResult[Any]:
        statements, parameters = [], []
        for branch, values in branches:
            statement, bound = bind(branch, values)
            statements.append(statement)
            parameters += bound
        return self.connection.exec_driver_sql(" UNION ALL ".join(statements), [tuple(parameters)])


def bind(statement: str, values: Mapping[str, object]) -> tuple[str, list[object]]:
    """In the driver's style, with a value for each %s."""
    compiled, names = _compiled(statement)
    return compiled, [_parameter(values[name]) for name in names]


@lru_cache(maxsize=512)
def _compiled(statement: str) -> tuple[str, Sequence[str]]:
    """With the names of its parameters in order."""
    compiled = text(statement).compile(dialect=_DIALECT)
    return compiled.string, compiled.positiontup or ()


def _parameter(value: object) -> object:
    return (tuple(value) or (None,)) if isinstance(value, _LISTS) else value


def _chunks(rows: Iterable[str], most_chars: int) -> Iterator[list[str]]:
    """A row that is larger than that goes alone."""
    chunk: list[str] = []
    size = 0
    for row in rows:
        if chunk and size + len(row) > most_chars:
            yield chunk
            chunk, size = [], 0
        chunk.append(row)
        size += len(row) + 3
    if chunk:
        yield chunk


def note_packet_limit(connection: Connection) -> None:
    """From now on, this connection's bulk statements fit the server's limit."""
    connection.info["packet_limit"] = limit = Sql(connection).column("SELECT @@max_allowed_packet")[0]
    if limit < _SMALLEST_PACKET:
        raise CrawlerError(f"The server's max_allowed_packet is {limit:,} bytes: raise it to 16 MiB or more.")


def assignments(columns: Iterable[str]) -> str:
    """For SET: each column takes the parameter of its own name."""
    return ", ".join(f"{column} = :{column}" for column in columns)


def fit(text: str | None, length: int) -> str | None:
    """Text from a page, made into something that a column of that length accepts."""
    if text is None:
        return None
    text = text[:length]
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()  # lone surrogates
    return text.replace("\0", "\ufffd")


def batched(items: Collection[Any], size: int = 2000) -> Iterator[list[Any]]:
    """Pieces for `IN` lists. A very long list makes the server give up its index and scan the table."""
    listed = list(items)
    for start in range(0, len(listed), size):
        yield listed[start : start + size]
