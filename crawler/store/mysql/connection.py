"""Engines and connections. Of several members, a new connection always finds the primary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import pymysql
from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql

from crawler.store.mysql import errors
from crawler.store.mysql.address import Address, Member, parse_address
from crawler.store.mysql.driver import Session, open_session

CONNECT_TIMEOUT = 10.0
MEMBER_TIMEOUT = 3.0  # shorter, since another member may be waiting

_addresses: WeakKeyDictionary[Engine, Address] = WeakKeyDictionary()
_last_primary: dict[tuple[Member, ...], Member] = {}


class Dialect(MySQLDialect_pymysql):
    supports_statement_cache = True

    def on_connect(self) -> None:  # type: ignore[override]
        """The stock dialect sends `SET NAMES`, which would undo the session's collation."""


registry.register("mysql.crawler", __name__, "Dialect")


def open_engine(address: Address | str, read_timeout: float | None = None) -> Engine:
    """An engine without a pool. It connects on first use, and anew for each `connect()`."""
    parsed = parse_address(address) if isinstance(address, str) else address
    engine = create_engine(
        "mysql+crawler://",
        creator=lambda: connect(parsed, read_timeout),
        poolclass=NullPool,
        hide_parameters=True,
    )
    _addresses[engine] = parsed
    return engine


def address_of(engine: Engine) -> Address:
    return _addresses[engine]


def connect(address: Address, read_timeout: float | None = None, **options: Any) -> Session:
    """A driver's connection, with autocommit off. `options` go to PyMySQL."""
    if len(address.members) == 1:
        session = open_session(address, address.members[0], CONNECT_TIMEOUT, **options)
    else:
        session = _connect_to_primary(address, **options)
    session.set_read_timeout(read_timeout)
    return session


def create_database(address: Address) -> None:
    name = address.database.replace("`", "``")
    with connect(replace(address, database="")) as session:
        session.fetch_all(f"CREATE DATABASE IF NOT EXISTS `{name}` CHARACTER SET utf8mb4")


def _connect_to_primary(address: Address, **options: Any) -> Session:
    reasons: list[str] = []
    refusal: pymysql.MySQLError | None = None
    for member in sorted(address.members, key=lambda member: member != _last_primary.get(address.members)):
        session = None
        try:
            session = open_session(address, member, MEMBER_TIMEOUT, **options)
            reason = _why_not_primary(session)
        except pymysql.MySQLError as error:
            reason = errors.network_reason(error)
            if not errors.is_disconnect(error):
                refusal = error
        if session and reason is None:
            _last_primary[address.members] = member
            return session
        if session:
            session.close()
        reasons.append(f"{member}: {reason}")
    raise refusal or pymysql.OperationalError(
        errors.UNREACHABLE, f"no writable primary; {'; '.join(reasons)}"
    )


def _why_not_primary(session: Session) -> str | None:
    variables = dict(
        session.fetch_all(
            "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'group_replication_group_name')"
        )
    )
    if variables["read_only"] != "OFF":
        return "read-only"
    if not variables.get("group_replication_group_name"):
        return None
    # A restarted member is writable before it rejoins, and what is written there never reaches the group.
    members = session.fetch_all(
        "SELECT member_id = @@server_uuid, member_state, member_role"
        " FROM performance_schema.replication_group_members"
    )
    session.rollback()
    return why_not_group_primary(members)


def why_not_group_primary(members: Sequence[tuple[int, str, str]]) -> str | None:
    """Of each member as the asked one sees it: whether it is that one, its state and its role."""
    if (1, "ONLINE", "PRIMARY") not in members:
        return "not in the group"
    if 2 * sum(state == "UNREACHABLE" for _, state, _ in members) >= len(members):
        return "cut off from the majority"
    return None
