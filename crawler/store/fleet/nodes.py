"""Rows of `node`: one for each running command."""

from collections.abc import Mapping

from crawler.store.mysql.sql import Sql, assignments
from crawler.store.transaction import Transaction


def report_node(sql: Sql, node_id: int, values: Mapping[str, object]) -> None:
    """Adds the row again if a long silence has cost the node its row."""
    changes = f"{assignments(values)}, heartbeat_at = UTC_TIMESTAMP(3)"
    sql.run(
        f"INSERT INTO node SET id = :id, {changes} ON DUPLICATE KEY UPDATE {changes}", id=node_id, **values
    )


def remove_node(sql: Sql, node_id: int) -> None:
    sql.run("DELETE FROM node WHERE id = :id", id=node_id)


def forget_silent_nodes(tx: Transaction) -> None:
    since = tx.after(-tx.settings.lease_seconds)
    select = "SELECT id FROM node WHERE heartbeat_at < :since AND id NOT IN (SELECT node_id FROM worker)"
    tx.delete("node", "id", tx.column(select, since=since))
