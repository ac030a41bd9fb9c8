"""All that is known about one URL, in lists that are read a piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crawler.store.mysql.sql import Sql


@dataclass(frozen=True, slots=True)
class Part:
    """A list that can be as long as the crawl is large continues after `keys`, any other at an offset."""

    select: str  # ends in a WHERE clause
    order: str
    keys: tuple[str, ...] = ()
    after_keys: str = ""  # the condition for rows after :key0, :key1, …

    @property
    def key_count(self) -> int:
        return len(self.keys) or 1


@dataclass(frozen=True, slots=True)
class Piece:
    rows: Sequence[Any]
    next: str | None


PARTS = {
    "fetches": Part(
        """SELECT id, fetched_at, http_status, error_code, duration_ms, bytes, title, changed
           FROM fetch_log FORCE INDEX (fetch_log_by_url)
           WHERE url_id = :own_id""",
        "id DESC",
        ("id",),
        "id < :key0",
    ),
    "links_out": Part(
        """SELECT l.dst_url AS url, l.kind, l.anchor, l.nofollow, u.id, u.state, u.http_status, u.error_code
           FROM document_link l LEFT JOIN url u ON u.url_hash = l.dst_hash
           WHERE l.src_id = :final_id""",
        "l.position",
    ),
    "links_in": Part(
        """SELECT l.src_id, l.position, l.kind, l.anchor, l.nofollow, u.id, u.url, u.title
           FROM document_link l FORCE INDEX (link_by_target) STRAIGHT_JOIN url u ON u.id = l.src_id
           WHERE l.dst_hash = :own_hash""",
        "l.src_id, l.position",
        ("src_id", "position"),
        "(l.src_id > :key0 OR (l.src_id = :key0 AND l.position > :key1))",
    ),
    "sources": Part(
        """SELECT h.src_id, h.kind, u.id, u.url
           FROM hop h FORCE INDEX (hop_by_target) STRAIGHT_JOIN url u ON u.id = h.src_id
           WHERE h.dst_id = :id""",
        "h.src_id",
        ("src_id",),
        "h.src_id > :key0",
    ),
    "extracted": Part(
        """SELECT name, position, LEFT(value, 2001) AS value FROM extracted
           WHERE url_id = :final_id""",
        "name, position",
    ),
    "history": Part(
        """SELECT name, position, LEFT(value, 301) AS value, changed_at FROM extracted_history
           WHERE url_id = :final_id""",
        "changed_at DESC, id DESC",
    ),
    "captures": Part(
        """SELECT url, captured_at, http_status, content_type, bytes, revisit FROM capture
           WHERE url_hash = :own_hash""",
        "captured_at DESC, id DESC",
    ),
}


def read_url(sql: Sql, id: int) -> Any | None:
    """`own_id` is the row that is fetched for it, which for another spelling is the canonical one."""
    rows = sql.rows(
        """SELECT u.id, u.url, u.title, u.crawl, u.host, u.state, u.http_status, u.error_code, u.error,
                  u.depth, u.fail_cnt, u.priority, u.content_type, u.redirect_to, u.created_at, u.fetched_at,
                  u.changed_at, u.next_fetch_at, h.dst_id AS hop_id, o.id AS own_id, o.url AS own_url,
                  o.url_hash AS own_hash, f.id AS final_id, f.url AS final_url, d.description, d.h1,
                  d.language, d.canonical, d.robots, d.word_count, d.bytes, d.rendered, d.meta,
                  file.path AS file_path, q.stage, q.due_at
           FROM url u
           LEFT JOIN hop h ON h.src_id = u.id
           LEFT JOIN url o ON o.id = IF(h.kind = 'spelling', h.dst_id, u.id)
           LEFT JOIN url f ON f.id = COALESCE(u.final_id, u.id)
           LEFT JOIN document d ON d.id = f.id
           LEFT JOIN file ON file.url_id = f.id
           LEFT JOIN crawler_queue q ON q.id = u.id
           WHERE u.id = :id""",
        id=id,
    )
    return rows[0] if rows else None


def read_part(sql: Sql, name: str, url: Any, cursor: Sequence[int], limit: int) -> Piece:
    part = PARTS[name]
    offset = cursor[0] if cursor and not part.keys else 0
    keys = {f"key{place}": key for place, key in enumerate(cursor)}
    condition = part.after_keys if part.keys and cursor else "TRUE"
    rows = sql.rows(
        f"{part.select} AND {condition} ORDER BY {part.order} LIMIT :offset, :limit",
        offset=offset,
        limit=limit + 1,
        **keys,
        id=url.id,
        own_id=url.own_id,
        own_hash=url.own_hash,
        final_id=url.final_id,
    )
    if len(rows) <= limit:
        return Piece(rows, None)
    place = [getattr(rows[limit - 1], key) for key in part.keys] or [offset + limit]
    return Piece(rows[:limit], ".".join(map(str, place)))
