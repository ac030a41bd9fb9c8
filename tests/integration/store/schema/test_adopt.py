from datetime import datetime

import pytest

from crawler.model.errors import CrawlerError
from crawler.store.mysql.script import split_statements
from crawler.store.schema.migrate import ensure_schema, migrate, migration_sql
from tests.support.schema import Interrupted, interrupted_at, table_names

FAILED_AT = datetime(2020, 1, 2, 3, 4, 5)


def make_classic(database, charset="utf8mb3", time_type="TIMESTAMP NULL", failed_at=FAILED_AT):
    for statement in (
        "CREATE TABLE url (id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, url VARCHAR(255) NOT NULL UNIQUE,"
        f" title VARCHAR(255)) CHARSET {charset}",
        f"CREATE TABLE crawler_queue (id INT UNSIGNED, fail_cnt INT DEFAULT 0, failed_at {time_type})",
        "CREATE TRIGGER update_crawler_queue AFTER INSERT ON url FOR EACH ROW"
        " INSERT INTO crawler_queue (id) VALUES (NEW.id)",
        "INSERT INTO url VALUES (3, 'http://a.test/é', 'Café'), (7, 'http://a.test/new', NULL),"
        " (8, 'http://a.test/retry', NULL), (20, 'http://a.test/lost', NULL)",
        "DELETE FROM crawler_queue WHERE id IN (3, 20)",
    ):
        database.execute(statement)
    database.execute("INSERT INTO crawler_queue VALUES (8, 2, %s), (99, 0, NULL)", failed_at)


def assert_adopted(database, title="Café"):
    assert database.rows("SELECT id, url, title, state, fail_cnt, final_id FROM url ORDER BY id") == [
        (3, "http://a.test/é", title, "done", 0, 3),
        (7, "http://a.test/new", None, "queued", 0, None),
        (8, "http://a.test/retry", None, "queued", 2, None),
        (20, "http://a.test/lost", None, "failed", 0, 20),
    ]
    queue = database.rows("SELECT id, fail_cnt, failed_at FROM crawler_queue ORDER BY id")
    assert queue == [(7, 0, None), (8, 2, FAILED_AT)]
    new_id = database.insert("INSERT INTO url (url) VALUES ('http://a.test/later')")
    assert new_id > 20
    assert database.value("SELECT MAX(id) FROM crawler_queue") == new_id
    assert database.value("SELECT COUNT(*) FROM classic_url") == 4


def test_adoption_survives_interruption_at_every_step(empty_database):
    make_classic(empty_database)
    with pytest.raises(CrawlerError, match="run `crawler migrate`"):
        ensure_schema(empty_database.engine, embedded=False)
    for place in (
        "TO adopting_url",
        "DROP TRIGGER IF EXISTS update_crawler_queue",
        "CREATE TABLE IF NOT EXISTS crawler_queue",
        "SELECT q.id, q.fail_cnt",
        "TO classic_url",
        "REPLACE INTO crawler_view (name) ",
    ):
        with pytest.raises(Interrupted):
            migrate(interrupted_at(place, empty_database.url))
    migrate(empty_database.engine)
    assert_adopted(empty_database)


def test_latin1_tables_and_unix_times_by_the_printed_script(empty_database):
    make_classic(empty_database, "latin1", "INT UNSIGNED", 1577934245)
    empty_database.execute(
        "UPDATE url SET title = %s WHERE id = 3", "日本".encode()
    )  # as old clients wrote it
    empty_database.execute("INSERT INTO url VALUES (2, 'http://a.test/', 'Café')")
    for statement in split_statements(migration_sql(empty_database.engine).splitlines(keepends=True)):
        empty_database.execute(statement)
    assert empty_database.value("SELECT title FROM url WHERE id = 2") == "Café"
    empty_database.execute("DELETE FROM url WHERE id = 2")
    empty_database.execute("DELETE FROM classic_url WHERE id = 2")
    assert_adopted(empty_database, "日本")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("CREATE TABLE host (id INT PRIMARY KEY)", "already holds `host`"),
        ("ALTER TABLE url ADD note TEXT", "already holds `crawler_queue`, .*`url`"),
        (
            "CREATE TABLE tag (id INT UNSIGNED PRIMARY KEY, FOREIGN KEY (id) REFERENCES url (id))",
            "from `tag`",
        ),
        ("CREATE TRIGGER mine BEFORE UPDATE ON url FOR EACH ROW SET NEW.id = OLD.id", "trigger `mine`"),
    ],
)
def test_what_cannot_be_kept_stops_it(empty_database, statement, cause):
    make_classic(empty_database)
    empty_database.execute(statement)
    before = table_names(empty_database)
    with pytest.raises(CrawlerError, match=cause):
        migrate(empty_database.engine)
    assert table_names(empty_database) == before
