"""What a closing pass reads. Links come packed, since the driver takes microseconds for each row."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Engine

from crawler.model.document import Link, LinkKind, SitemapEntry
from crawler.model.errors import ErrorCode
from crawler.model.run import Version
from crawler.rules.policy import CrawlPolicy
from crawler.store.frontier.queue import IS_STRANDED
from crawler.store.mysql.sql import Sql
from crawler.store.runs import answers

# A packed link is the start of its target's hash, and four bytes: 1, its position, and its sort.
PACKED_LINK = [("key", ">u8"), ("bits", ">u4")]
SORT_BITS = 6  # twice the number of its kind, plus 1 for nofollow
POSITION_MASK = 2**24 - 1
_ENTRY, _SITEMAP_ENTRY = 0, 1  # the sorts of what sitemaps list; kinds are numbered from 1
_WHOLE = (ErrorCode.ENCRYPTED, ErrorCode.NO_TEXT)
_EXAMPLES = (
    """JSON_TABLE(:places, '$[*]' COLUMNS (id BIGINT PATH '$[0]', at INT PATH '$[1]')) v STRAIGHT_JOIN"""
)


@contextmanager
def snapshot(engine: Engine) -> Iterator[Sql]:
    """All reads see one moment, and lock nothing."""
    with engine.connect() as connection:
        sql = Sql(connection)
        sql.run("SET group_concat_max_len = 16777216")
        sql.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        sql.run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        yield sql


def read_members(sql: Sql, policy: CrawlPolicy, since: datetime, ids: Collection[int]) -> Sequence[Any]:
    """The fields of `site.MEMBER`. A row whose typed spelling has been deleted is a seed itself."""
    rows = sql.many_rows(
        f"""u.id, CAST(CONV(HEX(LEFT(u.url_hash, 8)), 16, 10) AS UNSIGNED),
              COALESCE(CAST(CONV(LEFT(SHA2(u.host, 256), 16), 16, 10) AS UNSIGNED) >> 1, 0),
              CAST(c.role AS UNSIGNED), c.depth, c.seed_id,
              c.seed_id = u.id OR (c.depth = 0 AND NOT EXISTS (SELECT 1 FROM url s WHERE s.id = c.seed_id)),
              {answers.ANSWER}, d.truncated <=> 1
                AND (u.error_code IN :whole) IS NOT TRUE, u.state = 'skipped',
              u.state = 'skipped' AND u.error_code <=> 'trap' AND h.src_id IS NULL,
              (u.fetched_at >= :since OR h.kind = 'spelling') IS NOT TRUE,
              {IS_STRANDED}, {answers.VERSION}""",
        f"""FROM url u STRAIGHT_JOIN crawl_url c ON c.url_id = u.id AND c.crawl = :crawl {answers.JOINS}
            WHERE u.id IN :ids""",
        ids=ids,
        crawl=policy.crawl.name,
        since=since,
        whole=_WHOLE,
        **answers.parameters(policy),
    )
    return sorted(rows)


def read_earlier(sql: Sql, run_id: int | None, ids: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """The fields of `site.EARLIER`, by id. `ids` are in order."""
    rows = sql.many_rows(
        f"url_id, is_page, is_dropped, is_cut, leads_to, {', '.join(Version._fields)}",
        "FROM run_url WHERE run_id = :run_id AND url_id BETWEEN :first AND :last",
        run_id=run_id,
        first=ids[0],
        last=ids[-1],
    )
    return {row[0]: tuple(row[1:]) for row in rows}


def read_packed_links(sql: Sql, ids: Collection[int]) -> Sequence[tuple[int, bytes]]:
    """Of each page, and of each sitemap."""
    packed = f"GROUP_CONCAT(LEFT({{}}, 8), CHAR(1 << 31 | position << {SORT_BITS} | {{}}) SEPARATOR '')"
    return sql.rows(
        f"""SELECT src_id, {packed.format("dst_hash", "2 * kind + nofollow")}
            FROM document_link FORCE INDEX (PRIMARY) WHERE src_id IN :ids GROUP BY src_id
            UNION ALL SELECT sitemap_id, {packed.format("url_hash", "is_sitemap")}
            FROM sitemap_entry FORCE INDEX (PRIMARY) WHERE sitemap_id IN :ids GROUP BY sitemap_id""",
        ids=ids,
    )


def sorts_of(kinds: Collection[LinkKind]) -> list[int]:
    """Those of these kinds, and of what sitemaps list."""
    numbers = [0, *(number for number, kind in enumerate(LinkKind, 1) if kind in kinds)]
    return [2 * number + bit for number in numbers for bit in (0, 1)]


def links_at_once(sql: Sql) -> int:
    """As many as fit into one value, however long their URLs are."""
    return int(sql.column("SELECT LEAST(@@group_concat_max_len, @@max_allowed_packet) DIV 20000")[0])


def read_links(sql: Sql, places: Sequence[tuple[int, int, int]]) -> list[Link | SitemapEntry]:
    """One for each source id, position and sort. `links_at_once` says how many may be asked for."""
    is_entry = [sort in (_ENTRY, _SITEMAP_ENTRY) for _, _, sort in places]
    found: dict[tuple[int, int, bool], Link | SitemapEntry] = {}
    if links := [place for place, each in zip(places, is_entry, strict=True) if not each]:
        for id, at, url, kind, anchor, rel, nofollow in sql.many_rows(
            "v.id, v.at, dst_url, kind, anchor, rel, nofollow",
            f"FROM {_EXAMPLES} document_link ON src_id = v.id AND position = v.at",
            places=orjson.dumps(links).decode(),
        ):
            found[id, at, False] = Link(url, LinkKind(kind), anchor, rel, not nofollow)
    if entries := [place for place, each in zip(places, is_entry, strict=True) if each]:
        for id, at, url, is_sitemap in sql.many_rows(
            "v.id, v.at, url, is_sitemap",
            f"FROM {_EXAMPLES} sitemap_entry ON sitemap_id = v.id AND position = v.at",
            places=orjson.dumps(entries).decode(),
        ):
            found[id, at, True] = SitemapEntry(url, is_sitemap)
    return [found[id, at, each] for (id, at, _), each in zip(places, is_entry, strict=True)]


def read_hops(sql: Sql, ids: Collection[int]) -> list[tuple[int, int | None, str | None]]:
    """Each alias's id, with the id of its canonical spelling, or else where it redirects."""
    return sql.rows_for(
        ids,
        """SELECT u.id, h.dst_id, u.redirect_to FROM url u
           LEFT JOIN hop h ON h.src_id = u.id AND h.kind = 'spelling' WHERE u.id IN :keys""",
    )


def read_urls(sql: Sql, ids: Collection[int]) -> dict[int, str]:
    return dict(sql.rows_for(ids, "SELECT id, url FROM url WHERE id IN :keys"))


def read_robots_sitemaps(sql: Sql, host_ids: Collection[int]) -> tuple[list[str], set[int]]:
    """Also returns the hosts of which no robots.txt is stored."""
    select = "SELECT host_id, sitemaps FROM robots WHERE host_id IN :keys AND sitemaps IS NOT NULL"
    rows = sql.rows_for(host_ids, select)
    urls = [url for _, lines in rows if lines for url in lines.split("\n")]
    return urls, {*host_ids} - {id for id, _ in rows}


def describe(sql: Sql, id: int) -> str:
    """The URL, with what is wrong with it."""
    url, state, status, code = sql.rows(
        """SELECT LEFT(u.url, 300), u.state, COALESCE(f.http_status, u.http_status), u.error_code
           FROM url u LEFT JOIN url f ON f.id = u.final_id WHERE u.id = :id""",
        id=id,
    )[0]
    is_answer = code in (None, ErrorCode.HTTP_ERROR, ErrorCode.REFUSED)
    fault = f"HTTP {status}" if is_answer and (status or 0) >= 300 else code
    fault = fault or ("cancelled" if state == "skipped" else None)
    fault = f"{fault}: see --allow-private" if fault == ErrorCode.PRIVATE_ADDRESS else fault
    return f"{url} ({fault})" if fault else str(url)
