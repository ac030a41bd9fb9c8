"""Which due hosts a worker takes, and how much work."""

import itertools
import time
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from crawler.model.turn import Fleet, HostSchedule, Turn
from crawler.rules.hosts.affinity import bucket_owners
from crawler.rules.hosts.politeness import backlog_of
from crawler.rules.keys import host_id
from crawler.rules.retry import CRASHES_OF_SUSPECT
from crawler.store.fleet.workers import refresh_fleet
from crawler.store.frontier.claims import Capacity
from crawler.store.frontier.due_hosts import HostFilter, lock_due_hosts
from crawler.store.transaction import Transaction
from crawler.worker.turns.access import Access
from crawler.worker.turns.running import RunningTurn
from crawler.worker.turns.scheduler import Scheduler

_BACKLOG = 400  # a few tenths of a second of work; more would keep quick hosts from idle workers
_FEWEST_HOSTS, _MOST_HOSTS = 16, 400  # locked by one claim
_FAIR_EVERY = 4  # every so many claims go to the hosts that have waited longest, whatever their priority
_RESCAN_SECONDS = 3.0  # a claim looks back only as far as the last one, but for one in so many seconds
_LATE_COMMIT = timedelta(seconds=2)


class HostChooser:
    def __init__(self, scheduler: Scheduler, access: Access, node_id: int, index: int, workers: int) -> None:
        self._scheduler, self._access = scheduler, access
        self._own_hosts = [host_id(host) for host in sorted(access.own_hosts)[:_MOST_HOSTS]]
        self._left_hosts: set[int] = set()
        self._node_id, self._index, self._workers = node_id, index, workers
        self._turn_numbers, self._claim_numbers = itertools.count(1), itertools.count(1)
        self._limit = _MOST_HOSTS
        self._since: datetime | None = None
        self._rescan_at = 0.0
        self._skipping: set[int] = set()

    def host_filter(self, fleet: Fleet, is_idle: bool, lacks: Collection[str]) -> HostFilter | None:
        if self._scheduler.free_slots <= 0:
            return None
        if time.monotonic() > self._rescan_at:
            self._since, self._rescan_at = None, time.monotonic() + _RESCAN_SECONDS
            self._left_hosts = set()
        node_ids = tuple(sorted({*fleet.node_ids, self._node_id}))
        owners = bucket_owners(node_ids, self._node_id, self._index, self._workers)
        turns = [each.turn for each in self._scheduler.turns if each.slots]
        shared = [turn.host.id for turn in turns if not turn.lease.exclusive]
        own = self._own_hosts if len(node_ids) > 1 else ()
        takes_doubtful = self._scheduler.slots_for_doubtful_hosts > 0
        if not takes_doubtful:  # those that are passed over now must be found later
            self._rescan_at = 0.0
        return HostFilter(owners, is_idle, shared, lacks, own, self._left_hosts, self._since, takes_doubtful)

    def lock_hosts(self, tx: Transaction, host_filter: HostFilter) -> list[HostSchedule]:
        is_fair = next(self._claim_numbers) % _FAIR_EVERY == 0
        hosts = lock_due_hosts(tx, host_filter, self._most_hosts(), oldest_first=is_fair)
        self._since = min([tx.now, *(host.due_at for host in hosts if host.due_at)]) - _LATE_COMMIT
        return hosts

    def capacity(self, tx: Transaction, hosts: Sequence[HostSchedule]) -> Capacity:
        turns = self._scheduler.turns
        return Capacity(
            self._turn_numbers,
            self._scheduler.free_slots,
            _BACKLOG - sum(backlog_of(len(each.waiting), each.slots) for each in turns),
            max(refresh_fleet(tx).size, self._workers),
            not any(claim.crashes >= CRASHES_OF_SUSPECT for each in turns for claim in each.turn.claims),
            self._skipping,
            self._access.lacks(tx, tx.policy, hosts),
            self._scheduler.slots_for_doubtful_hosts,
            self._scheduler.holds_too_much,
        )

    def size_next_claim(self, hosts: Sequence[HostSchedule], turns: Sequence[Turn], left: Capacity) -> bool:
        """Sizes the next claim by this one. Returns whether it left hosts out that the worker could take."""
        self._left_hosts |= left.left_hosts
        is_full = left.backlog <= 0
        if left.doubtful_slots <= 0:
            self._since = None
        has_more = not is_full and len(hosts) == self._most_hosts()
        # Locking more hosts than it takes would hide them from other workers.
        self._limit = min(max(2 * len(turns if is_full else hosts), _FEWEST_HOSTS), _MOST_HOSTS)
        if has_more:  # older hosts may have given way to more urgent ones
            self._since = None
        return has_more

    def note_started(self, running: RunningTurn) -> None:
        host = running.turn.host
        if len(running.outcomes) > len(running.waiting) and host.urgency is not None:
            self._skipping.add(host.id)
        else:
            self._skipping.discard(host.id)

    def _most_hosts(self) -> int:
        return min(self._limit, self._scheduler.free_slots)
