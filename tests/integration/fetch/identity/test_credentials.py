import json

import pytest

from crawler.fetch.identity.credentials import load_credentials
from crawler.model.errors import CrawlerError
from crawler.model.http import Headers
from crawler.model.options import AccessOptions

SECRET = "s3cret/t0ken+value"


@pytest.fixture
def load(tmp_path):
    def load(toml=None, cookies=None, variable="", typed=()):
        for name, text in (("access.toml", toml), ("cookies", cookies)):
            (tmp_path / name).write_text(text or "")
        options = AccessOptions(
            tmp_path / "access.toml" if toml else None,
            (tmp_path / "cookies",) if cookies and not toml else (),
        )
        return load_credentials(options, {"CRAWLER_CREDENTIALS": variable}, typed)

    return load


def netscape(domain, subdomains="FALSE", expires=0):
    line = f"#HttpOnly_{domain}\t{subdomains}\t/\tFALSE\t{expires}\tsid\t{SECRET}"
    return f"# Netscape HTTP Cookie File\r\n\r\n{line}\r\n"


def receivers(credentials, *origins):
    jars = {origin: credentials.private_jar(origin + "/") for origin in origins}
    return [origin for origin, jar in jars.items() if jar and SECRET in (jar.header(origin + "/") or "")]


def test_none(load):
    credentials = load()
    assert not credentials
    assert (credentials.headers_for("http://a.com/"), credentials.private_jar("http://a.com/")) == ({}, None)
    assert credentials.redact(b"text") == b"text"


def test_headers_go_to_their_exact_origin(load):
    credentials = load(f"""
        ["https://API.a.com:443/"]
        bearer = "{SECRET}"
        headers = {{ X-Key = "k" }}
        ["http://b.com:81"]
        basic = "Aladdin:open sesame"
    """)
    assert credentials.headers_for("https://api.a.com/x") == {
        "Authorization": f"Bearer {SECRET}",
        "X-Key": "k",
    }
    assert credentials.headers_for("http://b.com:81/") == {
        "Authorization": "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="
    }
    others = "http://api.a.com https://api.a.com:444 https://a.com https://api.a.com@c.com http://b.com"
    assert not any(credentials.headers_for(origin + "/") for origin in others.split())
    assert credentials.private_jar("https://www.a.com/") is credentials.private_jar("https://api.a.com/")
    assert credentials.private_jar("https://c.com/") is None
    assert SECRET not in repr(credentials) + repr(vars(credentials.private_jar("https://a.com/")))


@pytest.mark.parametrize(
    ("variable", "headers"),
    [
        ("https://a.com Bearer t", {"Authorization": "Bearer t"}),
        (
            "https://a.com basic u:p\nhttps://a.com X-Key: a b",
            {"Authorization": "Basic dTpw", "X-Key": "a b"},
        ),
        ('"https://a.com".bearer = "t"', {"Authorization": "Bearer t"}),
    ],
)
def test_from_the_environment(load, variable, headers):
    assert load(variable=variable).headers_for("https://a.com/") == headers


def test_a_cookie_header_goes_through_the_jar(load):
    credentials = load(variable=f"https://a.com cookie: x=1; sid={SECRET}")
    assert credentials.headers_for("https://a.com/") == {}
    assert receivers(credentials, "https://a.com", "http://a.com") == ["https://a.com"]


A, B = "http://127.0.0.1:8001", "http://127.0.0.1:8002"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"cookies": netscape("127.0.0.1")}, ["http://127.0.0.1"]),
        ({"cookies": netscape("127.0.0.1"), "typed": ["127.0.0.1:8001", "a.com"]}, [A, "http://127.0.0.1"]),
        ({"cookies": netscape("127.0.0.1:8001"), "typed": ["127.0.0.1:8002"]}, [A]),
        ({"cookies": netscape("127.0.0.1"), "toml": f'["{A}"]\ncookies = "cookies"'}, [A]),
        ({"cookies": netscape("127.0.0.1:8001"), "variable": f"{B} bearer t"}, [A]),
        ({"cookies": netscape("127.0.0.1:8001", expires=1)}, []),
        ({"cookies": netscape("a.com")}, ["https://a.com"]),
        ({"cookies": netscape("a.com", "TRUE")}, ["https://a.com", "https://www.a.com"]),
        ({"cookies": netscape(".a.com:81", "TRUE"), "typed": ["app.a.com"]}, []),
        (
            {"cookies": netscape(".a.com"), "typed": ["app.a.com"]},
            [f"https://{x}a.com" for x in ("", "www.", "app.")],
        ),
    ],
)
def test_which_origins_get_a_cookie_from_a_file(load, arguments, expected):
    origins = (B, A, "http://127.0.0.1", "https://a.com", "https://www.a.com", "https://app.a.com")
    assert receivers(load(**arguments), *origins) == expected


def test_a_withheld_cookie_is_reported_once(load, caplog):
    assert receivers(load(cookies=netscape("127.0.0.1")), A, A) == []
    assert [A in message and SECRET not in message for message in caplog.messages] == [True]


def test_storage_state(load):
    token = "eyJ0eXAiOiJKV1Qi.e30.c2ln"
    state = {
        "cookies": [{"name": "sid", "value": SECRET, "domain": "127.0.0.1", "path": "/", "expires": -1}],
        "origins": [{"origin": A, "localStorage": [{"name": "auth", "value": f'{{"jwt":"{token}"}}'}]}],
    }
    credentials = load(cookies=json.dumps(state))
    assert receivers(credentials, A, B) == [A]
    assert (list(credentials.local_storage(A)), credentials.local_storage(B)) == (["auth"], {})
    assert credentials.redact(token.encode()) == b"*" * len(token)


def test_a_rotated_cookie_stays_as_private_as_the_first(load):
    credentials = load(cookies=netscape("127.0.0.1:8001"))
    jar = credentials.private_jar(A + "/")
    jar.accept(A + "/", Headers([("Set-Cookie", "sid=rotated-value"), ("Set-Cookie", "last=some-page")]))
    jar.accept(B + "/", Headers([("Set-Cookie", "b=1")]))
    assert (jar.header(A + "/"), jar.header(B + "/")) == ("sid=rotated-value; last=some-page", "b=1")
    assert jar.take_changes() == {}
    assert credentials.redact(b"rotated-value some-page") == b"************* some-page"


def test_echoes_are_blanked_in_their_usual_spellings(load):
    lines = (f"bearer {SECRET}", "Accept: application/json", "X-Mode: 1")
    credentials = load(variable="\n".join([*(f"{A} {line}" for line in lines), f"{B} basic me:p<ss&wörd"]))
    echoes = [
        SECRET,
        "s3cret%2Ft0ken%2Bvalue",
        "s3cret\\/t0ken+value",
        "p&lt;ss&amp;wörd",
        "bWU6cDxzcyZ3w7ZyZA==",
    ]
    for echo in map(str.encode, echoes):
        assert credentials.redact(b"<" + echo + b">") == b"<" + b"*" * len(echo) + b">"
    assert credentials.redact(b"Bearer application/json 1 me") == b"Bearer application/json 1 me"


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        ({"toml": f'["https://a.com"]\nbearer = {SECRET}'}, "access.toml, line 2"),
        ({"toml": f'\n\n["https://a.com"]\n"{SECRET}" = "x"'}, "access.toml, line 3"),
        ({"toml": f'bearer = "{SECRET}"'}, "access.toml, line 1"),
        ({"toml": f'["https://a.com"]\nbearer = "{SECRET}\\r\\nX: 1"'}, "access.toml, line 1"),
        ({"toml": f'["https://a.com"]\nbearer = "{SECRET}"\nbasic = "a:b"'}, "only one of"),
        ({"toml": '["https://b.com"]\ncookies = "cookies"', "cookies": netscape("a.com")}, "no cookie for"),
        ({"toml": '["https://b.com"]\ncookies = "missing"'}, "missing cannot be read"),
        ({"variable": SECRET}, "CRAWLER_CREDENTIALS, line 1"),
        ({"variable": f"https://a.com {SECRET}"}, "CRAWLER_CREDENTIALS, line 1"),
        ({"variable": f"https://a.com/path bearer {SECRET}"}, "no path"),
        ({"variable": f"https://a.com basic {SECRET}"}, "USER:PASSWORD"),
        ({"variable": f"https://a.com Host: {SECRET}"}, "cannot be set"),
        ({"cookies": netscape("a.com").replace("\t", " ")}, "cookies, line 3"),
        ({"cookies": netscape("a.com", expires="inf")}, "cookies, line 3"),
        ({"cookies": "# nothing\n"}, "holds no cookies"),
        ({"cookies": f'{{"cookies":\n[{SECRET}'}, "cookies, line 2"),
        ({"cookies": json.dumps({"cookies": [{"value": SECRET}]})}, "cookies, cookie 1"),
    ],
)
def test_errors_name_the_place_and_no_secret(load, arguments, place):
    with pytest.raises(CrawlerError, match=place) as raised:
        load(**arguments)
    assert "s3cret" not in str(raised.value)
