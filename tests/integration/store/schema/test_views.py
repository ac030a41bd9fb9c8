"""Views against rows that are written directly, for more cases than a crawl could plant."""

import random
from itertools import combinations

import pytest

from crawler.parse.html.signature import BANDS, MIN_SHARED_BANDS
from crawler.rules.keys import host_id

SOON = "UTC_TIMESTAMP(3) + INTERVAL 1 HOUR"


@pytest.fixture
def rows(database):
    """Writes as a worker does, so that no trigger adds to the rows."""
    database.execute("SET @crawler_worker = 1")

    def insert(table, rows):
        marks = ", ".join(["(" + ", ".join(["%s"] * len(rows[0])) + ")"] * len(rows))
        database.execute(f"INSERT INTO {table} VALUES {marks}", *(value for row in rows for value in row))

    return insert


def add_urls(rows, columns, values):
    """Each of `values` begins with the id, which is also the URL."""
    rows(f"url (url, host, id, {columns})", [(str(row[0]), "h", *row) for row in values])
    rows("crawl_url", [(row[0], "default", 1, 1, "page") for row in values])


def test_duplicate_content_agrees_with_a_comparison_of_all_pairs(database, rows):
    chance, pages = random.Random(1), {}
    for id in range(1, 301):
        if id > 10 and id % 10 == 0:
            pages[id] = pages[chance.randrange(1, id)]
        else:  # every band draws from the same values, so equal values in different bands abound
            pages[id] = f"{id:032x}", [chance.randrange(50) for _ in range(BANDS)] if id % 7 else None
    for number, shared in enumerate(combinations(range(BANDS), MIN_SHARED_BANDS), 1):
        for id in (1000 + 2 * number, 1001 + 2 * number):
            pages[id] = (
                f"{id:032x}",
                [1000 * (number if band in shared else id) + band for band in range(BANDS)],
            )
    add_urls(rows, "http_status", [(id, 200) for id in pages])
    rows(
        "document (id, content_hash, signature, bytes, duration_ms, rendered, truncated, recipe)",
        [
            (id, hash, bands and b"".join(b.to_bytes(4) for b in bands), *[0] * 5)
            for id, (hash, bands) in pages.items()
        ],
    )
    expected = {}
    for (first, (hash, bands)), (id, (other_hash, others)) in combinations(pages.items(), 2):
        if hash == other_hash:
            expected[id] = min(expected.get(id, ("z",)), ("exact", first))
        elif bands and others and sum(map(int.__eq__, bands, others)) >= MIN_SHARED_BANDS:
            expected.setdefault(id, ("near", first))

    found = database.rows("SELECT url_id, kind, duplicate_of_id FROM duplicate_content ORDER BY 1")

    assert found == sorted((id, *verdict) for id, verdict in expected.items())
    assert 100 < len(found) < 300


def test_redirect_chain_agrees_with_a_walk(database, rows):
    chance = random.Random(2)
    targets = {id: chance.randrange(1, 70) for id in range(1, 60)} | {id: id + 1 for id in range(100, 130)}
    targets |= {70: 70, 71: 70, 72: 999}  # a loop of one, a way into it, and a target without a row
    ids = {*targets, *targets.values()} - {999}
    add_urls(
        rows, "redirect_to, http_status", [(id, targets.get(id), 301 if id in targets else 200) for id in ids]
    )
    rows("hop", [(id, target, "redirect") for id, target in targets.items() if target in ids])
    expected = []
    for id in sorted(targets):
        path = [id, targets[id]]
        while path[-1] in targets and path[-1] not in path[:-1] and len(path) <= 21:
            path.append(targets[path[-1]])
        status = 301 if path[-1] in targets else 200 if path[-1] in ids else None
        expected.append((len(path) - 1, path[-1] in path[:-1], status, " -> ".join(map(str, path))))

    assert (
        database.rows("SELECT hops, is_loop, final_status, path FROM redirect_chain ORDER BY url_id")
        == expected
    )


def test_the_path_of_a_chain_holds_the_longest_urls(database, rows):
    urls = {id: f"{id:x<8000}" for id in range(1, 22)}
    rows("url (id, url, redirect_to)", [(id, url, urls.get(id + 1)) for id, url in urls.items()])
    rows("crawl_url", [(1, "default", 0, 1, "page")])
    rows("hop", [(id, id + 1, "redirect") for id in range(1, 21)])
    assert database.column("SELECT path FROM redirect_chain") == [" -> ".join(urls.values())]


def test_a_link_is_not_broken_while_its_target_has_retries_left(database, rows):
    add_urls(
        rows,
        "state, http_status, fail_cnt, error_code",
        [(1, "done", 200, 0, None), (2, "queued", 503, 1, "http_error"), (3, "queued", 404, 0, None),
         (4, "failed", None, 1, "proxy"), (5, "skipped", None, 0, "robots"),
         (6, "done", 302, 0, "bad_redirect")],
    )  # fmt: skip
    database.execute("INSERT INTO document_link SELECT 1, id, url_hash, url, 'a', NULL, NULL, 0 FROM url")
    assert database.column("SELECT dst_id FROM broken_link ORDER BY 1") == [3, 6]


WAITS = {
    "ready": [],
    "paused": ["UPDATE setting SET paused = 1"],
    "crawl_paused": ["UPDATE crawl SET paused = 1"],
    "host_paused": ["INSERT INTO host (name, paused) VALUES ('h', 1)"],
    "no_worker": ["UPDATE worker SET lease_until = UTC_TIMESTAMP() - INTERVAL 1 SECOND"],
    "new": ["DELETE FROM frontier"],
    "fetching": ["UPDATE frontier SET leases = '[{}]', due_at = NULL"],
    "redirect": ["UPDATE frontier SET due_at = NULL", "INSERT INTO hop VALUES (1, 2, 'redirect')"],
    "browser": ["UPDATE frontier SET due_at = NULL", "UPDATE crawl SET render = 1"],
    "storage": ["UPDATE frontier SET due_at = NULL", "UPDATE worker SET problem = 'The disk is full.'"],
}
TIMED_WAITS = {
    "retry": [f"UPDATE frontier SET urgency = NULL, retry_at = {SOON}"],
    "delay": ["UPDATE frontier SET delay = 3600, last_start_at = UTC_TIMESTAMP(3)"],
    "crawl_delay": [
        "UPDATE frontier SET delay = 3600, last_start_at = UTC_TIMESTAMP(3)",
        "INSERT INTO robots (host_id, origin, crawl_delay) SELECT id, 'http://h', 3600 FROM frontier",
    ],
    **{
        reason: [f"UPDATE frontier SET wait_until = {SOON}, wait_reason = '{reason}'"]
        for reason in ("retry_after", "failing", "slow", "robots", "ip_limit", "domain_budget")
    },
}


def test_host_wait_names_each_reason(database, rows):
    add_urls(rows, "state", [(1, "queued"), (2, "done")])
    database.execute(
        "INSERT INTO frontier (id, host, due_at, urgency) VALUES (%s, 'h', NOW(), 0)", host_id("h")
    )
    database.execute(
        f"INSERT INTO worker (node_id, machine, pid, fetches, lease_until) VALUES (1, '', 1, 1, {SOON})"
    )
    connection, details = database.connect(), set()
    for reason, changes in (WAITS | TIMED_WAITS).items():
        with connection.cursor() as cursor:
            for statement in changes:
                cursor.execute(statement)
            cursor.execute(
                """SELECT host, queued, reason,
                          ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), wait_until) / 60), detail
                   FROM host_wait"""
            )
            ((*found, detail),) = cursor.fetchall()
        connection.rollback()
        assert found == ["h", 1, reason, 1 if reason in TIMED_WAITS else None]
        details.add(detail)
    assert len(details - {None}) == len(WAITS | TIMED_WAITS)
