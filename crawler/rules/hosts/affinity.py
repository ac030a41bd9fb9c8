"""Which worker should take which hosts, so that connections and caches stay warm. Leases keep it correct."""

from collections.abc import Sequence
from functools import lru_cache

from xxhash import xxh3_64_intdigest

BUCKETS = 256  # a host's bucket is its frontier.id modulo this
OWN, SIBLING, OTHER_NODE = "w", "s", "n"


def owner(bucket: int, members: Sequence[int]) -> int:
    """Rendezvous hashing: a member that joins or leaves moves only the buckets that it wins or held."""
    return max(members, key=lambda member: xxh3_64_intdigest(b"%d %d" % (member, bucket)))


@lru_cache(maxsize=4)
def bucket_owners(node_ids: tuple[int, ...], node_id: int, worker_index: int, workers: int) -> str:
    """One letter per bucket, as this worker sees it."""
    return "".join(
        OTHER_NODE
        if owner(bucket, node_ids) != node_id
        else OWN
        if bucket % workers == worker_index
        else SIBLING
        for bucket in range(BUCKETS)
    )
