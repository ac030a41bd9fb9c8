from contextlib import ExitStack, closing

import pytest
import trustme

from crawler.fetch.engines.opening import open_fetcher
from crawler.fetch.network.dns import Resolver
from crawler.model.options import NetworkOptions
from tests.support.servers.dns import DnsServer


@pytest.fixture
def name_server():
    with DnsServer() as server:
        yield server


@pytest.fixture
def resolver(name_server):
    with closing(Resolver((name_server.address,))) as resolver:
        yield resolver


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "spool"


@pytest.fixture(scope="session")
def ca():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_bundle(ca, tmp_path_factory):
    path = tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    return path


@pytest.fixture
def make_fetcher(engine, resolver, spool, ca_bundle):
    """Unless told otherwise, it allows loopback and trusts `ca`."""
    with ExitStack() as stack:

        def make(**options):
            defaults = {"engine": engine, "allowed_networks": ("127.0.0.0/8", "::1"), "ca_bundle": ca_bundle}
            fetcher = open_fetcher(NetworkOptions(**defaults | options), resolver, spool)
            return stack.enter_context(closing(fetcher))

        yield make


@pytest.fixture
def fetcher(make_fetcher):
    return make_fetcher()


@pytest.fixture(params=["http", "https"])
def any_site(request, make_site, ca):
    return make_site(ca=ca if request.param == "https" else None)
