"""DNS queries, all at once on one background thread, so that no name waits for another."""

import asyncio
import threading
from collections.abc import Callable

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

# The name, its addresses, their TTL, and the reason if there are none.
OnAnswer = Callable[[str, list[str], float, str], None]

# Some servers drop AAAA queries. Once one family has addresses, the other gets only this long.
_OTHER_FAMILY_WAIT = 0.5
_QUERY_TIMEOUT = 2.0


class DnsClient:
    def __init__(self, servers: list[tuple[str, int]], timeout: float) -> None:
        self._resolver = _configure(servers, timeout)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="dns", daemon=True)
        self._thread.start()

    def ask(self, name: str, on_answer: OnAnswer) -> None:
        """`on_answer` is called once, on the background thread."""
        asyncio.run_coroutine_threadsafe(self._resolve(name, on_answer), self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    async def _resolve(self, name: str, on_answer: OnAnswer) -> None:
        queries = [asyncio.create_task(self._query(name, kind)) for kind in ("A", "AAAA")]
        done, waiting = await asyncio.wait(queries, return_when=asyncio.FIRST_COMPLETED)
        if waiting:
            has_addresses = done.pop().result()[0]
            await asyncio.wait(waiting, timeout=_OTHER_FAMILY_WAIT if has_addresses else None)
        answers = [query.result() for query in queries if query.done()]
        for query in queries:
            query.cancel()
        on_answer(
            name,
            [address for addresses, _, _ in answers for address in addresses],
            min((ttl for addresses, ttl, _ in answers if addresses), default=0.0),
            answers[0][2],
        )

    async def _query(self, name: str, kind: str) -> tuple[list[str], float, str]:
        if not self._resolver.nameservers:
            return [], 0.0, "this machine has no DNS server configured; name one with --dns"
        try:
            answer = await self._resolver.resolve(name, kind, search=True)
            return [record.to_text() for record in answer], answer.chaining_result.minimum_ttl, ""
        except dns.resolver.NXDOMAIN:
            return [], 0.0, "there is no such name; check its spelling"
        except dns.resolver.NoAnswer:
            return [], 0.0, "the name has no address"
        except dns.exception.Timeout:
            return [], 0.0, "the DNS server did not answer; if no name resolves, choose another with --dns"
        except dns.resolver.NoNameservers:
            return [], 0.0, "the DNS server failed or refused; if no name resolves, choose another with --dns"
        except Exception as error:  # a name that DNS cannot hold, mostly; its future must still end
            return [], 0.0, str(error).rstrip(".") or type(error).__name__


def _configure(servers: list[tuple[str, int]], timeout: float) -> dns.asyncresolver.Resolver:
    try:
        resolver = dns.asyncresolver.Resolver(configure=not servers)
    except dns.resolver.NoResolverConfiguration:
        resolver = dns.asyncresolver.Resolver(configure=False)
    if servers:
        resolver.nameservers = [dns.nameserver.Do53Nameserver(address, port) for address, port in servers]
        resolver.domain = dns.name.root
    # Kubernetes sets ndots to 5, which would try every public name under each search domain first.
    resolver.ndots = 1
    resolver.timeout = min(_QUERY_TIMEOUT, timeout)
    resolver.lifetime = timeout
    return resolver
