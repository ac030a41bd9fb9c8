"""Search, and the page of one URL."""

import re

from flask import Blueprint, abort, redirect, render_template, request
from werkzeug import Response

from crawler.store.reports.one_url import PARTS, read_part, read_url
from crawler.store.reports.search import Search, find_url, search_urls
from crawler.web.parameters import MAX_ID, link, number, text
from crawler.web.sources import sources

pages = Blueprint("urls", __name__)

STATES = ("queued", "done", "failed", "skipped")
ROWS = 50
PART_ROWS = 20
SEARCH_SECONDS = 0.7


@pages.get("/urls")
def search() -> str:
    if text("state") not in ("", *STATES):
        abort(400, f"The parameter state takes one of {', '.join(STATES)}.")
    wanted = Search(text("q"), text("state"), _statuses(), text("error"), text("host").lower(), text("crawl"))
    after = number("after")
    limit = min(
        number("rows", ROWS, least=1), ROWS
    )  # a search that goes on asks only for what the page lacks
    exact = None
    if wanted.text and wanted == Search(wanted.text) and not after:
        with sources().sql() as sql:
            exact = find_url(sql, wanted.text)
    found = search_urls(sources().sql, wanted, after, limit, SEARCH_SECONDS)
    return render_template(
        "urls.html",
        search=wanted.text,
        states=STATES,
        exact=exact,
        found=found,
        lacking=limit - len(found.rows),
    )


def _statuses() -> tuple[int, int] | None:
    if not (status := text("status").lower()):
        return None
    if not re.fullmatch(r"[0-9]([0-9]{2}|xx)", status):
        abort(400, "The status is a number such as 404, or a class such as 4xx.")
    return int(status.replace("x", "0")), int(status.replace("x", "9"))


@pages.get("/urls/find")
def find() -> Response:
    with sources().sql() as sql:
        row = find_url(sql, request.args.get("url", ""))
    if not row:
        abort(404, "This URL is not in the table url. It may lie outside the scope of the crawl that saw it.")
    return redirect(link(f"/urls/{row.id}"))


@pages.get(f"/urls/<int(max={MAX_ID}):id>")
def one(id: int) -> str:
    with sources().sql() as sql:
        if not (url := read_url(sql, id)):
            abort(404, "No URL has this id. It may have been deleted.")
        parts = {name: read_part(sql, name, url, _cursor(name), PART_ROWS) for name in PARTS}
    return render_template("url.html", url=url, **parts)


def _cursor(name: str) -> list[int]:
    given = text(name)
    if given and not re.fullmatch(r"\.".join(["[0-9]{1,19}"] * PARTS[name].key_count), given):
        abort(400, f"The parameter {name} is not a place in that list.")
    return [int(part) for part in given.split(".") if part]
