from ipaddress import IPv4Address, IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.fetch.network.guard import Guard
from crawler.model.options import NetworkOptions
from crawler.rules.hosts.addresses import is_public

PRIVATE = """
    0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 168.63.129.16
    169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1
    203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::7f00:1 ::ffff:127.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::808:808 100::1 2001::1
    2001:db8::1 2002:c0a8:101:: 3fff::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1
    localhost 0x7f.1 2130706433 010.0.0.1
"""
PUBLIC = """
    1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.1
    223.255.255.255 2606:4700::1 2001:4860::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1
"""


def test_private_addresses():
    assert [address for address in PRIVATE.split() if is_public(address)] == []


def test_public_addresses():
    assert [address for address in PUBLIC.split() if not is_public(address)] == []


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4))
def test_an_address_is_judged_alike_in_every_form(address: IPv4Address):
    forms = (f"::ffff:{address}", f"64:ff9b::{address}", str(IPv6Address(0x2002 << 112 | int(address) << 80)))
    assert {is_public(form) for form in forms} == {is_public(str(address))}


@pytest.mark.parametrize(
    ("networks", "address", "allowed"),
    [
        ((), "1.1.1.1", True),
        ((), "10.1.2.3", False),
        (("10.1.0.0/16",), "10.1.2.3", True),
        (("10.1.0.0/16",), "::ffff:10.1.2.3", True),
        (("10.1.0.0/16",), "10.2.0.0", False),
        (("10.1.2.3",), "10.1.2.3", True),
        (("::/0",), "::ffff:10.1.2.3", False),
        (("0.0.0.0/0", "::/0"), "fd00::1", True),
        (("0.0.0.0/0", "::/0"), "a.name", False),
    ],
)
def test_allowed_networks(networks, address, allowed):
    assert Guard(NetworkOptions(allowed_networks=networks)).allows("host", address) is allowed


def test_an_allowed_host_is_allowed_exactly_as_named():
    guard = Guard(NetworkOptions(allowed_hosts=frozenset({"wiki:8080"})))
    hosts = ("wiki:8080", "wiki", "wiki:8081", "a.wiki:8080", "10.0.0.1:8080")
    assert [host for host in hosts if guard.allows(host, "10.0.0.1")] == ["wiki:8080"]
