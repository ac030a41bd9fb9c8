"""Records that only a search form leads to."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.servers.site import page

_REGIONS, _STATES, _WORDS = ("north", "south", "east & west"), ("new", "used"), ("lathe", "Säge", "drill bit")
_RECORDS = [(word, region, state) for word in _WORDS for region in _REGIONS for state in _STATES]
_FORMS = """
<form action="/search"><input type="search" name="q" value="{q}"><input type="hidden" name="lang" value="en">
  <select name="region"><option value="">Choose<option>north<option>south<option>east &amp; west</select>
  <input type="radio" name="state" value="new"><input type="radio" name="state" value="used">
  <button>Search</button></form>
<form action="/subscribe" method="post"><input name="email">
  <input type="hidden" name="csrf" value="token"></form>
<form action="/login"><input name="user"><input type="password" name="password"></form>
"""


def catalogue(site):
    """A record is listed only when all three fields name it. Each page repeats the forms."""

    def answer(hit):
        parts = urlsplit(hit.target)
        if parts.path.startswith("/record/"):
            return page(" ".join(_RECORDS[int(parts.path.rpartition("/")[2])]))
        query = parse_qs(parts.query)
        asked = tuple(query.get(name, [""])[0] for name in ("q", "region", "state"))
        links = [f"/record/{number}" for number, record in enumerate(_RECORDS) if record == asked]
        return page("Search", links, _FORMS.format(q=asked[0]))

    site.fallback(answer)
    return site


def searches(site):
    return [target for target in site.targets() if target.startswith("/search")]


@pytest.mark.portable
def test_forms_are_recorded_and_filled_in_only_where_a_crawl_asks(crawler, database, make_site):
    sites = {name: catalogue(make_site()) for name in ("all", "capped", "unasked")}
    database.execute(
        "INSERT INTO crawl (name, submit_forms, max_form_urls) "
        "VALUES ('all', 1, 1000), ('capped', 1, 7), ('unasked', 0, 1000)"
    )
    for crawl, word in zip((None, "all", "all", "capped"), (*_WORDS, "other"), strict=True):
        database.execute("INSERT INTO form_keyword (crawl, keyword) VALUES (%s, %s)", crawl, word)
    for name, site in sites.items():
        database.execute("INSERT INTO url (url, crawl) VALUES (%s, %s)", site.url(), name)

    crawler.run("--until-idle", "--allow-private", "--delay", 0, "--num-workers", 2, check=True)

    found = database.column("SELECT title FROM page WHERE url LIKE %s", sites["all"].url("/record/%"))
    assert sorted(found) == sorted(map(" ".join, _RECORDS))
    assert len(searches(sites["all"])) == len(set(searches(sites["all"]))) == 4 * 4 * 3
    assert len(searches(sites["capped"])) == 7
    assert sites["unasked"].targets() == ["/robots.txt", "/"]
    for site in sites.values():
        assert {hit.method for hit in site.log} == {"GET"}
        assert not [target for target in site.targets() if target.startswith(("/subscribe", "/login"))]
    home = sites["unasked"]
    forms = database.rows(
        "SELECT action, method, fields FROM form JOIN url ON id = url_id WHERE url = %s ORDER BY position",
        home.url(),
    )
    assert [form[:2] for form in forms] == [
        (home.url("/search"), "get"),
        (home.url("/subscribe"), "post"),
        (home.url("/login"), "get"),
    ]
    assert json.loads(forms[0][2]) == [
        {"name": "q", "type": "search", "default": "", "options": []},
        {"name": "lang", "type": "hidden", "default": "en", "options": []},
        {"name": "region", "type": "select", "default": "", "options": ["", *_REGIONS]},
        {"name": "state", "type": "radio", "default": None, "options": list(_STATES)},
    ]
    assert "token" not in forms[1][2]


def test_a_large_form_is_no_trap_and_a_later_keyword_is_used_on_a_refetch(crawler, database, site):
    selects = "".join(
        f'<select name="{name}">' + "".join(f"<option>{value}" for value in values) + "</select>"
        for name, values in {"year": range(1950, 1990), "sort": "ab", "filter": "xy", "color": "rg"}.items()
    )
    form = f'<form action="/search"><input name="q">{selects}</form>'
    site.handle(
        "/",
        lambda hit: page(
            body=form, status=304 if "if-none-match" in hit.headers else 200, headers={"ETag": '"1"'}
        ),
    )
    site.fallback(lambda hit: page(hit.target))
    crawler.run(site.url(), "--submit-forms", "--num-workers", 1, check=True)
    assert len(searches(site)) == 320

    database.execute("INSERT INTO form_keyword (keyword) VALUES ('later')")
    database.execute("UPDATE url SET state = 'queued' WHERE url = %s", site.url())
    crawler.run(site.url(), "--num-workers", 1, check=True)
    assert len(searches(site)) == len(set(searches(site))) == 640
