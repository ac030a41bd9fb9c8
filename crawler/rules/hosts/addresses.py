"""Which IP addresses belong to the public internet.

The tables are spelled out because `ipaddress.is_global` changes between patch releases of Python, and calls
multicast and the NAT64 form of a private address global.
"""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
EVERY_NETWORK = ("0.0.0.0/0", "::/0")

_PRIVATE_V4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # connecting to 0.0.0.0 reaches this machine
        "10.0.0.0/8",
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host agent, in a range that is otherwise public
        "169.254.0.0/16",  # link-local, with the clouds' metadata services
        "172.16.0.0/12",
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
    )
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_PRIVATE_V6 = (
    IPv6Network("2001::/23"),  # protocol assignments, with Teredo
    IPv6Network("2001:db8::/32"),  # documentation
    IPv6Network("3fff::/20"),  # documentation
)
_NAT64 = IPv6Network("64:ff9b::/96")


def destination(address: str) -> Address:
    """Where a connection ends up: the IPv4 address inside a mapped, NAT64 or 6to4 form, else the address.

    Raises ValueError for text that is not an IP address.
    """
    parsed = ip_address(address)
    if isinstance(parsed, IPv4Address):
        return parsed
    if parsed in _NAT64:
        return IPv4Address(parsed.packed[-4:])
    return parsed.ipv4_mapped or parsed.sixtofour or parsed


def is_public(address: str) -> bool:
    """False for every address that is not global unicast, and for text that is no address at all."""
    try:
        target = destination(address)
    except ValueError:
        return False
    if isinstance(target, IPv4Address):
        return not any(target in network for network in _PRIVATE_V4)
    return target in _GLOBAL_UNICAST and not any(target in network for network in _PRIVATE_V6)


def is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=4096)
def is_loopback(hostname: str) -> bool:
    """For an address, or a name that stands for this machine without a look-up."""
    if is_address(hostname):
        return ip_address(hostname).is_loopback
    return hostname.rpartition(".")[2] == "localhost"


def parse_networks(ranges: str | Iterable[str]) -> tuple[str, ...]:
    """Raises ValueError, with advice."""
    try:
        return tuple(
            str(ip_network(each, strict=False)) for each in ([ranges] if isinstance(ranges, str) else ranges)
        )
    except ValueError as error:
        raise ValueError(f"{error}. Write ranges like 10.0.0.0/8.") from None
