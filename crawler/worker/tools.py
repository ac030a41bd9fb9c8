"""The stages that one worker process uses, built from its options."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from crawler.fetch.engines.opening import open_fetcher
from crawler.fetch.identity.credentials import Credentials, load_credentials
from crawler.fetch.network.dns import Resolver
from crawler.model.http import Fetcher
from crawler.model.options import WorkerOptions
from crawler.parse.documents import parse_document
from crawler.parse.extractors.runner import Extractors
from crawler.plugins.manager import Plugins
from crawler.rules.urls import hostname_of
from crawler.worker.archiving.writer import Keeper
from crawler.worker.bodies.renderer import Renderer


@dataclass(frozen=True, slots=True)
class Tools:
    resolver: Resolver
    fetcher: Fetcher
    credentials: Credentials
    plugins: Plugins
    extractors: Extractors
    keeper: Keeper
    renderer: Renderer
    unguarded_names: frozenset[str]  # of the hosts typed on the command line


@contextmanager
def open_tools(options: WorkerOptions) -> Iterator[Tools]:
    with ExitStack() as stack:
        credentials = load_credentials(options.access, os.environ, options.network.allowed_hosts)
        resolver = stack.enter_context(closing(Resolver(options.network.dns_servers)))
        yield Tools(
            resolver,
            stack.enter_context(closing(open_fetcher(options.network, resolver, options.spool_dir))),
            credentials,
            Plugins(options.plugins, parse_document),
            stack.enter_context(closing(Extractors())),
            stack.enter_context(closing(Keeper(options, credentials))),
            stack.enter_context(closing(Renderer(options, resolver, credentials))),
            frozenset(map(hostname_of, options.network.allowed_hosts)),
        )
