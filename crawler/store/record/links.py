"""Writing the links of pages, which are most of the database's work."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

from crawler.model.document import Link
from crawler.store.mysql.sql import Sql, fit

_MOST_BYTES_OF_A_LINK = 40_000  # in a statement: a backslash in its URL takes four
_TEXT = "CHARACTER SET utf8mb4"
_INSERT = f"""INSERT INTO document_link (src_id, position, dst_hash, dst_url, kind, anchor, rel, nofollow)
    SELECT src_id, skipped + place, UNHEX(LEFT(SHA2(url, 256), 32)), url, kind, anchor, rel, nofollow
    FROM JSON_TABLE(:rows, '$[*]' COLUMNS (src_id BIGINT PATH '$[0]', skipped INT PATH '$[1]',
      NESTED PATH '$[2][*]' COLUMNS (place FOR ORDINALITY, url TEXT {_TEXT} PATH '$[0]',
        kind VARCHAR(16) {_TEXT} PATH '$[1]', anchor VARCHAR(255) {_TEXT} PATH '$[2]',
        rel VARCHAR(100) {_TEXT} PATH '$[3]', nofollow INT PATH '$[4]'))) v"""
# Not CRC32, which is linear: the same change in two links would often cancel out.
_CHECKSUMS = """SELECT src_id, SUM(CAST(CONV(LEFT(SHA2(CONCAT_WS('\\n', position, dst_url, CAST(kind AS CHAR),
      IFNULL(anchor, ''), IFNULL(rel, ''), nofollow), 256), 14), 16, 10) AS UNSIGNED))
    FROM document_link FORCE INDEX (PRIMARY) WHERE src_id IN :keys GROUP BY src_id"""

_Row = tuple[str, str, str | None, str | None, int]


def replace_links(sql: Sql, links: Mapping[int, Sequence[Link]], fetched_before: Collection[int]) -> None:
    """`links` are by page. One that has the same links as before keeps its rows."""
    pages = {id: _rows(each) for id, each in links.items()}
    outdated = []
    for id, checksum in sql.rows_for(fetched_before, _CHECKSUMS):
        if checksum == _checksum(pages[id]):
            del pages[id]
        else:
            outdated.append(id)
    sql.delete("document_link", "src_id", outdated)
    sql.run_on_json(_INSERT, [piece for id, rows in pages.items() for piece in _pieces(sql, id, rows)])


def _rows(links: Sequence[Link]) -> list[_Row]:
    return [
        (url, kind, anchor and fit(anchor, 255), rel and fit(rel, 100), 0 if follow else 1)
        for url, kind, anchor, rel, follow in links
    ]


def _checksum(rows: Sequence[_Row]) -> int:
    lines = (
        f"{position}\n{url}\n{kind}\n{anchor or ''}\n{rel or ''}\n{nofollow}"
        for position, (url, kind, anchor, rel, nofollow) in enumerate(rows, 1)
    )
    return sum(int.from_bytes(sha256(line.encode()).digest()[:7]) for line in lines)


def _pieces(sql: Sql, id: int, rows: list[_Row]) -> list[tuple[int, int, list[_Row]]]:
    """Each fits into a statement, however long its URLs are."""
    size = sql.packet_limit // _MOST_BYTES_OF_A_LINK
    return [(id, start, rows[start : start + size]) for start in range(0, len(rows), size)]
