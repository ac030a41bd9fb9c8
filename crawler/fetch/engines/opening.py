"""Opens the engine that the options name."""

import contextlib
import resource
import ssl
from pathlib import Path

from crawler.fetch.engines.bodies import BodyStore
from crawler.fetch.engines.fallback import WithFallback
from crawler.fetch.network.dns import Resolver
from crawler.fetch.network.routing import Router
from crawler.model.errors import CrawlerError
from crawler.model.http import Fetcher
from crawler.model.options import NetworkOptions

_DEFAULT_CAPACITY = {"requests": 128, "curl": 2048}
_MIN_IDLE_CONNECTIONS = 512
_FALLBACK_IDLE_CONNECTIONS = 16
_RESERVED_DESCRIPTORS = 64  # for the database, the archive and the like
# Two for a request (its socket and its file, or two DNS queries) and one for an idle connection.
_DESCRIPTORS_PER_REQUEST = 3
_SYSTEM_CA_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def open_fetcher(options: NetworkOptions, resolver: Resolver, spool_dir: Path) -> Fetcher:
    """Raises CrawlerError for bad options. The resolver stays the caller's to close."""
    router = Router(options, resolver)
    ca_file, store = ca_file_of(options), BodyStore(spool_dir)
    capacity, max_idle = _share_descriptors(options.max_in_flight or _DEFAULT_CAPACITY[options.engine])

    def open_requests(capacity: int, max_idle: int) -> Fetcher:
        from crawler.fetch.engines.requests_engine import RequestsFetcher

        return RequestsFetcher(router, store, ca_file, capacity, max_idle)

    if options.engine == "requests":
        return open_requests(capacity, max_idle)
    from crawler.fetch.engines.curl_engine import CurlFetcher

    return WithFallback(
        CurlFetcher(router, store, ca_file, capacity, max_idle),
        lambda: open_requests(_DEFAULT_CAPACITY["requests"], _FALLBACK_IDLE_CONNECTIONS),
    )


def ca_file_of(options: NetworkOptions) -> str:
    return _checked_ca_file(options.ca_bundle) if options.ca_bundle else _system_ca_file()


def _share_descriptors(wanted: int) -> tuple[int, int]:
    """How many requests in flight, and how many idle connections, the process's limit has room for."""
    max_idle = max(wanted, _MIN_IDLE_CONNECTIONS)
    needed = _RESERVED_DESCRIPTORS + _DESCRIPTORS_PER_REQUEST * max_idle
    limit = _raise_descriptor_limit(needed) - _RESERVED_DESCRIPTORS
    capacity = max(1, min(wanted, limit // _DESCRIPTORS_PER_REQUEST))
    return capacity, max(1, min(max_idle, limit - 2 * capacity))


def _raise_descriptor_limit(needed: int) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return needed
    # Twice the need leaves room for look-ups ahead of the fetches.
    wanted = 2 * needed if hard == resource.RLIM_INFINITY else min(2 * needed, hard)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _checked_ca_file(path: Path) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise CrawlerError(f"--ca-bundle {path} holds no certificate in PEM form.") from None
    except OSError as error:
        raise CrawlerError(f"--ca-bundle {path} cannot be read: {error.strerror}.") from None
    return str(path)


def _system_ca_file() -> str:
    """One file for both engines: each has its own OpenSSL, with its own idea of where to look."""
    for name in (ssl.get_default_verify_paths().cafile, *_SYSTEM_CA_FILES):
        if name and Path(name).is_file():
            return name
    import certifi

    return certifi.where()
