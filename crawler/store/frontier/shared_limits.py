"""Limits that several hosts share: those of one IP address, and those of one domain in a broad crawl.

A host that finds a limit used up takes a place in its line, which is a due time. It keeps its `wait_reason`
from then until it has had a turn for pages, and that lets it go before hosts that have not waited.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime, timedelta

from crawler.model.policy import Settings
from crawler.model.turn import HostSchedule
from crawler.rules.hosts.politeness import IN_LINE, TURN_SECONDS, domain_share, ip_limit, make_wait, ready_at
from crawler.rules.urls import domain_of, hostname_of
from crawler.store.mysql.sql import Sql, batched
from crawler.store.transaction import Transaction

_SHORTEST_TURN = 0.02


@dataclass(slots=True)
class SharedLimit:
    name: str
    slots: int = 0
    next_start_at: datetime | None = None
    put_off_until: datetime | None = None
    linking_domains: int = 0

    @property
    def is_domain(self) -> bool:
        return self.name.startswith("domain ")


_NAMES = [field.name for field in fields(SharedLimit)]


def limit_names(host: HostSchedule, settings: Settings) -> list[str]:
    names = []
    address = (host.addresses or "").partition(",")[0]
    if address and ip_limit(address, host, settings):
        names.append(f"ip {address}")
    if host.budgeted and hostname_of(host.host) != address:
        names.append(f"domain {domain_of(host.host)}")
    return names


class SharedLimits:
    """The limits of the hosts in one claim, locked."""

    def __init__(self, tx: Transaction, hosts: Sequence[HostSchedule]) -> None:
        self._tx = tx
        names = {name for host in hosts for name in limit_names(host, tx.settings)}
        self._limits = self._lock(names)
        if missing := names - self._limits.keys():
            missing -= {*tx.column("SELECT name FROM shared_limit WHERE name IN :names", names=missing)}
            tx.insert("INSERT IGNORE INTO shared_limit (name)", [(name,) for name in sorted(missing)])
            self._limits |= self._lock(missing)

    def _lock(self, names: Collection[str]) -> dict[str, SharedLimit]:
        select = f"SELECT {', '.join(_NAMES)} FROM shared_limit WHERE name IN :keys FOR UPDATE SKIP LOCKED"
        return {row[0]: SharedLimit(*row) for row in self._tx.rows_for(names, select)}

    def grant(
        self, host: HostSchedule, slots: int, requests: int, horizon: datetime
    ) -> tuple[int, list[str]]:
        """The slots that the host gets, and the limits they count in.

        With no slots, the host is put off, or stays due if another worker has one of its limits locked.
        """
        names = limit_names(host, self._tx.settings)
        if any(name not in self._limits for name in names):
            return 0, []
        limits = [self._limits[name] for name in names]
        now, has_waited = self._tx.now, host.wait_reason in IN_LINE
        is_under_way = has_waited and not host.wait_until  # between its look-up, robots.txt and first page
        for limit in limits:
            free = self._capacity(limit, host) - limit.slots
            slots = min(slots, free)
            is_early = not is_under_way and (limit.next_start_at or horizon) > horizon
            # Otherwise the hosts that hold the slots would take them again the moment they give them back.
            gives_way = not has_waited and (limit.put_off_until or now) > now
            if slots <= 0 or is_early or (gives_way and (limit.is_domain or slots == free)):
                self._put_off(host, limit, horizon)
                return 0, []
        if has_waited:
            host.wait_until = None
        for limit in limits:
            limit.slots += slots
            if limit.is_domain:
                delay = self._domain_delay(host)
                seconds = min(requests * delay, max(delay, TURN_SECONDS))  # further rows need no request
                seconds /= domain_share(limit.linking_domains, self._tx.settings)
                limit.next_start_at = max(limit.next_start_at or now, now) + timedelta(seconds=seconds)
        return slots, names

    def _domain_delay(self, host: HostSchedule) -> float:
        """One host's long Crawl-delay is not its domain's."""
        return min(host.delay, self._tx.settings.delay)

    def _capacity(self, limit: SharedLimit, host: HostSchedule) -> int:
        if limit.is_domain:
            return domain_share(limit.linking_domains, self._tx.settings) * host.concurrency
        return ip_limit(limit.name.removeprefix("ip "), host, self._tx.settings) or host.concurrency

    def _put_off(self, host: HostSchedule, limit: SharedLimit, horizon: datetime) -> None:
        """Hosts line up one behind the other, so that thousands of them are not all tried at each claim."""
        if host.wait_reason not in IN_LINE and host.wait_until and host.wait_until > self._tx.now:
            host.due_at = host.wait_until + (horizon - self._tx.now)  # a place in line would cut it short
            return
        turn = max(self._domain_delay(host) if limit.is_domain else 0, host.latency or 0, _SHORTEST_TURN)
        step = timedelta(seconds=turn * host.concurrency / self._capacity(limit, host))
        limit.put_off_until = (
            max(limit.put_off_until or horizon, limit.next_start_at or horizon, horizon) + step
        )
        make_wait(host, limit.put_off_until, "domain_budget" if limit.is_domain else "ip_limit")
        host.due_at = ready_at(host, self._tx.now)

    def save(self) -> None:
        self._tx.upsert("shared_limit", _NAMES, map(astuple, self._limits.values()))


def adjust(sql: Sql, freed: Counter[str], linking_domains: Counter[str]) -> None:
    """Gives slots back, and counts new links between domains."""
    linking = {f"domain {domain}": count for domain, count in linking_domains.items()}
    sql.insert(
        "INSERT INTO shared_limit (name, slots, linking_domains)",
        [(name, -freed[name], linking.get(name, 0)) for name in sorted(freed.keys() | linking.keys())],
        "ON DUPLICATE KEY UPDATE slots = GREATEST(0, slots + VALUES(slots)), "
        "linking_domains = linking_domains + VALUES(linking_domains)",
    )


def note_domain_links(tx: Transaction, pairs: Collection[tuple[str, str]]) -> None:
    """Each pair is the domain that is linked to, and the one that links."""
    select = "SELECT dst_domain, src_domain FROM domain_link WHERE (dst_domain, src_domain) IN :pairs"
    known = {tuple(row) for part in batched(pairs, 500) for row in tx.rows(select, pairs=part)}
    new = sorted(pair for pair in pairs if pair not in known)
    tx.insert("INSERT IGNORE INTO domain_link (dst_domain, src_domain)", new)
    tx.frontier.linking_domains.update(target for target, _ in new)
