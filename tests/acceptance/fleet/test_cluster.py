"""A crawl follows the primary of a Group Replication cluster."""

import itertools
from contextlib import closing

import pytest

from crawler.store.mysql.address import parse_address
from crawler.store.schema.migrate import migrate
from tests.support.database import Database
from tests.support.fleet import Chains
from tests.support.servers.cluster import Cluster
from tests.support.servers.web import gaps, most_at_once

pytestmark = pytest.mark.soak
DELAY = 0.1


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        cluster.start()
        yield cluster


def test_the_crawl_finishes_whole_after_the_primary_is_killed(cluster, make_fleet, report):
    address = parse_address(cluster.url)
    migrate(Database(address).engine)
    fleet = make_fleet(Database(address))
    sites = Chains(fleet, 30, latency=0.02)
    fleet.set(delay=DELAY)
    fleet.add(sites.seeds)
    nodes = [fleet.start("--until-idle", workers=2, own_machine=True) for _ in range(2)]
    fleet.wait_for_pages(500, timeout=180)
    workers = {each.pid for node in nodes for each in node.children()}

    lost = cluster.primary
    lost.kill()
    cluster.launch(lost)  # writable until it rejoins, and the first that the workers try
    written_before = lost.run("SELECT @@gtid_executed")
    fleet.wait_for_pages(500, timeout=180)
    assert lost.run("SELECT @@gtid_executed") == written_before
    lost.join()
    cluster.primary.run(
        f"SELECT group_replication_set_as_primary('{lost.run('SELECT @@server_uuid')[0][0]}')"
    )
    fleet.wait_for_pages(500, timeout=180)
    assert {each.pid for node in nodes for each in node.children()} == workers
    sites.end()

    assert [node.wait().returncode for node in nodes] == [0, 0]
    fleet.database = Database(address)
    fleet.assert_whole(sites.urls)
    for requests in fleet.web.by_name().values():
        assert most_at_once(requests) == 1 and min(gaps(requests)) >= 0.9 * DELAY
    pause = max(b.start - a.start for a, b in itertools.pairwise(fleet.web.pages()))
    report(
        f"{len(sites.urls):,} URLs, each recorded once, through a kill and a switch back; "
        f"{len(fleet.web.pages()) - len(sites.urls)} requests were repeats; longest pause {pause:.1f} s"
    )
