"""What goes on the wire, and what is made of the answer."""

import gzip

import pytest

from crawler.model.errors import ErrorCode
from crawler.model.http import Response
from tests.support.fetching import fetch

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def test_response_is_handed_over_as_sent(fetcher, any_site):
    body = gzip.compress(b"text")
    fields = [("Content-Encoding", "gzip"), ("Set-Cookie", "a=1"), ("X", "\xe9\x85"), ("set-cookie", "b=2")]
    url = any_site.route("/", 404, fields, body)
    response = fetch(fetcher, url)
    assert (response.url, response.status, response.reason) == (url, 404, "Not Found")
    assert (response.body, response.cut, response.address) == (body, None, "127.0.0.1")
    assert response.headers.fields[:4] == fields
    assert response.http_version == "HTTP/1.1"
    assert response.duration > 0


def test_target_goes_out_byte_for_byte(fetcher, site):
    targets = [
        "/a%7Eb%2fc/%zz?%41=%",
        "/i.php?/b/9/&z=1&a=2",
        "/svc?",
        "//x//y",
        "/a|b[1]^?{c}`\\",
        "/a;b=..;",
    ]
    for target in targets:
        fetch(fetcher, site.url(target))
    assert site.targets() == targets


def test_only_host_and_the_given_headers_are_sent(fetcher, site, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login user password secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    site.route("/", headers={"Set-Cookie": "a=1"})
    fetch(fetcher, site.url(), headers={"User-Agent": "one", "X-Empty": "", "Cookie": "\xe9=1"})
    fetch(fetcher, f"http://user:secret@{site.host}/")
    assert [hit.headers for hit in site.log] == [
        {"host": site.host, "user-agent": "one", "x-empty": "", "cookie": "\xe9=1"},
        {"host": site.host},
    ]


def test_a_header_cannot_start_another(fetcher, site):
    headers = {"A": "1\r\nEvil: 1", "B": "2\n\nGET /x", "C\r\nEvil": "3", "D": "\0爬", "Host": "other"}
    fetch(fetcher, site.url(), headers=headers)
    expected = f"GET / HTTP/1.1\r\nHost: {site.host}\r\nA: 1  Evil: 1\r\nB: 2  GET /x\r\nD: 爬\r\n\r\n"
    assert [hit.head for hit in site.log] == [expected.encode()]


@pytest.mark.parametrize("url", ["http://{}/a b", "http://{}/\r\nX: 1", "ftp://{}/", "http://{}99999/"])
def test_a_url_that_is_not_canonical_is_refused(fetcher, site, url):
    assert fetch(fetcher, url.format(site.host)).code is ErrorCode.INVALID_URL
    assert site.connections == 0


@pytest.mark.parametrize("status", [302, 401, 417, 503])
def test_nothing_is_followed_or_repeated(fetcher, site, status):
    headers = {"Location": "http://[bad/\xe9", "Retry-After": "0", "WWW-Authenticate": "Basic"}
    assert fetch(fetcher, site.route("/", status, headers)).status == status
    assert site.targets() == ["/"]


@pytest.mark.parametrize(
    ("data", "body", "cut"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nuntil close", b"until close", None),
        (b"HTTP/1.1 200\nContent-Length: 2\n\nlf", b"lf", None),
        (b"HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + OK + b"\r\nok", b"ok", None),
        (OK + b"X: y\r\n" * 500 + b"Content-Length: 2\r\n\r\nok", b"ok", None),
        (OK + b"Bad Name: y\r\nContent-Length: 2\r\n\r\nok and more", b"ok", None),
        (OK + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nok", b"ok", None),
        (CHUNKED + b"2;x=y\r\nab\r\n1\r\nc\r\n0\r\nTrailer: t\r\n\r\n", b"abc", None),
        (OK + b"Content-Length: 1\r\n" + CHUNKED[len(OK) :] + b"2\r\nab\r\n0\r\n\r\n", b"ab", None),
        (OK + b"Content-Length: 5000\r\n\r\nshort", b"short", ErrorCode.TRUNCATED),
        (OK + b"Content-Length: 5\r\n\r\n", b"", ErrorCode.TRUNCATED),
        (CHUNKED + b"12\r\n<title>Cut</title>\r\n", b"<title>Cut</title>", ErrorCode.TRUNCATED),
        (CHUNKED + b"ff\r\nhalf", b"half", ErrorCode.TRUNCATED),
        (CHUNKED + b"2\r\nab\r\nzz\r\njunk", b"ab", ErrorCode.TRUNCATED),
        (CHUNKED + b"2\r\nab\r\n-5\r\njunk", b"ab", ErrorCode.TRUNCATED),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_framing(fetcher, any_site, data, body, cut):
    response = fetch(fetcher, any_site.raw("/", data))
    assert isinstance(response, Response), response
    assert (response.status, response.body, response.cut) == (200, body, cut)
    assert response.headers.get("link") is None


def test_a_line_without_a_colon_is_skipped_once_libcurl_has_refused_it(fetcher, site, engine):
    url = site.raw("/", OK + b"junk\r\nX: a\r\n\r\n")
    if engine == "curl":
        assert fetch(fetcher, url).code is ErrorCode.BAD_RESPONSE
    assert fetch(fetcher, url).headers.fields == [("X", "a")]


def test_folded_header(fetcher, site):
    response = fetch(fetcher, site.raw("/", OK + b"X: a\r\n\t b\r\nY: c\r\n\r\n"))
    assert response.headers.fields == [("X", "a b"), ("Y", "c")]


@pytest.mark.parametrize("status", [b"204", b"304"])
def test_a_status_without_a_body_does_not_wait_for_one(fetcher, site, status):
    response = fetch(fetcher, site.raw("/", b"HTTP/1.1 %s X\r\nContent-Length: 9\r\n\r\n" % status, False))
    assert (response.status, response.body, response.cut) == (int(status), b"", None)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", ErrorCode.CONNECTION_LOST),
        (OK + b"Content-Ty", ErrorCode.CONNECTION_LOST),
        (b"SSH-2.0-\x1b[31mOpenSSH\r\n", ErrorCode.BAD_RESPONSE),
        (b"HTTP/1.1 abc\r\n\r\n", ErrorCode.BAD_RESPONSE),
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", ErrorCode.BAD_RESPONSE),
        (OK + b"X: " + b"y" * 200_000 + b"\r\n\r\n", ErrorCode.BAD_RESPONSE),
        (OK + (b"X: " + b"y" * 1000 + b"\r\n") * 200 + b"\r\n", ErrorCode.BAD_RESPONSE),
        (b"HTTP/1.1 100 Go\r\n\r\n" * 20_000, ErrorCode.BAD_RESPONSE),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_no_usable_answer(fetcher, site, data, code):
    failure = fetch(fetcher, site.raw("/", data))
    assert failure.code is code
    assert site.host in failure.message
    assert failure.message.isprintable()
    assert site.targets() == ["/"]


def test_a_bug_in_the_plan_ends_only_that_flight(fetcher, site):
    url = site.page("/")
    assert fetch(fetcher, url, plan_body=lambda status, headers: 1 / 0).code is ErrorCode.INTERNAL
    assert fetch(fetcher, url).status == 200
