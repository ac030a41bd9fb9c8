"""The dashboard's sessions: they cannot write, and the server ends a statement that runs too long."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.exc import DBAPIError

from crawler.store.address import Address
from crawler.store.connection import mysql_errno, open_engine
from crawler.store.sql import Sql


def read_only_engine(address: Address) -> Engine:
    engine = open_engine(address)

    @event.listens_for(engine, "connect")
    def forbid_writes(session: Any, record: object) -> None:
        session.fetch_all("SET SESSION TRANSACTION READ ONLY")

    return engine


@contextmanager
def reading(engine: Engine, seconds: float) -> Iterator[Sql]:
    """`seconds` is the limit of each statement."""
    with engine.connect() as connection:
        session: Any = connection.connection.driver_connection
        session.set_read_timeout(seconds + 5)  # for a server that has frozen
        limit = (
            f"max_statement_time = {seconds}"
            if session.version.is_mariadb
            else f"max_execution_time = {round(seconds * 1000)}"
        )
        session.fetch_all(f"SET autocommit = 1, {limit}")
        yield Sql(connection)


def ran_too_long(error: BaseException) -> bool:
    return mysql_errno(error) in (1969, 3024)


def connection_id(sql: Sql) -> int:
    return int(sql.column("SELECT CONNECTION_ID()")[0])


def cancel(engine: Engine, connection: int) -> None:
    with suppress(DBAPIError), reading(engine, 1) as sql:  # it may have ended by itself
        sql.run(f"KILL {connection}")
