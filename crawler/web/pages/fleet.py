"""The hosts that are crawled, and the nodes that crawl them."""

from flask import Blueprint, render_template

from crawler.store.reports import fleet
from crawler.web.parameters import text
from crawler.web.sources import sources

pages = Blueprint("fleet", __name__)

ROWS = 30


@pages.get("/hosts")
def hosts() -> str:
    with sources().sql() as sql:
        found = fleet.read_hosts(sql, text("q").lower(), text("after"), ROWS + 1)
        rows = found[:ROWS]
        return render_template(
            "hosts.html",
            hosts=rows,
            after=rows[-1].name if len(found) > ROWS else None,
            counts=fleet.count_host_urls(sql, rows),
            most=fleet.COUNTED_URLS,
            waits=fleet.read_host_waits(sql, rows),
            has_unseen_waits=fleet.has_unseen_waits(sql),
        )


@pages.get("/nodes")
def nodes() -> str:
    with sources().sql() as sql:
        return render_template("nodes.html", nodes=fleet.read_nodes(sql))
