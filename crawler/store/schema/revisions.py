"""Alembic, configured in code. Importing it is slow, so only a real migration comes here."""

import io
import re

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from crawler.store.schema import bundle
from crawler.store.schema.state import VERSION_TABLE

_CREATE_VERSION_TABLE = re.compile(rf"CREATE TABLE {VERSION_TABLE}\b")


class _Statements(io.StringIO):
    """Alembic writes each statement, and each of its remarks, in one call."""

    def __init__(self) -> None:
        super().__init__()
        self.statements: list[str] = []

    def write(self, text: str) -> int:
        statement = text.strip().removesuffix(";").rstrip()
        if not statement.startswith("-- Running") and not _CREATE_VERSION_TABLE.match(statement):
            self.statements.append(statement)
        return len(text)


def run_revisions(connection: Connection) -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def revision_statements(current: str | None, collation: str) -> list[str]:
    """What `run_revisions` would send to a database that is at revision `current`."""
    config = _config()
    config.attributes["collation"] = collation
    config.output_buffer = output = _Statements()
    command.upgrade(config, f"{current}:head" if current else "head", sql=True)
    return output.statements


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(bundle.ROOT / "migrations").replace("%", "%%"))
    return config
