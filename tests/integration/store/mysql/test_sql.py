"""Any text comes back from a real server as it went in, by each way that `Sql` sends it."""

from datetime import datetime

import pytest

from crawler.store.mysql.sql import Sql, fit
from tests.support.sites.texts import texts


@pytest.fixture
def sql(database):
    with database.engine.connect() as connection:
        sql = Sql(connection)
        sql.run("CREATE TEMPORARY TABLE t (id BIGINT PRIMARY KEY, text LONGTEXT) CHARACTER SET utf8mb4")
        yield sql


def stored(sql):
    return sql.column("SELECT text FROM t ORDER BY id")


def test_bound_values(sql):
    for text in texts(1):
        query = "SELECT :text, :text IN :listed, :text IN :other"
        assert sql.rows(query, text=text, listed=["x", text], other=[text + " "]) == [(text, 1, 0)]


def test_each_branch_of_a_union_has_its_own_values(sql):
    assert sql.union([("SELECT :text, '100%'", {"text": text}) for text in texts(5)]) == [
        (text, "100%") for text in texts(5)
    ]
    assert sql.union([]) == []


def test_insert_upsert_and_update(sql):
    sql.insert("INSERT INTO t", enumerate(texts(2)))
    assert stored(sql) == texts(2)
    sql.upsert("t", ("id", "text"), enumerate(texts(3)))
    assert stored(sql) == texts(3)
    values = [None, *texts(4)[:-1]]
    sql.update("t", {"text": "TEXT CHARACTER SET utf8mb4"}, list(enumerate(values)))
    assert stored(sql) == values


def test_an_insert_that_needs_several_statements(sql):
    values = [f"{number}'\\😀" * 50_000 for number in range(12)]
    sql.insert("INSERT INTO t", enumerate(values))
    assert stored(sql) == values


def test_other_values(sql):
    moment, data = datetime(2020, 1, 2, 3, 4, 5, 6000), bytes(range(256))
    query = "SELECT :data, :empty, CAST(:moment AS DATETIME(3)), :large, :small, :yes, 1 IN :nothing"
    rows = sql.rows(
        query, data=data, empty=b"", moment=moment, large=2**63 - 1, small=1e-7, yes=True, nothing=[]
    )
    assert rows == [(data, b"", moment, 2**63 - 1, 1e-7, 1, None)]
    assert sql.column("SELECT :text", text=fit("a\ud800\0bcd", 4)) == ["a?\ufffdb"]


def test_delete_waits_for_no_other_row(database):
    other = database.connect().cursor()
    database.execute("INSERT INTO crawler_inbox (id, kind) VALUES (1, 'settle'), (3, 'settle')")
    other.execute("INSERT INTO crawler_inbox (id, kind) VALUES (2, 'settle')")
    with database.engine.connect() as connection:
        sql = Sql(connection)
        sql.run("SET innodb_lock_wait_timeout = 1")
        sql.delete("crawler_inbox", "id", [1, 3])
        assert sql.rows("SELECT id FROM crawler_inbox") == []
