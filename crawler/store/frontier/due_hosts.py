"""Finding the hosts that a worker should look at."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from crawler.model.turn import Host
from crawler.rules.hosts.affinity import BUCKETS, OWN, SIBLING
from crawler.rules.hosts.politeness import IN_LINE
from crawler.store.frontier.hosts import COLUMNS, as_host
from crawler.store.mysql.sql import Sql, fill, literal

LOOK_AHEAD = 0.2  # a host is claimed this long before it is due, so that its request starts on time
_SPARE_SLOT_GRACE = 0.05
_SIBLING_GRACE = 0.4  # longer than a batch, since a host that changes hands has its links looked up again
_NODE_GRACE = 1.0
_NEEDS_GRACE = 10.0


@dataclass(frozen=True, slots=True)
class Interest:
    """Which hosts a worker takes: its own when they are due, and those of others when they are overdue."""

    bucket_owners: str
    is_idle: bool
    shared_host_ids: Collection[int]  # on which it has its share of the slots already
    lacks: Collection[str]
    # Skips index entries that an analyst's open snapshot keeps from being purged. A hint: off now and then.
    since: datetime | None

    def condition(self) -> str:
        def moment(seconds: float) -> str:
            return f"UTC_TIMESTAMP(3) + INTERVAL {int(seconds * 1e6)} MICROSECOND"

        # Spare slots of a host that is being fetched are for anyone, or one site would stay on one node.
        spare = moment(0 if self.is_idle else -_SPARE_SLOT_GRACE)
        sibling = f"IF(leases IS NULL, {moment(0 if self.is_idle else -_SIBLING_GRACE)}, {spare})"
        other_node = f"IF(leases IS NULL, {moment(-_NODE_GRACE)}, {spare})"
        parts = [
            f"due_at <= {moment(LOOK_AHEAD)}",
            # A line is served by whoever frees a slot, or that worker would keep it among its own hosts.
            f"(wait_reason IN {literal(IN_LINE)} OR "
            f"due_at <= CASE SUBSTRING('{self.bucket_owners}', id % {BUCKETS} + 1, 1) "
            f"WHEN '{OWN}' THEN due_at WHEN '{SIBLING}' THEN {sibling} ELSE {other_node} END)",
        ]
        if self.since:
            parts.append(fill("due_at >= {since}", since=self.since))
        if self.shared_host_ids:
            parts.append(fill(f"(id NOT IN {{ids}} OR due_at <= {moment(-0.1)})", ids=self.shared_host_ids))
        if self.lacks:
            parts.append(
                fill(
                    f"(needs IS NULL OR needs NOT IN {{x}} OR due_at <= {moment(-_NEEDS_GRACE)})",
                    x=self.lacks,
                )
            )
        return " AND ".join(parts)


def any_due(interest: Interest) -> str:
    """An SQL expression."""
    return (
        f"(EXISTS (SELECT 1 FROM frontier FORCE INDEX (frontier_by_due) WHERE {interest.condition()}) "
        "AND NOT EXISTS (SELECT 1 FROM setting WHERE paused))"
    )


def lock_due_hosts(sql: Sql, interest: Interest, limit: int, oldest_first: bool) -> list[Host]:
    """The most urgent first, or those that have waited longest."""
    select = (
        f"SELECT {COLUMNS} FROM frontier FORCE INDEX ({{}}) WHERE {interest.condition()} {{}} LIMIT {limit}"
    )
    select += " FOR UPDATE SKIP LOCKED"
    hosts = [as_host(row) for row in sql.rows(select.format("frontier_by_due", "ORDER BY due_at"))]
    if oldest_first:
        return hosts
    if len(hosts) == limit:  # more may be due, and more urgent
        least = min(host.urgency or 0 for host in hosts)
        more = sql.rows(
            select.format("frontier_by_urgency", f"AND urgency > {least} ORDER BY urgency DESC, due_at")
        )
        hosts = list({host.id: host for host in [*hosts, *map(as_host, more)]}.values())
    # Among equals its own go first, or busy workers would share every host, and look each URL up twice.
    owners = interest.bucket_owners
    hosts.sort(key=lambda host: (-(host.urgency or 0), owners[host.id % BUCKETS] == SIBLING))
    return hosts[:limit]
