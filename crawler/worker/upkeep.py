"""The chores of a node. Its first worker does them between batches."""

import logging
import os
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import psutil

from crawler.fetch.network.dns import Resolution
from crawler.model.options import WorkerOptions
from crawler.model.work import Hold
from crawler.rules.urls import hostname_of
from crawler.store.fleet import upkeep, workers
from crawler.store.fleet.nodes import forget_silent_nodes
from crawler.store.transaction import Transaction
from crawler.store.worker_connection import Ledger
from crawler.worker.tools import Tools

log = logging.getLogger(__name__)

_SECONDS = 1.0
_RESTING_RENEWALS = 2.9  # with an empty queue, about two of three are left out
_GRACE_AFTER_OUTAGE = 3.0  # every lease has run out then, and its worker is about to renew it
_PAUSE_SWEEP_SECONDS = 60.0
_LOOKUPS_AT_ONCE = 200
_QUICK_ANSWER_SECONDS = 0.3  # a name that takes longer is collected with the next chores


def machine_id() -> str:
    """The same for processes that see the same process ids."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return " ".join(parts)[-255:]


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        try:
            os.kill(pid, 0)  # /proc may hide the processes of other users
        except OSError as error:
            return isinstance(error, PermissionError)
        return True
    except psutil.Error:
        return True


class Upkeep:
    def __init__(self, ledger: Ledger, tools: Tools, options: WorkerOptions, is_first: bool) -> None:
        self._ledger, self._tools, self._options, self._is_first = ledger, tools, options, is_first
        self._described: tuple[int, bool, str | None] | None = None
        self._paused: set[str] | None = None
        self._sweep_pauses_until = 0.0
        self._lookups: dict[str, Future[Resolution]] = {}
        self._asked_at = 0.0
        self._may_rest_until = 0.0
        self.due_at = 0.0

    def run(self) -> workers.Fleet | None:
        """Also renews the lease. None means that there was nothing to do."""
        ledger, fleet, more = self._ledger, None, False
        is_new = ledger.worker_id is None
        self._tools.keeper.recheck()
        if is_new or time.monotonic() >= self._may_rest_until or self._has_work():
            fleet, more, self._described = ledger.transact(lambda tx: self._chores(tx, is_new))
            self._may_rest_until = 0.0 if more else time.monotonic() + _RESTING_RENEWALS * ledger.renew_every
        pause = min(_SECONDS, ledger.renew_every) if self._is_first else ledger.renew_every
        self.due_at = time.monotonic() + (0.02 if more else pause)
        return fleet

    def _has_work(self) -> bool:
        with self._ledger.reading() as sql:
            return upkeep.any_queued_or_due(sql)

    def _chores(
        self, tx: Transaction, is_new: bool
    ) -> tuple[workers.Fleet, bool, tuple[int, bool, str | None]]:
        roles, tools, more = self._options.roles, self._tools, []
        has_browser = "fetch" in roles and tx.policy.renders and tools.renderer.available
        description = tx.worker_id, has_browser, tools.keeper.problem
        if description != self._described:
            workers.describe(tx, *description)
        if (self._is_first or is_new) and roles != {"resolve"}:
            is_settled = time.monotonic() > self._ledger.connected_at + _GRACE_AFTER_OUTAGE
            if dead := workers.reap(tx, self._ledger.identity.machine, _is_running, expired_too=is_settled):
                log.info("Took over the work of %d dead worker%s.", len(dead), "s" * (len(dead) > 1))
                return workers.read_fleet(tx), True, description  # it holds host locks, which come last
        if self._is_first and "fetch" in roles:
            more.append(has_browser and upkeep.release_held(tx, Hold.BROWSER))
            more.append(not tools.keeper.problem and upkeep.release_held(tx, Hold.STORAGE))
        if self._is_first and roles != {"resolve"}:
            more.append(self._release_unpaused(tx))
        if self._is_first and "upkeep" in roles:
            more += [upkeep.queue_due_recrawls(tx, self._options.recrawls_due_by), upkeep.trim_fetch_log(tx)]
            forget_silent_nodes(tx)
        if self._is_first and "resolve" in roles and "fetch" not in roles:  # a fetcher resolves as it goes
            more.append(self._resolve_ahead(tx))
        return workers.read_fleet(tx), any(more), description

    def _release_unpaused(self, tx: Transaction) -> bool:
        """The sweep reads every paused row, so it runs for a while after a change, and otherwise seldom."""
        paused, now = {crawl.name for crawl in tx.policy.crawls.values() if crawl.paused}, time.monotonic()
        if paused != self._paused or now > self._sweep_pauses_until + _PAUSE_SWEEP_SECONDS:
            self._paused, self._sweep_pauses_until = paused, now + 3 * _SECONDS
        if (paused and now > self._sweep_pauses_until) or not upkeep.release_unpaused(tx):
            return False
        self._sweep_pauses_until = now + 3 * _SECONDS
        return True

    def _resolve_ahead(self, tx: Transaction) -> bool:
        found = {
            host: self._lookups.pop(host).result() for host, each in [*self._lookups.items()] if each.done()
        }
        if found:  # at least a second, or a name without a lifetime would be asked for without pause
            upkeep.save_addresses(
                tx, {host: (each.addresses, max(each.ttl, 1)) for host, each in found.items()}
            )
        for host in upkeep.names_to_resolve(tx, self._lookups, _LOOKUPS_AT_ONCE - len(self._lookups)):
            self._lookups[host] = self._tools.resolver.lookup(hostname_of(host))
            self._asked_at = time.monotonic()
        return bool(self._lookups) and time.monotonic() < self._asked_at + _QUICK_ANSWER_SECONDS
