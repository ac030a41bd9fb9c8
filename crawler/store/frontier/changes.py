"""The changes to hosts that a transaction gathers, so that it can lock them all at once at its end."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from crawler.model.turn import TurnReport
from crawler.model.work import Hold


@dataclass(slots=True)
class NewWork:
    """New work for a host."""

    urgency: int | None = None  # of rows that are ready now
    retry_at: datetime | None = None
    budgeted: bool = True  # stays true only if all of it comes from crawls of scope any
    needs: Hold | None = None


@dataclass(slots=True)
class FrontierChanges:
    new_work: dict[str, NewWork] = field(default_factory=dict)
    reports: list[TurnReport] = field(default_factory=list)
    linking_domains: Counter[str] = field(default_factory=Counter)
    new_hosts: set[str] = field(default_factory=set)  # that may lack a row in `host`

    def add_work(self, host: str, urgency: int, budgeted: bool = False) -> NewWork:
        work = self.new_work.setdefault(host, NewWork())
        work.urgency = urgency if work.urgency is None else max(urgency, work.urgency)
        work.budgeted &= budgeted
        return work

    def add_retry(self, host: str, due_at: datetime) -> None:
        work = self.new_work.setdefault(host, NewWork())
        work.retry_at = min(due_at, work.retry_at or due_at)
