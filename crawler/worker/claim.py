"""Taking on turns, as many as the worker has room for."""

import itertools
import random
import time
from datetime import datetime, timedelta

from crawler.fetch.identity.cookies import Jar
from crawler.model.turn import RobotsRecord, Turn, TurnReport
from crawler.model.work import Claim, Hold, Outcome
from crawler.rules import outcomes
from crawler.rules.hosts.affinity import bucket_owners
from crawler.rules.hosts.robots import Robots
from crawler.rules.policy import Policy
from crawler.rules.retry import CRASHES_OF_SUSPECT
from crawler.rules.urls import hostname_of, origin_of
from crawler.store.fleet.workers import Fleet, read_fleet
from crawler.store.frontier.claims import Appetite, backlog_of, claim_turns
from crawler.store.frontier.due_hosts import Interest, lock_due_hosts
from crawler.store.frontier.robots import read_bodies
from crawler.store.transaction import Transaction
from crawler.store.worker_connection import Ledger
from crawler.worker.tools import Tools
from crawler.worker.turns.client import Context
from crawler.worker.turns.running import Lane
from crawler.worker.turns.scheduler import Dispatcher

_BACKLOG = 400  # a few tenths of a second of work; more would keep quick hosts from idle workers
_MOST_HOSTS = 400
_FAIR_EVERY = 4  # every so many claims go to the hosts that have waited longest, whatever their priority
_RESCAN_SECONDS = 3.0
_ROBOTS_BYTES = 4_000_000


class Claimer:
    def __init__(
        self, ledger: Ledger, dispatcher: Dispatcher, tools: Tools, index: int, siblings: int
    ) -> None:
        self._ledger, self._dispatcher, self._tools = ledger, dispatcher, tools
        self._place = ledger.identity.node_id, index, siblings
        self._turn_numbers = itertools.count(1)
        self._claims = 0
        self._limit = 64
        self._since: datetime | None = None
        self._rescan_at = 0.0
        self._sifting: set[int] = set()
        self._robots: dict[tuple[str, datetime | None, str], Robots] = {}
        self._robots_bytes = 0
        self.fleet = Fleet((), 0)

    def free_slots(self) -> int:
        return self._tools.fetcher.capacity - sum(lane.slots for lane in self._dispatcher.lanes.values())

    def interest(self, is_idle: bool) -> Interest:
        if time.monotonic() > self._rescan_at:
            self._since, self._rescan_at = None, time.monotonic() + _RESCAN_SECONDS
        policy, lanes = self._ledger.memory.policy, self._dispatcher.lanes.values()
        lacks = [Hold.STORAGE] if self._tools.keeper.problem else []
        if policy and policy.renders and not self._tools.renderer.available:
            lacks.append(Hold.BROWSER)
        return Interest(
            bucket_owners(tuple(sorted({*self.fleet.node_ids, self._place[0]})), *self._place),
            is_idle,
            [lane.turn.host.id for lane in lanes if lane.slots and not lane.turn.lease.exclusive],
            lacks,
            self._since,
        )

    def claim(self, interest: Interest) -> bool:
        """Returns whether more hosts may be due."""
        self._claims += 1
        lanes = self._dispatcher.lanes.values()
        limit = min(self._limit, self.free_slots())

        def work(tx: Transaction) -> tuple[list[Turn], Policy, int, datetime]:
            self.fleet = read_fleet(tx)
            hosts = lock_due_hosts(tx, interest, limit, oldest_first=self._claims % _FAIR_EVERY == 0)
            oldest = min([tx.now, *(host.due_at for host in hosts if host.due_at)])
            appetite = Appetite(
                tx.worker_id,
                self._turn_numbers,
                self.free_slots(),
                _BACKLOG - sum(backlog_of(len(lane.waiting), lane.slots) for lane in lanes),
                max(self.fleet.size, self._place[2]),
                not any(c.crashes >= CRASHES_OF_SUSPECT for lane in lanes for c in lane.turn.claims),
                self._sifting,
            )
            turns = claim_turns(tx, hosts, appetite)
            self._load_robots(tx, turns)
            # Locking more hosts than it takes would hide them from other workers.
            is_sated = appetite.backlog <= 0
            self._limit = min(max(2 * (len(turns) if is_sated else len(hosts)), 16), _MOST_HOSTS)
            return turns, tx.policy, 0 if is_sated else len(hosts), oldest

        turns, policy, found, oldest = self._ledger.transact(work)
        is_complete = found < limit  # otherwise older hosts may have given way to more urgent ones
        self._since = oldest - timedelta(seconds=2) if is_complete else None
        for turn in turns:
            self._open_lane(turn, policy)
        return not is_complete

    def _load_robots(self, tx: Transaction, turns: list[Turn]) -> None:
        if self._robots_bytes > _ROBOTS_BYTES:
            self._robots, self._robots_bytes = {}, 0
        agent = tx.settings.user_agent
        records = [r for turn in turns for r in turn.robots if not r.error_code and r.fetched_at]
        if missing := [r for r in records if (r.origin, r.fetched_at, agent) not in self._robots]:
            bodies = read_bodies(tx, missing)
            for record in missing:
                body = bodies.get(record.origin, b"")
                self._robots[record.origin, record.fetched_at, agent] = Robots.parse(
                    body, agent, record.origin + "/"
                )
                self._robots_bytes += 500 + 4 * len(body)

    def _open_lane(self, turn: Turn, policy: Policy) -> None:
        host = turn.host
        self._share_addresses(turn)
        records = {record.origin: record for record in turn.robots}
        claims, screened = [], []
        for claim in turn.claims:
            if policy.treatment(claim.reaches).paused:
                screened.append(outcomes.held(claim, Hold.PAUSED, time.monotonic()))
            elif outcome := self._screen(claim, policy, records[origin_of(claim.url)]):
                screened.append(outcome)
            else:
                claims.append(claim)
        if len(screened) > len(claims) and host.urgency is not None:
            self._sifting.add(host.id)
        else:
            self._sifting.discard(host.id)
        context = Context(self._tools, policy, turn, TurnReport(turn), Jar(turn.cookies), 0.0)
        if policy.renders:
            keys = [(each.origin, each.fetched_at, policy.settings.user_agent) for each in turn.robots]
            context.robots = {key[0]: self._robots[key] for key in keys if key in self._robots}
        self._dispatcher.add(Lane(context, claims, screened), screened)

    def _share_addresses(self, turn: Turn) -> None:
        """Saves a look-up. A row must not decide where secrets go, or where an unguarded host leads."""
        host, name, tools = turn.host, hostname_of(turn.host.host), self._tools
        if tools.credentials or name in tools.unguarded_names:
            return
        if host.addresses and turn.address_ttl > 0 and not tools.resolver.known(name):
            tools.resolver.remember(name, tuple(host.addresses.split(",")), turn.address_ttl)

    def _screen(self, claim: Claim, policy: Policy, record: RobotsRecord) -> Outcome | None:
        robots = (
            None
            if record.error_code
            else self._robots[record.origin, record.fetched_at, policy.settings.user_agent]
        )
        now = time.monotonic()
        if outcome := outcomes.without_request(claim, policy, record, robots, now, random.random()):
            return outcome
        treatment = policy.treatment(claim.reaches)
        if treatment.render == 1 and claim.is_page and not self._tools.renderer.available:
            return outcomes.held(claim, Hold.BROWSER, now)
        if self._tools.keeper.problem and (
            treatment.archive or claim.download or treatment.downloads.matches(claim.url, None)
        ):
            return outcomes.held(claim, Hold.STORAGE, now)
        return None
