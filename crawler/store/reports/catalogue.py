"""What the archive holds: for browsing it, and for an export.

The index on `capture.url` holds a URL's first 160 characters. The server would sort a whole range to serve an
ORDER BY, so the listings take rows in the order in which that index gives them.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cachetools import LRUCache

from crawler.model.capture import Capture, Listed
from crawler.rules.keys import url_hash
from crawler.rules.urls import origin_of
from crawler.store.mysql.sql import Sql
from crawler.store.record.captures import COLUMNS, capture_of
from crawler.store.reports.session import like_literally

MOST_COUNTED = 1000
_INDEXED = 160
_BY_TEXT = "FROM capture FORCE INDEX (capture_by_text)"
_WINDOW = 5000  # rows that one statement looks at
_SEARCH_SECONDS = 0.4
_SAME_BATCH = timedelta(minutes=1)
_PAGE = 3  # the place of `page` in the ENUM crawl_url.role
_DOCUMENTS = ("text/html", "application/xhtml+xml", "application/pdf")
_OWN_COLUMNS = ", ".join(f"c.{name}" for name in COLUMNS.split(", "))


class Found(NamedTuple):
    urls: list[str]
    after: str | None  # from where the search goes on; None at its end


class Entry(NamedTuple):
    url: str
    title: str | None
    http_status: int  # of the last capture, like the next two
    content_type: str | None
    captured_at: datetime
    captures: int  # up to MOST_COUNTED


def has_crawl(sql: Sql, crawl: str) -> bool:
    return bool(
        sql.rows(
            """SELECT 1 FROM crawl WHERE name = :crawl
               UNION ALL (SELECT 1 FROM crawl_url WHERE crawl = :crawl LIMIT 1)""",
            crawl=crawl,
        )
    )


def has_captures(sql: Sql, start: str = "") -> bool:
    """Of a URL that starts so."""
    pattern = like_literally(start or "http") + "%"
    return bool(sql.rows(f"SELECT 1 {_BY_TEXT} WHERE url LIKE :pattern LIMIT 1", pattern=pattern))


def origins(sql: Sql, after: str, limit: int) -> Found:
    """One look-up for each, however many captures it has."""
    found: list[str] = []
    while len(found) <= limit:
        start = (found[-1] if found else after) + "0"  # the character after the slash
        if not (urls := sql.column(f"SELECT url {_BY_TEXT} WHERE url >= :start LIMIT 1", start=start)):
            return Found(found, None)
        found.append(origin_of(urls[0]))
    return Found(found[:limit], found[limit - 1])


def urls_starting(sql: Sql, starts: Sequence[str], after: str, limit: int) -> Found:
    """In alphabetical order. `after` is a row number, a blank, and the indexed part of that row's URL."""
    found: dict[str, None] = {}
    number, _, key = after.partition(" ")
    id, deadline = int(number or 0), time.monotonic() + _SEARCH_SECONDS
    for start in sorted(starts):
        while rows := sql.rows(
            f"""SELECT id, url {_BY_TEXT} WHERE url LIKE :pattern AND url >= :least
                AND (LEFT(url, {_INDEXED}) > :key OR id > :id) LIMIT :limit""",
            pattern=like_literally(start) + "%",
            least=key if len(key) == _INDEXED else key + "!",  # past all captures of a short URL at once
            key=key,
            id=id,
            limit=10 * limit,
        ):
            for row in rows:
                if row.url not in found and len(found) == limit:
                    return Found([*found], f"{id} {key}")
                found[row.url], id, key = None, row.id, row.url[:_INDEXED]
            if time.monotonic() > deadline:
                return Found([*found], f"{id} {key}")
    return Found([*found], None)


def urls_containing(sql: Sql, text: str, crawl: str | None, after: str, limit: int) -> Found:
    """The newest first. Without a text, only pages. It stops early if matches are rare."""
    if crawl is None:
        ids = "SELECT id FROM capture WHERE id < :before"
        select = """SELECT c.id, c.url FROM capture c FORCE INDEX (PRIMARY)
            WHERE c.id >= :first AND c.id < :before AND LOWER(c.url) LIKE :pattern
              AND (:text <> '' OR c.content_type = 'text/html') AND NOT EXISTS (
                SELECT 1 FROM capture l FORCE INDEX (capture_in_time)
                WHERE l.url_hash = c.url_hash AND l.captured_at > c.captured_at)"""
    else:
        members = "crawl_url m FORCE INDEX (crawl_url_by_crawl)"
        pages = "m.crawl = :crawl AND m.role = 'page' AND m.url_id < :before"
        ids = f"SELECT m.url_id AS id FROM {members} WHERE {pages}"
        select = f"""SELECT m.url_id AS id, u.url FROM {members} STRAIGHT_JOIN url u ON u.id = m.url_id
            WHERE {pages} AND m.url_id >= :first AND LOWER(u.url) LIKE :pattern
              AND (SELECT 1 FROM capture c WHERE c.url_hash = u.url_hash LIMIT 1)"""
    values = {"crawl": crawl, "text": text, "pattern": f"%{like_literally(text.lower())}%"}
    found: list[str] = []
    before, deadline = int(after or 2**63 - 1), time.monotonic() + _SEARCH_SECONDS
    while before and time.monotonic() < deadline:
        edge = sql.column(f"{ids} ORDER BY id DESC LIMIT 1 OFFSET {_WINDOW}", before=before, **values)
        first, room = edge[0] if edge else 0, limit - len(found)
        rows = sql.rows(
            f"{select} ORDER BY 1 DESC LIMIT :limit", first=first, before=before, limit=room + 1, **values
        )
        found += (row.url for row in rows[:room])
        if len(rows) > room:
            return Found(found, str(rows[room].id + 1))
        before = first
    return Found(found, str(before) if before else None)


def entries(sql: Sql, urls: Sequence[str]) -> list[Entry]:
    own = "FROM capture FORCE INDEX (capture_in_time) WHERE url_hash = :hash"
    branch = f"""(SELECT url, (SELECT title FROM url WHERE url_hash = :hash),
        IF(http_status = 304 AND revisit, 200, http_status), content_type, captured_at,
        (SELECT COUNT(*) FROM (SELECT 1 {own} LIMIT {MOST_COUNTED}) counted)
        {own} ORDER BY captured_at DESC LIMIT 1)"""
    rows = {row[0]: Entry(*row) for row in sql.union([(branch, {"hash": url_hash(url)}) for url in urls])}
    return [rows[url] for url in urls if url in rows]


def listed_captures(sql: Sql, crawl: str | None) -> Iterator[Listed]:
    """Those of the crawl's URLs and of what a browser loaded for them, or all. In the order of writing.

    What a browser loaded has no row in `url`. It follows its page, in the same file.
    """
    window = f"""SELECT {_OWN_COLUMNS}, c.id, IF(c.fetched_at >= u.changed_at, u.title, NULL) AS title,
          (SELECT MAX(m.role + 0) FROM crawl_url m
           WHERE m.url_id = u.id AND (:crawl IS NULL OR m.crawl = :crawl)) AS role_rank
        FROM capture c FORCE INDEX (PRIMARY) LEFT JOIN url u ON u.url_hash = c.url_hash
        WHERE c.id > :after AND c.id <= :last"""
    select = f"""SELECT * FROM ({window}) listed
        WHERE :crawl IS NULL OR role_rank OR fetched_at IS NULL OR rendered_length ORDER BY id"""
    pages: LRUCache[str, Capture] = LRUCache(_WINDOW)  # by file: its last rendered page, if that is wanted
    after, end = 0, sql.column("SELECT COALESCE(MAX(id), 0) FROM capture")[0]
    while after < end:
        edge = sql.column("SELECT id FROM capture WHERE id > :id ORDER BY id LIMIT 1 OFFSET 999", id=after)
        last = min([*edge, end])
        for row in sql.rows(select, crawl=crawl, after=after, last=last):
            capture, is_wanted = capture_of(row), crawl is None or bool(row.role_rank)
            if capture.rendered:
                pages.pop(capture.place.warc, None)
                pages.update({capture.place.warc: capture} if is_wanted else {})
            elif not capture.fetched_at and (page := pages.get(capture.place.warc)):
                is_wanted |= abs(page.captured_at - capture.captured_at) < _SAME_BATCH
            if is_wanted:
                is_document = capture.status == 200 and capture.content_type in _DOCUMENTS
                is_page = is_document and bool(capture.fetched_at) and row.role_rank in (None, _PAGE)
                yield Listed(capture, is_page, row.title)
        after = last
