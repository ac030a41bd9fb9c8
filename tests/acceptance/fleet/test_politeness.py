"""What the web server sees of several nodes."""

import statistics
from collections import Counter

import pytest

from tests.support.fleet import Chains
from tests.support.servers.site import Reply, page
from tests.support.servers.web import gaps, most_at_once

JITTER = 0.9


@pytest.mark.parametrize(
    ("hosts", "delay", "rounds", "engine"),
    [
        pytest.param(20, 0.2, 1, "requests", id="small"),
        pytest.param(200, 1.0, 6, "requests", id="full", marks=pytest.mark.soak),
        pytest.param(200, 1.0, 6, "curl", id="full-curl", marks=pytest.mark.soak),
    ],
)
def test_no_host_is_crowded_while_nodes_join_and_die(fleet, report, hosts, delay, rounds, engine):
    quick = Chains(fleet, hosts * 8 // 10, width=2, latency=0.02)
    slow = Chains(fleet, hosts // 10, width=2, latency=1.5 * delay, prefix="slow")  # held by concurrency
    double = Chains(fleet, hosts // 10, width=3, latency=2.5 * delay, prefix="double")
    fleet.set(delay=delay, lease_seconds=2 + rounds // 3)
    for name in double.names:
        fleet.database.execute(
            "INSERT INTO host (name, concurrency) VALUES (%s, 2)", f"{name}:{fleet.web.port}"
        )
    fleet.add(quick.seeds + slow.seeds + double.seeds)

    def start():
        return fleet.start("--engine", engine, workers=1 if rounds == 1 else 2, own_machine=True)

    nodes = [start() for _ in range(3)]
    for turn in range(rounds):
        fleet.database.wait_until(lambda: {n.pid for n in nodes} <= {each.node for each in fleet.web.log})
        fleet.wait_for_pages(4 * hosts)
        leaving = nodes.pop(0)
        leaving.stop() if turn % 3 == 2 else leaving.kill()
        nodes.append(start())
    fleet.wait_for_pages(4 * hosts)
    for sites in (quick, slow, double):
        sites.end()
    fleet.wait_until_idle()

    fleet.assert_whole(quick.urls + slow.urls + double.urls)
    log = fleet.web.by_name()
    for name, requests in log.items():
        assert most_at_once(requests) <= (2 if name in double.names else 1), name
        assert min(gaps(requests)) >= JITTER * delay, name
    assert max(most_at_once(log[name]) for name in double.names) == 2
    waits = [gap for name in quick.names for gap in gaps(log[name])]
    report(
        f"{len(fleet.web.log):,} requests to {len(log)} hosts from {len(fleet.nodes)} nodes; "
        f"delay {delay} s, shortest gap {min(min(gaps(each)) for each in log.values()):.4f} s, "
        f"median gap on quick hosts {statistics.median(waits):.4f} s"
    )


def test_the_delay_covers_redirects_retries_and_a_longer_crawl_delay(fleet):
    web, asked = fleet.web, Counter()

    def answer(name, path):
        asked[name, path] += 1
        if path == "/":
            return page(links=["/moved", "/flaky"])
        if path in ("/moved", "/away"):
            return Reply(302, {"Location": web.url("a.test", f"/from-{name}{path}")})
        return Reply(503) if path == "/flaky" and asked[name, path] < 3 else page()

    web.answer = answer
    web.robots = lambda name: Reply(body="User-agent: *\nCrawl-delay: 0.4" if name == "b.test" else "")
    fleet.set(delay=0.2, retry_interval=0.01, host_concurrency=4)
    fleet.add([web.url("a.test"), web.url("b.test"), web.url("b.test", "/away")])
    fleet.crawl(workers=3)

    log = web.by_name()
    assert asked["a.test", "/flaky"] == 3 and asked["a.test", "/from-b.test/away"] == 1
    assert min(gaps(log["a.test"])) >= JITTER * 0.2
    assert min(gaps(log["b.test"])) >= JITTER * 0.4


def test_one_site_uses_every_worker_up_to_its_concurrency(fleet):
    site = Chains(fleet, 1, width=200, latency=0.05)
    fleet.set(host_concurrency=8)
    fleet.start(workers=2)
    fleet.start(workers=2)
    fleet.wait_for_workers(4)
    fleet.add(site.seeds)
    fleet.database.wait_until(
        lambda: (
            len({each.worker for each in fleet.web.pages()}) == 4 and most_at_once(fleet.web.pages()) >= 8
        ),
        30,
    )
    fleet.set(paused=1)
    assert most_at_once(fleet.web.pages()) == 8


def test_hosts_on_one_address_share_its_limit_and_each_gets_a_part(fleet):
    sites = Chains(fleet, 6, width=4, latency=0.02)
    fleet.set(ip_concurrency=2, host_concurrency=2)
    fleet.add(sites.seeds)
    fleet.start(workers=2)
    fleet.start()
    fleet.database.wait_until(
        lambda: all(len(fleet.web.pages(name)) >= 2 for name in sites.names),
        120,
        lambda: Counter(each.name for each in fleet.web.log),
    )
    assert most_at_once(fleet.web.log[:]) == 2


def test_a_host_that_has_had_its_turn_at_a_shared_address_gives_way(fleet):
    web = fleet.web
    web.answer = lambda name, path: page(delay=0.6)  # so that a turn is one page
    fleet.set(ip_concurrency=1)
    fleet.add((web.url("urgent.test", f"/{n}") for n in range(50)), priority=1)
    fleet.start()
    fleet.database.wait_until(web.pages)
    fleet.add([web.url("other.test")])
    fleet.database.wait_until(lambda: web.pages("other.test") or len(web.pages()) > 12)
    assert web.pages("other.test") and most_at_once(web.log[:]) == 1


def test_the_crawl_delay_of_one_host_does_not_hold_up_its_domain(fleet):
    web = fleet.web
    hosts = [web.url(f"blog{number}.shared.test") for number in range(4)]
    web.answer = lambda name, path: page(links=hosts)
    web.robots = lambda name: Reply(body="User-agent: *\nCrawl-delay: 3600")
    fleet.database.execute("UPDATE crawl SET scope = 'any'")
    fleet.add([web.url("www.shared.test")])
    fleet.crawl()
    assert len(web.pages()) == 5
