"""The SQL in the docs and in sql/, for tests that run it as it stands there."""

import re
import secrets
from contextlib import contextmanager
from pathlib import Path

from crawler.store.mysql.script import split_statements
from tests.support.database import Database

ROOT = Path(__file__).resolve().parents[2]
ROLES = ("submitter", "analyst", "worker")


def statements(text):
    return list(split_statements(text.splitlines(keepends=True)))


def code_blocks(document, heading, language="sql"):
    """The blocks of docs/`document` from `## heading` to the next such heading."""
    return re.findall(rf"^```{language}\n(.*?)^```", _section(document, heading), re.M | re.S)


@contextmanager
def accounts(database):
    """Applies sql/grants.sql, and gives a Database for an account of each role.

    Roles belong to the whole server, so their names get a suffix.
    """
    suffix = secrets.token_hex(4)
    roles = {name: f"crawler_{name}_{suffix}" for name in ROLES}
    script = (ROOT / "sql" / "grants.sql").read_text()
    users = {}
    try:
        for statement in statements(re.sub(rf"crawler_({'|'.join(ROLES)})\b", lambda m: roles[m[1]], script)):
            database.execute(statement)
        for name, role in roles.items():
            address = database.create_user()
            database.execute(f"GRANT {role} TO {address.user}")
            database.execute(
                f"SET DEFAULT ROLE {role} {'FOR' if database.is_mariadb else 'TO'} {address.user}"
            )
            users[name] = Database(address)
        yield users
    finally:
        for user in users.values():
            user.end_test()
        for role in roles.values():
            database.execute(f"DROP ROLE IF EXISTS {role}")


def result_tables(document, heading):
    """The rows of each table under the heading, as lists of text, with the header first."""
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "---" not in line]
        for table in re.findall(r"(?:^\|.*\n)+", _section(document, heading), re.M)
    ]


def _section(document, heading):
    text = (ROOT / "docs" / document).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
