"""Fixtures for all tests. They import what they need, so that unit tests start quickly."""

import os
import signal
from contextlib import ExitStack

import pytest


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "database_server" in item.fixturenames:
            item.add_marker(pytest.mark.database)
        if item.nodeid.startswith("tests/integration/"):
            item.add_marker(pytest.mark.integration)


@pytest.fixture(scope="session")
def database_server(tmp_path_factory):
    """The address of a server on which the tests may create databases and users."""
    from tests.support.database import running_server

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with running_server(shared / "server") as address:
        yield address


@pytest.fixture(scope="session")
def reused_schema(database_server):
    from tests.support.database import ReusedSchema

    schema = ReusedSchema(database_server)
    yield schema
    schema.database.drop()


@pytest.fixture
def database(reused_schema):
    """A migrated database with no URLs and the default policy. Ids do not start again at 1."""
    yield reused_schema.database
    reused_schema.reset()


@pytest.fixture
def make_database(database_server):
    """Makes databases without any table."""
    from tests.support.database import new_database

    with ExitStack() as stack:

        def make():
            database = new_database(database_server)
            stack.callback(database.drop)
            return database

        yield make


@pytest.fixture
def empty_database(make_database):
    return make_database()


@pytest.fixture
def make_crawler(tmp_path_factory):
    """Makes runners of the command, each in its own directory. No URL means the embedded server."""
    from tests.support.command import Crawler

    with ExitStack() as stack:

        def make(url=None):
            crawler = Crawler(tmp_path_factory.mktemp("crawler"), url)
            stack.callback(crawler.close)
            return crawler

        yield make


@pytest.fixture
def crawler(database, make_crawler):
    return make_crawler(database.url)


@pytest.fixture
def make_site():
    from tests.support.servers.site import Site

    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Site(*args, **options))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(params=["requests", "curl"])
def engine(request):
    """Each value of --engine."""
    return request.param
