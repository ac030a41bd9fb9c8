"""A long queue, written on the server as the rows that INSERT and admission would leave.

Host `h` is `site{h}.localhost`, which the crawler resolves without DNS. Its URLs have consecutive ids, so a
crawl that takes one from each host touches the whole of every table.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from benchmarks.harness.database import Database

_ROWS_PER_STATEMENT = 100_000
_FAR_OFF = "UTC_TIMESTAMP(3) + INTERVAL 1 YEAR"  # so that a kept database does not go stale


def url_of(host, number, port):
    return (
        f"http://site{host}.localhost:{port}/section-{number % 37}/an-article-about-something-{number}.html"
    )


@contextmanager
def _without_insert_triggers(database):
    """The rows are to be those left once workers have acted on the triggers' notes."""
    names = [row[0] for row in database.rows("SHOW TRIGGERS WHERE Event = 'INSERT'")]
    definitions = [database.rows(f"SHOW CREATE TRIGGER {name}")[0][2] for name in names]
    for name in names:
        database.execute(f"DROP TRIGGER {name}")
    yield
    for definition in definitions:
        database.execute(definition)


def load(database, hosts, per_host, port):
    """Into a database without URLs. The indexes stay in place, so they fill as they would in use."""
    with _without_insert_triggers(database):
        _write_rows(database, hosts, per_host, port)


def _write_rows(database, hosts, per_host, port):
    database.execute("CREATE TABLE load_number (n INT PRIMARY KEY)")
    database.execute("CREATE TABLE load_host (h INT PRIMARY KEY, name VARCHAR(60), id BIGINT)")
    for start in range(0, count := max(hosts, per_host), 50_000):
        numbers = ",".join(f"({n})" for n in range(start, min(start + 50_000, count)))
        database.execute(f"INSERT INTO load_number VALUES {numbers}")
    database.execute(
        f"""INSERT INTO load_host
            SELECT n, name, CAST(CONV(LEFT(SHA2(name, 256), 16), 16, 10) AS UNSIGNED) >> 1
            FROM (SELECT n, CONCAT('site', n, '.localhost:{port}') AS name
                  FROM load_number WHERE n < {hosts}) t"""
    )
    database.execute("INSERT INTO host (name) SELECT name FROM load_host")
    database.execute(
        "INSERT INTO frontier (id, host, due_at, urgency) SELECT id, name, UTC_TIMESTAMP(3), 1 FROM load_host"
    )
    id, step = f"h * {per_host} + n + 1", max(_ROWS_PER_STATEMENT // per_host, 1)
    url = "CONCAT('http://', name, '/section-', n % 37, '/an-article-about-something-', n, '.html')"
    sources = [
        f"FROM load_host STRAIGHT_JOIN load_number WHERE h >= {h} AND h < {h + step} AND n < {per_host} "
        "ORDER BY h, n"
        for h in range(0, hosts, step)
    ]

    heads = [
        f"INSERT INTO url (id, url, host) SELECT {id}, {url}, name",
        "INSERT INTO crawl_url (url_id, crawl, depth, seed_id, role) "
        f"SELECT {id}, 'default', 0, {id}, 'page'",
        f"INSERT INTO crawler_queue (id, stage, host_id, urgency) SELECT {id}, 'ready', id, 1",
    ]

    def fill(source):
        with closing(Database(database.address)) as own:
            own.execute("SET foreign_key_checks = 0")
            for head in heads:
                own.execute(f"{head} {source}")

    with ThreadPoolExecutor(min(os.cpu_count(), 8)) as pool:
        list(pool.map(fill, sources))
    database.execute("DROP TABLE load_number, load_host")


def mark_hosts_known(database):
    """As after each host's first two turns. Else a short window would see only look-ups and robots.txt."""
    database.execute(f"UPDATE frontier SET addresses = '127.0.0.1', resolved_until = {_FAR_OFF}")
    database.execute(
        f"""INSERT INTO robots (host_id, origin, http_status, body, sitemaps, fetched_at, expires_at)
            SELECT id, CONCAT('http://', host), 404, '', '', UTC_TIMESTAMP(3), {_FAR_OFF} FROM frontier"""
    )
