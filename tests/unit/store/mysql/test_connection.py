import pytest

from crawler.store.mysql.connection import why_not_group_primary

PRIMARY = (1, "ONLINE", "PRIMARY")
NEAR, FAR = (0, "ONLINE", "SECONDARY"), (0, "UNREACHABLE", "SECONDARY")


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ([PRIMARY, NEAR, FAR], None),
        ([PRIMARY, FAR, FAR], "cut off from the majority"),
        ([PRIMARY, FAR], "cut off from the majority"),
        ([(1, "OFFLINE", "")], "not in the group"),
    ],
)
def test_a_primary_needs_a_majority(members, reason):
    assert why_not_group_primary(members) == reason
