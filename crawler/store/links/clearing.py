"""A page that brings something new gives its suspected trap more room, for URLs that were skipped too."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby

from crawler.model.document import Traits
from crawler.model.work import Role
from crawler.rules.keys import host_id
from crawler.rules.traps.novelty import SERIES, compare
from crawler.store.frontier.queue import lock_urls, read_memberships, requeue
from crawler.store.links.quotas import Key, lock_counts, read_by_key, save_counts
from crawler.store.transaction import Transaction

_ROOM_PER_NEW_PAGE = 2


def clear_suspicions(tx: Transaction, pages: Mapping[int, Traits]) -> None:
    rows = tx.rows_for(
        pages,
        """SELECT s.url_id, u.host, s.pattern, s.kind, s.allowance FROM suspect_url s
           JOIN url u ON u.id = s.url_id WHERE s.url_id IN :keys""",
    )
    families = defaultdict(list)
    for row in rows:
        families[row.host, "trap", row.pattern].append(row)
    keys = sorted(families)
    select = "SELECT host, 'trap', pattern, hashes FROM suspect_words WHERE (host, pattern) IN :keys"
    counts, stored = lock_counts(tx, keys), read_by_key(tx, select, keys)
    words, lowered = [], {}
    for key in keys:
        used, known = counts[key], stored.get(key)
        for row in families[key]:
            is_new, is_own_end, known = compare(pages[row.url_id], known)
            # In a series, the count is of pages in a row.
            room = (used if row.kind in SERIES else _ROOM_PER_NEW_PAGE) if is_new else int(is_own_end)
            used = max(used - room, 0)
        if known != stored.get(key):
            words.append((key[0], key[2], known))
        if used < counts[key]:
            lowered[key] = used
    tx.upsert("suspect_words", ("host", "pattern", "hashes"), words, keys=2)
    rooms = {key: families[key][0].allowance - used for key, used in lowered.items()}
    for (host, kind, pattern), ids in _first_skipped(tx, rooms).items():
        lowered[host, kind, pattern] += _release(tx, host, pattern, lock_urls(tx, ids)[0])
    save_counts(tx, lowered)


def release_trapped(tx: Transaction, ids: Collection[int]) -> set[int]:
    """Queues skipped URLs that have been reached in a way that is above suspicion. Returns the busy ones."""
    locked, busy = lock_urls(tx, ids)
    select = """SELECT u.host, COALESCE(t.pattern, ''), u.id FROM url u
                LEFT JOIN trapped_url t ON t.url_id = u.id WHERE u.id IN :keys"""
    for family, rows in groupby(sorted(map(tuple, tx.rows_for(locked, select))), lambda row: row[:2]):
        _release(tx, family[0], family[1], {row[2] for row in rows})
    return busy


def _first_skipped(tx: Transaction, rooms: Mapping[Key, int]) -> dict[Key, list[int]]:
    """As many of each family as it has room for."""
    select = """(SELECT :place, url_id FROM suspect_url
                 WHERE host_id = :host AND pattern = :pattern AND is_skipped = 1
                 ORDER BY url_id LIMIT :room)"""
    keys, ids = [*rooms], defaultdict(list)
    branches = [
        (select, {"place": place, "host": host_id(key[0]), "pattern": key[2], "room": max(rooms[key], 0)})
        for place, key in enumerate(keys)
    ]
    for place, id in sorted(map(tuple, tx.union(branches))):
        ids[keys[place]].append(id)
    return ids


def _release(tx: Transaction, host: str, pattern: str, locked: set[int]) -> int:
    """Returns how many were queued. They count towards `max_pages` from now on."""
    select = "SELECT id FROM url WHERE id IN :keys AND state = 'skipped' AND error_code = 'trap'"
    skipped = tx.set_for(locked, select)
    ids = _within_page_limits(tx, host, sorted(skipped))
    tx.run_for((locked - skipped).union(ids), "UPDATE suspect_url SET is_skipped = 0 WHERE url_id IN :keys")
    tx.run_for(ids, "UPDATE url SET error_code = NULL, error = NULL WHERE id IN :keys")
    tx.delete("trapped_url", "url_id", ids)
    requeue(tx, dict.fromkeys(ids, 0), is_refetch=False)
    if ids:
        tx.run(
            """DELETE FROM trap WHERE host = :host AND pattern = :pattern AND NOT allowed
               AND NOT EXISTS (SELECT 1 FROM suspect_url
                               WHERE host_id = :id AND pattern = :pattern AND is_skipped = 1)
               AND NOT EXISTS (SELECT 1 FROM url u STRAIGHT_JOIN trapped_url t ON t.url_id = u.id
                               WHERE u.host = :host AND t.pattern = :pattern AND u.error_code = 'trap')""",
            host=host,
            id=host_id(host),
            pattern=pattern,
        )
    return len(ids)


def _within_page_limits(tx: Transaction, host: str, ids: list[int]) -> list[int]:
    limits = {
        name: crawl.max_pages for name, crawl in tx.policy.crawls.items() if crawl.max_pages is not None
    }
    if not (limits and ids):
        return ids
    members = read_memberships(tx, ids)
    keys = {
        id: [
            (host, "pages", each.crawl)
            for each in members[id]
            if each.crawl in limits and each.role is Role.PAGE
        ]
        for id in ids
    }
    used, admitted = lock_counts(tx, sorted({key for each in keys.values() for key in each})), []
    for id in ids:
        if all(used[key] < limits[key[2]] for key in keys[id]):
            used |= {key: used[key] + 1 for key in keys[id]}
            admitted.append(id)
    save_counts(tx, used)
    return admitted
