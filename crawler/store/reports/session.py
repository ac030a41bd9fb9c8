"""The dashboard's sessions: they cannot write, and the server ends a statement that runs too long."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, event

from crawler.store.mysql.address import Address
from crawler.store.mysql.connection import open_engine
from crawler.store.mysql.errors import mysql_errno
from crawler.store.mysql.sql import Sql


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
        session.fetch_all(f"SET autocommit = 1, {time_limit(seconds)}")
        yield Sql(connection)


def ran_too_long(error: BaseException) -> bool:
    return mysql_errno(error) in (1969, 3024)


def time_limit(seconds: float) -> str:
    """An assignment for SET. Each server skips the other's half."""
    return f"/*!80000 max_execution_time = {round(seconds * 1000)} */ /*M! max_statement_time = {seconds} */"


def like_literally(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)
