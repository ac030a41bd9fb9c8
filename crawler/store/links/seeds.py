"""The seeds by which the scope of a page's links is measured."""

from collections.abc import Collection
from contextlib import suppress

from crawler.model.errors import InvalidUrl
from crawler.model.work import Membership
from crawler.rules.retry import MAX_REDIRECTS
from crawler.rules.scope import Seed
from crawler.rules.urls import canonical_typed
from crawler.store.mysql.sql import Sql
from crawler.store.transaction import Transaction

_SELECT = "SELECT u.id, u.url, h.dst_id FROM url u LEFT JOIN hop h ON h.src_id = u.id WHERE u.id IN :keys"


def seeds_of(tx: Transaction, memberships: Collection[Membership]) -> dict[int, Seed]:
    """By id. A seed whose row has been deleted is left out."""
    stale = {each.seed_id for each in memberships if not each.depth}  # it may just have gained a redirect
    ids = {each.seed_id for each in memberships}
    seeds = {id: seed for id in ids - stale if (seed := tx.cache.seeds.get(id))}
    loaded = read_seeds(tx, ids - seeds.keys())
    tx.cache.seeds.update(loaded)
    return seeds | loaded


def read_seeds(sql: Sql, ids: Collection[int]) -> dict[int, Seed]:
    chains: dict[int, list[str]] = {id: [] for id in ids}
    ends = {id: id for id in chains}
    for _ in range(MAX_REDIRECTS + 2):
        rows = {row.id: row for row in sql.rows_for({*ends.values()}, _SELECT)}
        found = {seed_id: rows[end] for seed_id, end in ends.items() if end in rows}
        for seed_id, row in found.items():
            with suppress(InvalidUrl):
                chains[seed_id].append(canonical_typed(row.url))
        ends = {seed_id: row.dst_id for seed_id, row in found.items() if row.dst_id}
    return {id: Seed(chain) for id, chain in chains.items() if chain}
