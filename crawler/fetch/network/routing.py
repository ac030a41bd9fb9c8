"""From a host to the addresses that an engine may connect to. Engines connect to nothing else."""

import threading
from concurrent.futures import Future

from cachetools import FIFOCache

from crawler.fetch.network.dns import Resolution, Resolver
from crawler.fetch.network.guard import Guard, refusal
from crawler.fetch.network.proxy import parse_proxy
from crawler.fetch.wire import Origin
from crawler.model.errors import ErrorCode
from crawler.model.http import Failure
from crawler.model.options import NetworkOptions

# Addresses to try in turn. None stands for whichever address the proxy chooses.
Route = tuple[str | None, ...]

_BY_PROXY: Route = (None,)
_MAX_REMEMBERED = 4096
_SECONDS_PER_ADDRESS = 5.0


class Router:
    def __init__(self, options: NetworkOptions, resolver: Resolver) -> None:
        self.proxy = parse_proxy(options.proxy) if options.proxy else None
        self._by_proxy = self.proxy is not None and self.proxy.resolves_names
        self._guard = Guard(options)
        self._resolver = resolver
        self._lock = threading.Lock()
        self._reachable = FIFOCache[str, str | None](_MAX_REMEMBERED)

    def route(self, origin: Origin) -> Route | Failure | Future[Resolution]:
        """A future means that the name is being looked up: give its result to `route_to`."""
        if self._by_proxy and self._guard.allows_any_address(origin.host):
            return _BY_PROXY
        if resolution := self._resolver.known(origin.hostname):
            return self.route_to(origin, resolution)
        return self._resolver.lookup(origin.hostname)

    def route_to(self, origin: Origin, resolution: Resolution) -> Route | Failure:
        addresses = resolution.addresses
        allowed = [address for address in addresses if self._guard.allows(origin.host, address)]
        if self._by_proxy:
            # The proxy may pick any of them, and may know a name that this machine does not.
            refused = [address for address in addresses if address not in allowed]
            return refusal(origin.host, refused[0]) if refused else _BY_PROXY
        if resolution.error:
            return Failure(ErrorCode.DNS, resolution.error)
        if not allowed:
            return refusal(origin.host, addresses[0])
        if len(allowed) > 1 and (reachable := self._reachable.get(origin.text)):
            allowed.sort(key=lambda address: address != reachable)
        return tuple(allowed)

    def prefer(self, origin: Origin, address: str | None) -> None:
        """Start with `address` from now on: it answered after an earlier one did not."""
        with self._lock:
            self._reachable[origin.text] = address


def connect_allowance(seconds_left: float, addresses_left: int) -> float:
    """How long to try one address, so that a silent one leaves time for the next."""
    return seconds_left if addresses_left == 1 else min(seconds_left / 2, _SECONDS_PER_ADDRESS)
