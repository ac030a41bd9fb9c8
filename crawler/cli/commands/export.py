"""`crawler export`."""

import codecs
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import click

from crawler.api.database import Location
from crawler.cli.database import connected, database_options
from crawler.cli.output.formats import write_csv, write_jsonl
from crawler.cli.output.terminal import counted, note
from crawler.model.errors import CrawlerError
from crawler.store.mysql.errors import mysql_errno
from crawler.store.mysql.query import QuerySession, Rows
from crawler.store.mysql.script import split_statements

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}
_TABLE_NAME = re.compile(r"[\w$]+(?:\.[\w$]+)?")
_READ_ONLY_TRANSACTION = 1792
_ONLY_READS = "An export needs a table or one query that reads: run other statements with `crawler sql`."


@click.command()
@click.argument("source", metavar="TABLE_OR_QUERY")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="Default: by the name of the output, else csv.",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="A file, replaced only once the export is whole. Default: standard output.",
)
@click.option("--raw", is_flag=True, help="CSV: leave formulas and control characters as they are.")
@click.option("--bom", is_flag=True, help="CSV: begin with the mark by which Excel knows UTF-8.")
@database_options
def export(source: str, form: str | None, output: Path, raw: bool, bom: bool, location: Location) -> None:
    """Write a table, a view or a query as CSV, JSON Lines or Parquet."""
    form = form or _FORMATS.get(output.suffix.lower(), "csv")
    query, write = _query(source), _writer(form, raw)
    with (
        _opened(output) as file,
        connected(location, migrate=location.address is None) as database,
        closing(QuerySession(database.address, read_only=True)) as session,
    ):
        if form == "parquet" and file.isatty():
            raise CrawlerError("Parquet is not for a terminal: name a file with --output.")
        result = _first_rows(session, query)
        if bom and form == "csv":
            file.write(codecs.BOM_UTF8)
        count = write(result, file)
    if str(output) != "-":
        note(f"Wrote {counted(count, 'row')} to {output}.")


def _query(source: str) -> str:
    if _TABLE_NAME.fullmatch(source):
        return f"SELECT * FROM `{source.replace('.', '`.`')}`"
    statements = list(split_statements(source.splitlines(keepends=True)))
    if len(statements) != 1:
        raise CrawlerError(_ONLY_READS)
    return statements[0]


def _first_rows(session: QuerySession, query: str) -> Rows:
    try:
        result = next(session.run(query))
    except Exception as error:
        if mysql_errno(error) != _READ_ONLY_TRANSACTION:
            raise
        result = None
    if not isinstance(result, Rows):
        raise CrawlerError(_ONLY_READS)
    return result


def _writer(form: str, raw: bool) -> Callable[[Rows, IO[bytes]], int]:
    if form == "csv":
        return functools.partial(write_csv, raw=raw)
    if form == "jsonl":
        return write_jsonl
    try:
        from crawler.cli.output.parquet import write_parquet
    except ModuleNotFoundError:
        raise CrawlerError("Parquet needs pyarrow: run `pip install pyarrow`.") from None
    return write_parquet


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if str(path) == "-":
        yield sys.stdout.buffer
    elif path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout or a pipe
        with path.open("wb") as file:
            yield file
    else:
        draft = path.with_name(f".{path.name[:50]}.{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
            draft.replace(path)
        except OSError as error:
            raise CrawlerError(f"Cannot write {path}: {error.strerror or error}.") from error
        finally:
            if draft.exists():
                draft.unlink()
