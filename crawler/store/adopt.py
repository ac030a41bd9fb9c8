"""Take over the classic tables."""

from dataclasses import dataclass

from sqlalchemy import Connection


@dataclass(frozen=True, slots=True)
class Adoption:
    tables: tuple[str, ...]
    set_aside: list[str]
    copy: list[str]


def plan_adoption(connection: Connection, collation: str) -> Adoption | None:
    return None
