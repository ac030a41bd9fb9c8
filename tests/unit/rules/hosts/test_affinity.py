import random
from collections import Counter

import pytest

from crawler.rules.hosts.affinity import BUCKETS, OWN, SIBLING, bucket_owners, owner


@pytest.mark.parametrize("size", [2, 3, 10])
def test_a_join_moves_one_nth_of_the_buckets_and_only_to_the_newcomer(size):
    chance, moved = random.Random(size), 0
    for _ in range(20):
        *old, newcomer = nodes = [chance.getrandbits(52) for _ in range(size)]
        changed = [bucket for bucket in range(BUCKETS) if owner(bucket, old) != owner(bucket, nodes)]
        assert {owner(bucket, nodes[::-1]) for bucket in changed} == {newcomer}
        moved += len(changed)
    assert moved / (20 * BUCKETS) == pytest.approx(1 / size, rel=0.15)


def test_each_bucket_has_one_worker_and_only_its_siblings_know_it_as_theirs():
    workers = {11: 1, 22: 3, 33: 4}
    views = {
        (node, index): bucket_owners(tuple(workers), node, index, count)
        for node, count in workers.items()
        for index in range(count)
    }
    for bucket in range(BUCKETS):
        letters = Counter(view[bucket] for view in views.values())
        assert (letters[OWN], letters[SIBLING]) == (1, workers[owner(bucket, [*workers])] - 1)
    assert all(OWN in view for view in views.values())
