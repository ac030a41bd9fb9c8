"""Alembic's entry point, for `crawler migrate` and for `alembic upgrade head` with CRAWLER_DB set."""

import os
from contextlib import nullcontext

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from crawler.model.errors import CrawlerError
from crawler.store.mysql.connection import address_of, open_engine
from crawler.store.mysql.errors import explain
from crawler.store.schema import migrate
from crawler.store.schema.state import VERSION_TABLE

attributes = context.config.attributes


def print_revisions() -> None:
    attributes.setdefault("collation", migrate.EITHER_COLLATION)
    # With the driver's own style of parameters, each `%` would be printed twice.
    context.configure(dialect_name="mysql", dialect_opts={"paramstyle": "named"}, version_table=VERSION_TABLE)
    context.run_migrations()


def run_revisions(connection: Connection) -> None:
    attributes["collation"] = migrate.collation_of(connection)
    context.configure(connection=connection, version_table=VERSION_TABLE)
    context.run_migrations()
    connection.commit()


def plan(connection: Connection) -> migrate.Plan:
    """Planning runs alembic once more, which takes the global `context` away when it ends."""
    context.configure(dialect_name="mysql")
    environment = context.get_context().environment_context
    assert environment
    try:
        return migrate.plan_migration(connection)
    finally:
        environment.__enter__()


def run_for_alembic_command() -> None:
    if not os.environ.get("CRAWLER_DB"):
        raise CrawlerError("Set CRAWLER_DB to mysql://user:password@host:port/name.")
    engine = open_engine(os.environ["CRAWLER_DB"])
    command = getattr(context.config.cmd_opts, "cmd", None)
    is_upgrade = not command or command[0].__name__ == "upgrade"
    try:
        with (
            engine.connect() as connection,
            migrate.migration_lock(connection),
            migrate.around_revisions(connection, plan(connection)) if is_upgrade else nullcontext(),
        ):
            run_revisions(connection)
    except DBAPIError as error:
        raise explain(error, address_of(engine)) from None


if context.is_offline_mode():
    print_revisions()
elif "connection" in attributes:
    run_revisions(attributes["connection"])
else:
    try:
        run_for_alembic_command()
    except CrawlerError as error:
        raise CommandError(str(error)) from None
