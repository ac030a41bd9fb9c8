"""Writing what was read from archived pages: `extracted` with its history, and `page_content`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from crawler.model.capture import Capture
from crawler.model.document import Document
from crawler.model.extraction import Extractor
from crawler.rules.keys import url_hash
from crawler.store.mysql.sql import Sql
from crawler.store.record.captures import COLUMNS, IS_FINAL, capture_of
from crawler.store.record.documents import insert_contents
from crawler.store.record.extracted import read_values

Positions = dict[int, str]  # the values of one name at one time
Change = tuple[datetime, int, str | None]  # as in extracted_history
Observations = Mapping[datetime, Positions]


@dataclass(slots=True)
class Written:
    values: int = 0
    changes: int = 0


def storing_extractors(sql: Sql) -> list[tuple[Extractor, str | None]]:
    """Each with the error for which workers have set it aside."""
    rows = sql.rows(
        "SELECT id, name, url_pattern, kind, expression, action, crawl, error FROM extractor "
        "WHERE action = 'store' ORDER BY id"
    )
    return [(Extractor(*row[:-1]), row.error) for row in rows]


def archived_pages(sql: Sql, size: int, with_downloads: bool) -> Iterator[Sequence[tuple[int, str]]]:
    """Url ids with the URL of their captures."""
    after = 0
    while ids := sql.column(
        "SELECT DISTINCT url_id FROM capture WHERE url_id > :after ORDER BY url_id LIMIT :size",
        after=after,
        size=size,
    ):
        after = ids[-1]
        yield sql.rows(
            """SELECT u.id, (SELECT c.url FROM capture c WHERE c.url_id = u.id LIMIT 1) FROM url u
               WHERE u.id IN :ids AND (:all OR NOT EXISTS (SELECT 1 FROM file f WHERE f.url_id = u.id))""",
            ids=ids,
            all=with_downloads,
        )


def versions_of(sql: Sql, url: str) -> list[Capture]:
    """In order of time. A part of a page counts only where there is no whole one, as in a crawl."""
    rows = sql.rows(
        f"""SELECT {COLUMNS} FROM capture WHERE url_hash = :hash AND fetched_at IS NOT NULL AND {IS_FINAL}
            ORDER BY captured_at, id""",
        hash=url_hash(url),
    )
    versions = [capture_of(row) for row in rows]
    return [each for each in versions if not each.truncated] or versions[-1:]


def write_observations(sql: Sql, pages: Mapping[int, Mapping[str, Observations]], written: Written) -> None:
    """`pages` has, for each url id and name, what the archive shows at each fetch. The caller commits."""
    # The lock keeps workers from recording these pages meanwhile.
    content_since = dict(
        sql.rows_for(pages, "SELECT id, changed_at FROM url WHERE id IN :keys ORDER BY id FOR UPDATE")
    )
    documents = sql.set_for(pages, "SELECT id FROM document WHERE id IN :keys")
    stored, histories = read_values(sql, pages), defaultdict(list)
    for id, name, *change in sql.rows(
        """SELECT url_id, name, changed_at, position, value FROM extracted_history WHERE url_id IN :ids
           ORDER BY changed_at, position, id""",
        ids=[*pages],
    ):
        histories[id, name].append(tuple(change))
    new_changes, new_values = [], []
    for id in content_since:
        for name, observed in pages[id].items():
            old, last = histories[id, name], max(observed)
            if (new := merged_history(old, observed)) != old:
                sql.run("DELETE FROM extracted_history WHERE url_id = :id AND name = :name", id=id, name=name)
                new_changes += [(id, name, *change) for change in new]
                written.changes += len({*new} - {*old})
            # A later fetch that was not archived knows the present better.
            is_present = max([content_since[id] or last, *(change[0] for change in old)]) <= last
            current = {position: value for (each, position), value in stored[id].items() if each == name}
            if is_present and id in documents and observed[last] != current:
                sql.run("DELETE FROM extracted WHERE url_id = :id AND name = :name", id=id, name=name)
                new_values += [(id, name, *each) for each in observed[last].items()]
    written.values += len(new_values)
    sql.insert("INSERT INTO extracted (url_id, name, position, value)", new_values)
    sql.insert("INSERT INTO extracted_history (url_id, name, changed_at, position, value)", new_changes)


def content_selectors(sql: Sql, ids: Collection[int]) -> dict[int, str]:
    """Of several crawls, the first by name that has one counts."""
    select = """SELECT m.url_id, c.content_selector FROM crawl_url m JOIN crawl c ON c.name = m.crawl
                WHERE m.url_id IN :keys AND c.content_selector <> '' ORDER BY c.name DESC"""
    return dict(sql.rows_for(ids, select))


def write_contents(sql: Sql, pages: Mapping[int, tuple[datetime, Document]]) -> int:
    """Not for pages that have changed since their capture. Returns the number written. The caller commits."""
    locked = sql.rows_for(pages, "SELECT id, changed_at FROM url WHERE id IN :keys ORDER BY id FOR UPDATE")
    ids = [id for id, changed_at in locked if changed_at and changed_at <= pages[id][0]]
    current = {id: pages[id][1] for id in sql.set_for(ids, "SELECT id FROM document WHERE id IN :keys")}
    sql.delete("page_content", "id", [*current])
    insert_contents(sql, {id: page.content for id, page in current.items() if page.content})
    for id, page in current.items():
        sql.run("UPDATE document SET signature = :signature WHERE id = :id", signature=page.signature, id=id)
    return len(current)


def merged_history(old: Sequence[Change], observed: Observations) -> list[Change]:
    """What the old history says of fetches that were not archived cannot be had again, so it stays."""
    states: dict[datetime, Positions] = {}
    state: dict[int, str | None] = {}
    for moment, changes in groupby(old, key=lambda change: change[0]):
        state |= {position: value for _, position, value in changes}
        states[moment] = {position: value for position, value in state.items() if value is not None}
    history: list[Change] = []
    before: Positions = {}
    for moment, now in sorted({**states, **observed}.items()):
        history += [
            (moment, at, now.get(at)) for at in sorted({*before, *now}) if before.get(at) != now.get(at)
        ]
        before = now
    return history
