"""Comparing schemas, and breaking off a migration."""

from sqlalchemy import event

from crawler.store.mysql.connection import open_engine


class Interrupted(BaseException):
    """Like Ctrl-C, it makes SQLAlchemy drop the connection."""


def interrupted_at(text, url):
    """An engine that goes no further than the first statement that holds `text`."""
    engine = open_engine(url)

    @event.listens_for(engine, "before_cursor_execute")
    def interrupt(connection, cursor, statement, *rest):
        if text in statement:
            connection.invalidate()
            raise Interrupted

    return engine


def table_names(database):
    return set(database.column("SHOW TABLES"))


def shape(database):
    """All that a migration makes, without what differs between two databases anyway."""
    queries = (
        "table_name, column_name, column_type, collation_name, is_nullable, column_default, extra"
        " FROM information_schema.columns WHERE table_schema",
        "table_name, index_name, seq_in_index, column_name"
        " FROM information_schema.statistics WHERE table_schema",
        "trigger_name, event_object_table, action_timing, event_manipulation, sql_mode, collation_connection"
        " FROM information_schema.triggers WHERE event_object_schema",
        "table_name, security_type, collation_connection FROM information_schema.views WHERE table_schema",
    )
    return [set(database.rows(f"SELECT {query} = DATABASE()")) for query in queries]
