"""The length of the queue, at a cost that does not grow with it."""

from crawler.store.mysql.sql import Sql

_COUNTED_ROWS = 100_000


def read_queue_size(sql: Sql, counted: int = _COUNTED_ROWS) -> int:
    """Exact up to `counted` rows, and the optimizer's estimate beyond."""
    rows = sql.column("SELECT COUNT(*) FROM (SELECT 1 FROM crawler_queue LIMIT {n}) head", n=counted)[0]
    if rows < counted:
        return int(rows)
    plan = sql.rows("EXPLAIN FORMAT=TRADITIONAL SELECT id FROM crawler_queue")[0]
    return max(counted, int(plan.rows))
