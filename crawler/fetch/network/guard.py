"""The address guard: whoever may insert a URL must not be able to read the intranet."""

from functools import lru_cache
from ipaddress import ip_network

from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.options import NetworkOptions
from crawler.rules.hosts.addresses import destination, is_public


class Guard:
    def __init__(self, options: NetworkOptions) -> None:
        self._hosts = options.allowed_hosts
        self._networks = [ip_network(text) for text in options.allowed_networks]
        self._allows_address = lru_cache(maxsize=8192)(self._judge)
        self._allows_all = {network.version for network in self._networks if network.prefixlen == 0} == {4, 6}

    def allows(self, host: str, address: str) -> bool:
        """May `host`, spelled as in `host.name`, be reached at the IP address `address`?"""
        return host in self._hosts or self._allows_address(address)

    def allows_any_address(self, host: str) -> bool:
        return self._allows_all or host in self._hosts

    def _judge(self, address: str) -> bool:
        try:
            target = destination(address)
        except ValueError:
            return False
        return any(target in network for network in self._networks) or is_public(address)


def refusal(host: str, address: str) -> Failure:
    return Failure(
        ErrorCode.PRIVATE_ADDRESS,
        f"{host} is at the private address {address}; "
        f"to crawl it, start the workers with --allow-private or --allow-private={address}.",
    )
