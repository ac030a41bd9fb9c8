"""Take over the classic tables: url(id, url, title), crawler_queue(id, fail_cnt, failed_at) and a trigger.

They are renamed at one stroke, copied in one transaction once the new tables stand, and renamed again. So
their names tell a second attempt where the first one stopped, and the originals are never changed.
"""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from crawler.model.errors import CrawlerError
from crawler.store.mysql.driver import SQL_MODE
from crawler.store.schema.preflight import existing_tables, existing_triggers
from crawler.store.schema.state import run

_CLASSIC_COLUMNS = {"url": {"id", "url", "title"}, "crawler_queue": {"id", "fail_cnt", "failed_at"}}
_TRIGGER = "update_crawler_queue"
_MAX_TITLE_CHARS = 1000
_NO_TITLE = "The classic crawler dequeued this URL without a title; set its state to queued to fetch it."


class _Column(NamedTuple):
    data_type: str
    charset: str | None


@dataclass(frozen=True, slots=True)
class Adoption:
    tables: tuple[str, ...]  # under their present names
    set_aside: list[str]  # before the revisions
    copy: list[str]  # after them


def plan_adoption(connection: Connection, collation: str) -> Adoption | None:
    """None if there are no classic tables. Reads only."""
    tables = existing_tables(connection)
    prefix = "adopting_" if "adopting_url" in tables else ""
    columns = {name: _columns(connection, prefix + name) for name in _CLASSIC_COLUMNS}
    if any(
        set(columns[name]) != wanted or tables[prefix + name] == "VIEW"
        for name, wanted in _CLASSIC_COLUMNS.items()
    ):
        return None
    present = tuple(prefix + name for name in _CLASSIC_COLUMNS)
    triggers = {name for name, table in existing_triggers(connection).items() if table in present}
    set_aside = [f"DROP TRIGGER IF EXISTS {_TRIGGER}"] if _TRIGGER in triggers else []
    if not prefix:
        _refuse_losses(connection, set(tables), triggers)
        set_aside.insert(0, _rename("", "adopting_"))
    return Adoption(present, set_aside, _copy(columns["url"], columns["crawler_queue"], collation))


def _columns(connection: Connection, table: str) -> dict[str, _Column]:
    rows = run(
        connection,
        "SELECT column_name, data_type, character_set_name FROM information_schema.columns"
        f" WHERE table_schema = DATABASE() AND table_name = '{table}'",
    )
    return {name.lower(): _Column(data_type, charset) for name, data_type, charset in rows}


def _refuse_losses(connection: Connection, tables: set[str], triggers: set[str]) -> None:
    """Triggers and foreign keys would follow the old tables to their new names, and silently stop working."""
    referring = run(
        connection,
        "SELECT DISTINCT table_name FROM information_schema.key_column_usage"
        " WHERE referenced_table_schema = DATABASE() AND referenced_table_name IN ('url', 'crawler_queue')"
        " AND table_name <> 'crawler_queue'",
    )
    backups = {f"classic_{name}" for name in _CLASSIC_COLUMNS}
    problems = [
        *(f"drop the trigger `{name}`" for name in sorted(triggers - {_TRIGGER})),
        *(f"drop the foreign key from `{name}`" for (name,) in referring),
        *(f"rename the table `{name}`" for name in sorted(tables & backups)),
    ]
    too_long = f"SELECT COUNT(*) FROM url WHERE CHAR_LENGTH(title) > {_MAX_TITLE_CHARS}"
    if count := run(connection, too_long)[0][0]:
        problems.append(f"shorten the {count} titles of over {_MAX_TITLE_CHARS} characters")
    if count := run(connection, "SELECT COUNT(*) - COUNT(DISTINCT CAST(url AS BINARY)) FROM url")[0][0]:
        problems.append(f"delete the {count} rows whose URL is NULL or stands there twice")
    if problems:
        raise CrawlerError(
            f"Nothing was changed: to have the classic tables adopted, {' and '.join(problems)}."
        )


def _copy(url: dict[str, _Column], queue: dict[str, _Column], collation: str) -> list[str]:
    is_counted = queue["failed_at"].data_type not in ("datetime", "timestamp", "date")
    failed_at = (
        "FROM_UNIXTIME(NULLIF(failed_at, 0))" if is_counted else "IF(YEAR(failed_at), failed_at, NULL)"
    )
    # The classic queue may hold an id twice, or the id of a URL that is gone.
    waiting = (
        f"(SELECT id, COALESCE(MAX(fail_cnt), 0) AS fail_cnt, MAX({failed_at}) AS failed_at"
        " FROM adopting_crawler_queue GROUP BY id)"
    )
    has_no_result = "q.id IS NULL AND old.title IS NULL"
    url_text = _text("old.url", url["url"], collation, may_hold_utf8=url["url"].charset is None)
    title = _text(
        "old.title", url["title"], collation, may_hold_utf8=url["title"].charset in (None, "latin1")
    )
    return [
        # Not strict, since trying whether bytes are UTF-8 raises a warning. An id of 0 stays 0.
        "SET @crawler_worker = 1, sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
        "START TRANSACTION",
        f"""INSERT INTO url (id, url, title, state, error_code, error, fail_cnt, final_id)
SELECT old.id, {url_text}, {title},
  CASE WHEN q.id IS NOT NULL THEN 'queued' WHEN old.title IS NULL THEN 'failed' ELSE 'done' END,
  IF({has_no_result}, 'no_result', NULL), IF({has_no_result}, '{_NO_TITLE}', NULL),
  COALESCE(q.fail_cnt, 0), IF(q.id IS NULL, old.id, NULL)
FROM adopting_url old LEFT JOIN {waiting} q ON q.id = old.id
WHERE NOT EXISTS (SELECT 1 FROM url copied WHERE copied.id = old.id AND copied.url = {url_text})""",
        f"""INSERT INTO crawler_queue (id, fail_cnt, failed_at)
SELECT q.id, q.fail_cnt, q.failed_at FROM {waiting} q JOIN adopting_url old ON old.id = q.id
WHERE NOT EXISTS (SELECT 1 FROM crawler_queue copied WHERE copied.id = q.id)""",
        "COMMIT",
        f"SET @crawler_worker = NULL, sql_mode = '{SQL_MODE}'",
        _rename("adopting_", "classic_"),
    ]


def _text(name: str, column: _Column, collation: str, may_hold_utf8: bool) -> str:
    """Old clients wrote UTF-8 into Latin-1 and binary columns. Real Latin-1 is hardly ever valid UTF-8."""
    text = f"CONVERT({name if column.charset else f'CONVERT({name} USING latin1)'} USING utf8mb4)"
    if may_hold_utf8:
        as_utf8 = f"CONVERT(CAST({name} AS BINARY) USING utf8mb4)"
        text = f"IF(CAST({as_utf8} AS BINARY) = CAST({name} AS BINARY), {as_utf8}, {text})"
    return f"{text} COLLATE {collation}"


def _rename(old: str, new: str) -> str:
    return "RENAME TABLE " + ", ".join(f"{old}{name} TO {new}{name}" for name in _CLASSIC_COLUMNS)
