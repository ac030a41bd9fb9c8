"""Rows as Parquet, a row group at a time. Needs the optional pyarrow."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from crawler.cli.output.formats import distinct_names
from crawler.model.errors import CrawlerError
from crawler.store.mysql.query import Column, Kind, Rows

_GROUP_ROWS = 50_000
_GROUP_CHARACTERS = 32_000_000
_TYPES = {
    Kind.INTEGER: pa.int64(),
    Kind.UNSIGNED: pa.uint64(),
    Kind.FLOAT: pa.float64(),
    Kind.DATE: pa.date32(),
    Kind.DATETIME: pa.timestamp("us", tz="UTC"),
    Kind.JSON: pa.string(),
    Kind.BYTES: pa.binary(),
    Kind.TEXT: pa.string(),
}


def write_parquet(result: Rows, output: IO[bytes]) -> int:
    schema = pa.schema(zip(distinct_names(result.columns), map(_type_of, result.columns), strict=True))
    count = 0
    with pq.ParquetWriter(output, schema, compression="zstd") as writer:
        for group in _groups(result.rows):
            arrays = list(map(_array, result.columns, zip(*group, strict=True)))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            count += len(group)
    return count


def _type_of(column: Column) -> Any:
    # The widest decimal that common readers take.
    return pa.decimal128(38, min(column.scale, 38)) if column.kind is Kind.DECIMAL else _TYPES[column.kind]


def _array(column: Column, values: tuple[Any, ...]) -> Any:
    try:
        if column.kind is Kind.DATETIME:
            return pa.array(values, pa.string()).cast(pa.timestamp("us")).cast(_type_of(column))
        if column.kind is Kind.DATE:
            return pa.array(values, pa.string()).cast(_type_of(column))
        return pa.array(values, _type_of(column))
    except pa.ArrowInvalid as error:
        raise CrawlerError(f"Column {column.name} does not fit Parquet ({error}): CAST it AS CHAR.") from None


def _groups(rows: Iterable[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    group: list[tuple[Any, ...]] = []
    size = 0
    for row in rows:
        group.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(group) == _GROUP_ROWS or size > _GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group
