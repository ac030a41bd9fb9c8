"""The seeds by which the scope of a page's links is measured."""

import time
from collections.abc import Collection
from contextlib import suppress

from crawler.model.errors import InvalidUrl
from crawler.rules.retry import MAX_REDIRECTS
from crawler.rules.scope import Seed
from crawler.rules.urls import canonical_typed
from crawler.store.mysql.sql import batched
from crawler.store.transaction import Transaction

_REMEMBERED = 5000
_LIFETIME = 60.0


def load_seeds(tx: Transaction, ids: Collection[int], stale: Collection[int] = ()) -> dict[int, Seed]:
    """A seed whose row has been deleted is left out. `stale` ones may have gained a redirect."""
    remembered, now = tx.cache.seeds, time.monotonic()
    seeds = {
        id: remembered[id][0]
        for id in ids
        if id in remembered and remembered[id][1] > now and id not in stale
    }
    chains: dict[int, list[str]] = {id: [] for id in ids if id not in seeds}
    ends = {id: id for id in chains}
    for _ in range(MAX_REDIRECTS + 2):
        rows = {
            id: (url, next_id)
            for part in batched({*ends.values()})
            for id, url, next_id in tx.rows(
                "SELECT u.id, u.url, h.dst_id FROM url u LEFT JOIN hop h ON h.src_id = u.id "
                "WHERE u.id IN :ids",
                ids=part,
            )
        }
        ends = {seed_id: end for seed_id, end in ends.items() if end in rows}
        for seed_id, end in ends.items():
            with suppress(InvalidUrl):
                chains[seed_id].append(canonical_typed(rows[end][0]))
        ends = {seed_id: rows[end][1] for seed_id, end in ends.items() if rows[end][1]}
    if len(remembered) > _REMEMBERED:
        remembered.clear()
    for id, chain in chains.items():
        if chain:
            seeds[id] = Seed(chain)
            remembered[id] = seeds[id], now + _LIFETIME
    return seeds
