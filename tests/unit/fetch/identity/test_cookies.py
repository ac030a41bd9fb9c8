import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.fetch.identity.cookies import MAX_COOKIES, MAX_JAR_BYTES, Jar
from crawler.model.http import Headers

NOW = 1_700_000_000  # 14 November 2023
URL = "http://www.site.co.uk/"


def give(jar, *lines, url=URL):
    jar.accept(url, Headers(("Set-Cookie", line) for line in lines))
    return jar


def new_jar(state=None):
    return Jar(state, clock=lambda: NOW)


@pytest.mark.parametrize(
    ("set_at", "line", "asked_at", "sent"),
    [
        (URL, "a=1", "https://www.site.co.uk:8443/x", True),
        (URL, "a=1", "http://sub.www.site.co.uk/", False),
        (URL, "a=1; Domain=.SITE.co.uk", "http://other.site.co.uk/", True),
        (URL, "a=1; Domain=site.co.uk", "http://notsite.co.uk/", False),
        (URL, "a=1; Domain=co.uk", URL, False),
        (URL, "a=1; Domain=other.site.co.uk", "http://other.site.co.uk/", False),
        ("http://127.0.0.1:81/", "a=1", "http://127.0.0.1:81/", True),
        ("http://127.0.0.1/", "a=1; Domain=127.0.0.1", "http://127.0.0.1/", True),
        ("http://127.0.0.1/", "a=1; Domain=0.0.1", "http://127.0.0.1/", False),
        ("http://[::1]:81/", "a=1", "http://[::1]:81/", True),
        ("http://localhost/", "a=1; Domain=localhost", "http://localhost/", True),
        (URL + "docs/page?x=/y", "a=1", URL + "docs?z", True),
        (URL + "docs/page", "a=1; Path=relative", URL + "other", False),
        (URL, "a=1; Path=/docs", URL + "docs/x", True),
        (URL, "a=1; Path=/docs", URL + "docsx", False),
        (URL, "a=1; Path=/docs/", URL + "docs", False),
        (URL, "a=1; secure", URL, False),
        (URL, " a = 1 ; Secure; HttpOnly; SameSite=Lax", "https://www.site.co.uk/", True),
        (URL, "a=1; Max-Age=0", URL, False),
        (URL, "a=1; Max-Age=soon", URL, True),
        (URL, "a=1; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT", URL, True),
        (URL, "a=1; Expires=Thu, 01-Jan-70 00:00:01 GMT", URL, False),
        (URL, "a=1; Expires=Mon Nov 13 00:00:00 2023", URL, False),
        (URL, "a=1; Expires=Wednesday, 15-Nov-23 00:00:00 GMT", URL, True),
        (URL, "a=1; Expires=31 Feb 2001 00:00:00", URL, True),
        (URL, "a=1\rEvil: 1", URL, False),
        (URL, "a=" + "1" * 4096, URL, False),
    ],
    ids=lambda value: str(value)[:45],
)
def test_where_a_cookie_goes(set_at, line, asked_at, sent):
    assert give(new_jar(), line, url=set_at).header(asked_at) == ("a=1" if sent else None)


def test_order_is_by_path_and_then_age_even_through_sorted_json():
    jar = give(new_jar(), "z=1", 'a="x y=\xe9"', "deep=3; Path=/p", "z=2", "bare")
    state = json.loads(json.dumps(jar.take_changes(), sort_keys=True))
    assert jar.header(URL + "p") == new_jar(state).header(URL + "p") == 'deep=3; z=2; a="x y=\xe9"; bare'


def test_a_cookie_expires():
    state = give(new_jar(), "a=1; Max-Age=60").take_changes()
    assert [Jar(state, lambda age=age: NOW + age).header(URL) for age in (59, 62)] == ["a=1", None]


def test_changes_are_a_merge_patch():
    state = give(new_jar(), "a=1", "b=2; Max-Age=9000").take_changes()
    jar = Jar(state, lambda: NOW + 5)
    assert give(jar, "a=1", "b=2; Max-Age=9000", "never=; Max-Age=0").take_changes() == {}
    patch = give(jar, "a=; Max-Age=-1", "c=3").take_changes()
    assert (len(patch), list(patch.values()).count(None), jar.take_changes()) == (2, 1, {})
    assert new_jar(state | patch).header(URL) == "b=2; c=3"


@pytest.mark.parametrize("size", [1, 2000])
def test_a_full_jar_keeps_the_session_and_the_newest(size):
    jar = give(new_jar(), "session=1")
    for number in range(300):
        give(jar, f"page{number}={'x' * size}")
    header = jar.header(URL)
    assert header.startswith("session=1; ")
    assert "page299=" in header
    assert header.count("=") <= MAX_COOKIES
    assert len(header) <= MAX_JAR_BYTES


def test_state_that_was_edited_badly_is_ignored():
    assert new_jar({"a": 1, "b": ["x"], "c": [1] * 7}).header(URL) is None


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["=", ";", "Expires=", "Max-Age=", "Domain=", "Path=/", "9" * 999]) | st.text())
)
def test_no_header_raises_or_yields_a_line_break(pieces):
    header = give(new_jar(), "".join(pieces)).header(URL) or ""
    assert not {"\r", "\n", "\0"} & set(header)
