"""Which URLs lie inside the scope of one inserted URL."""

from collections.abc import Sequence

from crawler.rules.urls import domain_of, host_of, path_of


class Seed:
    """An inserted URL with the URLs that it redirects to. All count as the seed, as do their `www.` twins."""

    __slots__ = ("_domains", "_prefixes", "_sites")

    def __init__(self, chain: Sequence[str]) -> None:
        self._sites = {_site(url) for url in chain}
        self._domains = {domain_of(host_of(url)) for url in chain}
        self._prefixes = tuple({_site(url) + _folder(url) for url in chain})

    def contains(self, url: str, scope: str) -> bool:
        if scope == "host":
            return _site(url) in self._sites
        if scope == "domain":
            return domain_of(host_of(url)) in self._domains
        if scope == "prefix":
            return f"{_site(url)}{path_of(url).partition('?')[0]}/".startswith(self._prefixes)
        return scope == "any"

    def extent(self, scope: str) -> frozenset[str]:
        """Seeds with the same extent agree on every link in that scope, and in the scope `host`."""
        return frozenset((*self._sites, *(self._prefixes if scope == "prefix" else ())))

    def covers_prefixes_of(self, other: "Seed") -> bool:
        return all(prefix.startswith(self._prefixes) for prefix in other._prefixes)


def _site(url: str) -> str:
    return host_of(url).removeprefix("www.")


def _folder(url: str) -> str:
    """`/docs`, `/docs/` and `/docs/index.html` all give `/docs/`."""
    folder, _, name = path_of(url).partition("?")[0].rpartition("/")
    is_file = "." in name and name.rpartition(".")[2][:1].isalpha()  # `/3.11` is a folder
    return f"{folder}/" if is_file or not name else f"{folder}/{name}/"
