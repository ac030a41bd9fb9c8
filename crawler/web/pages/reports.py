"""Each report as pages and as CSV."""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

from flask import Blueprint, Response, abort, g, render_template, request

from crawler.rules.cells import csv_line
from crawler.store.mysql.query import Rows
from crawler.store.mysql.sql import Sql
from crawler.store.reports.totals import has_more_urls_than
from crawler.store.reports.views import Query, Report, first_host, read_names, reports, stream, streaming
from crawler.web.parameters import number, text
from crawler.web.sources import LARGE, sources

pages = Blueprint("reports", __name__)

ROWS = 50
WAIT_SECONDS = 0.75
_WAIT_SECONDS_WITH_OLD_ROWS = 0.3
_FILTERS = ("host", "crawl", "issue", "kind", "name")
_SAID_BY = {
    "url": ("id", "url_id", "host"),
    "src_url": ("src_id", "host"),
    "dst_url": ("dst_id", "dst_host"),
    "duplicate_of": ("duplicate_of_id",),
}


@dataclass(frozen=True, slots=True)
class Choice:
    report: Report
    columns: list[str]
    filters: dict[str, str]  # those that the report has, also if they are empty
    sort: str

    @property
    def query(self) -> Query:
        return self.report.query({name: value for name, value in self.filters.items() if value}, self.sort)


@pages.get("/reports")
def index() -> str:
    return render_template("reports.html", reports=reports().values())


@pages.get("/reports/<name>")
def show(name: str) -> str:
    page = number("page", 1, least=1)
    with sources().sql() as sql:
        choice = _choice(sql, name)
        may_narrow = "host" in choice.filters and "host" not in request.args
        if (
            is_narrowed := may_narrow
            and not choice.report.is_about_all_hosts
            and has_more_urls_than(sql, LARGE)
        ):
            choice.filters["host"] = first_host(sql, choice.filters.get("crawl", ""))
        names = read_names(sql, 200)
    snapshot, older = sources().snapshots.get(choice.query, renew="page" not in request.args)
    is_ready = snapshot.wait(page * ROWS, _WAIT_SECONDS_WITH_OLD_ROWS if older else WAIT_SECONDS)
    if snapshot.error and not snapshot.is_cancelled:
        raise snapshot.error
    g.is_pending = not is_ready or snapshot.is_cancelled
    if g.is_pending and older:
        snapshot = older
    is_running = snapshot.is_running  # read before the rows, which may grow meanwhile
    return render_template(
        "report.html",
        choice=choice,
        names=names,
        shown_columns=_shown_columns(choice.columns, has_one_crawl=len(names["crawl"]) == 1),
        is_narrowed=is_narrowed,
        snapshot=snapshot,
        is_running=is_running,
        is_whole=not (is_running or snapshot.is_cut or snapshot.is_cancelled),
        total=len(snapshot.rows),
        rows=snapshot.rows[(page - 1) * ROWS : page * ROWS],
        page=page,
        skipped=(page - 1) * ROWS,
    )


def _shown_columns(columns: list[str], has_one_crawl: bool) -> list[tuple[int, str]]:
    """With their places. The CSV also has those that only repeat what a URL beside them says."""
    hidden = {"crawl"} if has_one_crawl and "host" in columns else set()
    for name in columns:
        hidden.update(_SAID_BY.get(name, ()))
    return [(place, name) for place, name in enumerate(columns) if name not in hidden]


@pages.get("/reports/<name>.csv")
def download(name: str) -> Response:
    with sources().sql() as sql:
        query = _choice(sql, name).query
    with ExitStack() as stack:
        if not sources().downloads.acquire(blocking=False):
            abort(429, "Too many downloads are under way. Try again when one has ended.")
        stack.callback(sources().downloads.release)
        session = stack.enter_context(streaming(sources().address))
        stack.callback(session.cancel)  # if the reader leaves early
        response = Response(_csv(stream(session, query), bool(number("bom"))), mimetype="text/csv")
        response.headers["Content-Disposition"] = f'attachment; filename="{name}.csv"'
        response.call_on_close(stack.pop_all().close)
    return response


def _csv(result: Rows, bom: bool) -> Generator[bytes, None, None]:
    yield ("\ufeff".encode() if bom else b"") + csv_line(column.name for column in result.columns)
    lines = map(csv_line, result.rows)
    while piece := b"".join(islice(lines, 500)):
        yield piece


def _choice(sql: Sql, name: str) -> Choice:
    if not (report := reports().get(name)):
        abort(404, "There is no report of that name.")
    columns = report.columns(sql)
    if (sort := text("sort")) and sort.removeprefix("-") not in columns:
        abort(400, f"This report can be sorted by {', '.join(columns)}.")
    for column in _FILTERS:
        if text(column) and column not in columns:
            abort(400, f"This report has no column {column}.")
    return Choice(report, columns, {column: text(column) for column in _FILTERS if column in columns}, sort)
