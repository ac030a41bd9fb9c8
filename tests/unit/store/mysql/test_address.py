import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.model.errors import CrawlerError
from crawler.store.mysql.address import Address, Member, parse_address, parse_dbi


@pytest.mark.parametrize("scheme", ["mysql", "mysql+pymysql", "mariadb", "MySQL"])
def test_reads_every_part(scheme):
    assert parse_address(f"{scheme}://ann:pw@db.test:3307/crawl") == Address(
        (Member("db.test", 3307),), "crawl", "ann", "pw"
    )


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        ("p%40ss%2F", "p@ss/"),
        ("p@ss", "p@ss"),
        ("a/b?c#d:e", "a/b?c#d:e"),
        ("a@b/c?d", "a@b/c?d"),
        ("100%", "100%"),
    ],
)
def test_passwords_may_be_encoded_or_not(typed, password):
    address = parse_address(f"mysql://ann:{typed}@db.test/crawl")
    assert (address.password, address.server, address.database) == (password, "db.test:3306", "crawl")


def test_an_at_sign_in_an_option_does_not_end_the_account():
    address = parse_address("mysql://ann:pw@db.test/crawl?ssl-ca=/home/ann@corp/ca.pem")
    assert (address.password, address.ssl_ca) == ("pw", "/home/ann@corp/ca.pem")


def test_several_members():
    assert parse_address("mysql://u@a:1,b,[::1]:3/d").members == (("a", 1), ("b", 3306), ("::1", 3))


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("charset=utf8", None),
        ("ssl-mode=VERIFY_IDENTITY", "verify_identity"),
        ("ssl=true", "required"),
        ("ssl_disabled=1", "disabled"),
        ("ssl_ca=/ca.pem", "verify_ca"),
        ("ssl_ca=/ca.pem&ssl_verify_identity=true", "verify_identity"),
        ("ssl_cert=/me.pem&ssl_key=/me.key", "required"),
    ],
)
def test_tls_options(options, mode):
    assert parse_address(f"mysql://u@h/d?{options}").ssl_mode == mode


@pytest.mark.parametrize(
    ("source", "url"),
    [
        ("dbi:mysql:crawl;password=a=b", "mysql://:a%3Db@localhost:3306/crawl"),
        ("DBI:mysql:database=crawl;host=h;port=7;user=ann;", "mysql://ann@h:7/crawl"),
        ("dbi:MariaDB:crawl:h:7", "mysql://h:7/crawl"),
        ("dbi:mysql:crawl;mysql_socket=/run/m.sock", "mysql://localhost:3306/crawl?unix_socket=/run/m.sock"),
        ("dbi:mysql:crawl;mysql_ssl=1", "mysql://localhost:3306/crawl?ssl_mode=required"),
    ],
)
def test_dbi(source, url):
    assert parse_dbi(source).url == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("postgres://ann:hunter2@h/d", "must look like"),
        ("mysql://ann:hunter2@h", "names no database"),
        ("mysql://ann:hunter2/d", "bad host or port"),
        ("mysql://ann:hunter2@h:99999/d", "bad host or port"),
        ("mysql://ann:hunter2@h/d?hunter2=1", "unknown option"),
        ("mysql://ann:hunter2@h/d?ssl_mode=maybe", "must be one of"),
        ("dbi:mysql:d;password=a;hunter2", "has no `=`"),
    ],
)
def test_errors_name_the_cause_but_no_password(text, cause):
    with pytest.raises(CrawlerError, match=cause) as raised:
        parse_address(text)
    assert "hunter2" not in str(raised.value)


def test_only_url_shows_the_password():
    address = parse_address("mysql://ann:hunter2@h/d")
    assert str(address) == "mysql://ann:***@h:3306/d"
    assert "hunter2" not in repr(address)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.text(), st.text(min_size=1), st.none() | st.text(min_size=1))
def test_url_reads_back(user, password, database, socket):
    address = Address((Member("h"), Member("::1", 7)), database, user, password, socket)
    assert parse_address(address.url) == address
