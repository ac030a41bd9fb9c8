import pytest

from tests.support.manual import accounts


@pytest.fixture
def without_waiting(database):
    """No delay and no retries, also for hosts that are inserted with SQL."""
    database.execute("UPDATE setting SET delay = 0, max_retries = 0")


@pytest.fixture
def users(database):
    with accounts(database) as users:
        yield users
