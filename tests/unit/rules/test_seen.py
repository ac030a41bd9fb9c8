import random

from crawler.rules.keys import url_hash
from crawler.rules.seen import SeenCache, new_bloom_filter

KEYS = [url_hash(f"http://a.test/{number}") for number in range(4000)]


def test_the_cache_never_vouches_for_a_key_or_a_depth_that_it_was_not_given():
    chance, cache, given = random.Random(1), SeenCache(generation=20), {}
    hits = 0
    for _ in range(5000):
        key, depth = chance.choice(KEYS[:100]), chance.randrange(5)
        if cache.has(key, depth):
            hits += 1
            assert given[key] <= depth
        else:
            cache.add_committed({key: depth})
            given[key] = depth
    assert hits > 500
    cache.clear()
    assert not any(cache.has(key, 9) for key in given)


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    cache, menu = SeenCache(generation=50), KEYS[0]
    for key in KEYS:
        cache.add_committed({key: 1})
        assert cache.has(menu, 1)
    assert 50 <= sum(cache.has(key, 1) for key in KEYS) <= 100


def test_the_filter_misses_nothing_and_a_tiny_one_says_yes_to_everything():
    roomy, tiny = new_bloom_filter(2000), new_bloom_filter(1)
    roomy.update(KEYS[:2000])
    tiny.update(KEYS[:30])
    assert all(key in roomy for key in KEYS[:2000])
    assert sum(key in roomy for key in KEYS[2000:]) < 100
    assert all(key in tiny for key in KEYS)
