import socket
from dataclasses import replace

import pytest
from sqlalchemy.exc import DBAPIError

from crawler.model.errors import CrawlerError
from crawler.store.mysql.address import Member
from crawler.store.mysql.connection import open_engine
from crawler.store.mysql.driver import ServerVersion
from crawler.store.mysql.errors import explain, is_disconnect, is_lock_conflict, mysql_errno


@pytest.fixture
def closed_port():
    with socket.socket() as bound:  # bound but not listening, so nobody else takes it
        bound.bind(("127.0.0.1", 0))
        yield Member(*bound.getsockname())


def ask(address, sql="SELECT 1", **options):
    with open_engine(address, **options).connect() as connection:
        return tuple(connection.exec_driver_sql(sql).one())


def failure(address, sql="SELECT 1", **options):
    with pytest.raises(DBAPIError) as raised:
        ask(address, sql, **options)
    return raised.value


def test_session(database):
    sql = "SELECT 'a' = 'A', 'a' = 'a ', '😀', @@time_zone, @@autocommit, @@sql_mode"
    *facts, mode = ask(database.url, sql)
    assert facts == [0, 0, "😀", "+00:00", 0]
    assert {"ONLY_FULL_GROUP_BY", "STRICT_ALL_TABLES"} <= set(mode.split(","))


def test_a_transaction_sees_later_commits(database):
    with database.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT COUNT(*) FROM url").scalar() == 0
        database.execute("INSERT INTO url (url) VALUES ('a')")
        assert connection.exec_driver_sql("SELECT COUNT(*) FROM url").scalar() == 1


def test_awkward_password(database):
    assert ask(database.create_user("SELECT", password="p@ß/:%41 '日本").url) == (1,)


def test_refusals_become_one_sentence_without_the_password(database, closed_port):
    user = database.create_user("SELECT ON url", password="hunter2")
    cases = [
        (replace(user, password="hunter2x"), "SELECT 1", "check the name and the password", False),
        (replace(user, members=(closed_port,)), "SELECT 1", "Cannot reach .* .Connection refused", True),
        (user, "SELECT * FROM setting", "lacks a grant.*SELECT command denied", False),
        (replace(database.address, database="no_such"), "SELECT 1", "no database 'no_such'", False),
        (database.address, "SELECT * FROM missing", "crawler migrate", False),
    ]
    for address, sql, words, is_worth_retrying in cases:
        error = failure(address, sql)
        assert is_disconnect(error) == is_worth_retrying
        with pytest.raises(CrawlerError, match=words) as raised:
            raise explain(error, address)
        assert "hunter2" not in f"{raised.value} {error}"
        assert "\n" not in str(raised.value)


def test_a_killed_connection_is_a_disconnect(database):
    with database.engine.connect() as connection:
        database.execute(f"KILL {connection.exec_driver_sql('SELECT CONNECTION_ID()').scalar()}")
        with pytest.raises(DBAPIError) as raised:
            connection.exec_driver_sql("SELECT 1")
    assert is_disconnect(raised.value)


def test_a_group_that_changes_its_primary_is_waited_for(database):
    assert is_disconnect(failure(database.address, "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 3098"))


def test_read_timeout(database):
    assert is_disconnect(failure(database.address, "SELECT SLEEP(30)", read_timeout=0.1))


def test_a_server_that_never_greets_is_given_up(database, monkeypatch):
    monkeypatch.setattr("crawler.store.mysql.connection.CONNECT_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert is_disconnect(failure(replace(database.address, members=(Member(*silent.getsockname()),))))


def test_lock_conflict(database):
    database.connect().cursor().execute("SELECT * FROM setting FOR UPDATE")
    with database.engine.connect() as connection, pytest.raises(DBAPIError) as raised:
        connection.exec_driver_sql("SET innodb_lock_wait_timeout = 1")
        connection.exec_driver_sql("UPDATE setting SET delay = 2")
    assert (mysql_errno(raised.value), is_lock_conflict(raised.value)) == (1205, True)
    assert not is_disconnect(raised.value)


def test_dead_members_are_passed_over(database, closed_port):
    assert ask(replace(database.address, members=(closed_port, *database.address.members))) == (1,)
    assert mysql_errno(failure(replace(database.address, members=(closed_port, closed_port)))) == 2003


def test_tls_is_used_when_it_is_demanded_and_never_dropped(database, tmp_path):
    import trustme

    cipher = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"
    required = replace(database.address, ssl_mode="required")
    if not ask(replace(database.address, ssl_mode="preferred"), cipher)[1]:  # a server without TLS
        assert mysql_errno(failure(required)) == 2026
        return
    assert ask(required, cipher)[1]
    assert not ask(replace(required, ssl_mode="disabled"), cipher)[1]
    user = database.create_user("SELECT")
    database.execute(f"ALTER USER '{user.user}'@'%' REQUIRE SSL")
    assert ask(user, cipher)[1]
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    distrusting = replace(required, ssl_mode="verify_ca", ssl_ca=str(tmp_path / "other.pem"))
    error = failure(distrusting)
    assert "No TLS connection" in str(explain(error, distrusting))
    assert not is_disconnect(error)


@pytest.mark.parametrize(
    ("greeting", "is_supported"),
    [
        ("5.7.44-log", False),
        ("8.0.22", False),
        ("8.0.23-0ubuntu0.20.04.1", True),
        ("9.6.0", True),
        ("5.5.5-10.6.18-MariaDB", False),
        ("5.5.5-10.11.6-MariaDB-0+deb12u1", True),
        ("11.4.2-MariaDB", True),
    ],
)
def test_supported_versions(greeting, is_supported):
    assert ServerVersion.parse(greeting).is_supported == is_supported
