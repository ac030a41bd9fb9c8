"""The hosts that are crawled, and the nodes that crawl them."""

from flask import Blueprint, render_template

from crawler.store.reports.fleet import (
    COUNTED_URLS,
    count_host_urls,
    has_unseen_waits,
    read_host_waits,
    read_hosts,
    read_nodes,
)
from crawler.web.parameters import text
from crawler.web.sources import sources

pages = Blueprint("fleet", __name__)

ROWS = 30


@pages.get("/hosts")
def hosts() -> str:
    with sources().sql() as sql:
        found = read_hosts(sql, text("q").lower(), text("after"), ROWS + 1)
        rows = found[:ROWS]
        return render_template(
            "hosts.html",
            hosts=rows,
            after=rows[-1].name if len(found) > ROWS else None,
            counts=count_host_urls(sql, rows),
            most=COUNTED_URLS,
            waits=read_host_waits(sql, rows),
            has_unseen_waits=has_unseen_waits(sql),
        )


@pages.get("/nodes")
def nodes() -> str:
    with sources().sql() as sql:
        return render_template("nodes.html", nodes=read_nodes(sql))
