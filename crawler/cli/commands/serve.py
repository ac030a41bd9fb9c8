"""`crawler serve`."""

import os
import re
import signal
import socket
import time
from contextlib import closing, suppress

import click

from crawler.api.database import Location, default_storage
from crawler.cli.database import connected, database_options, storage_option
from crawler.cli.output.terminal import note
from crawler.model.errors import CrawlerError

_TOKEN = re.compile(r"[!-~]{16,}")


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one."
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="Listen here. Any address but loopback needs a token: CRAWLER_TOKEN, or a generated one.",
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Also answer to this name, such as that of a reverse proxy. Needs the token too.",
)
@storage_option
@database_options
def serve(port: int, host: str, names: tuple[str, ...], storage: str | None, location: Location) -> None:
    """Serve the dashboard and archived pages until interrupted. Nothing here changes the crawl."""
    from crawler.web.access import access_for
    from crawler.web.app import create_app
    from crawler.web.server import listen, origin, serving
    from crawler.web.sources import Sources

    token = os.environ.get("CRAWLER_TOKEN") or None
    if token and not _TOKEN.fullmatch(token):
        raise CrawlerError("CRAWLER_TOKEN needs at least 16 characters, all ASCII and none of them blank.")
    if any("/" in name or ":" in name for name in names):
        raise click.UsageError("--allow-host takes a name without scheme or port, such as crawl.example.com.")
    with suppress(KeyboardInterrupt), closing(listen(host, port)) as listener:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        access = access_for(listener.getsockname()[0], token, names, (host, socket.gethostname()))
        link = f"{origin(listener)}/"
        if access.token:
            link += " (the token is CRAWLER_TOKEN)" if token else f"?token={access.token}"
        with connected(location) as database:
            sources = Sources(database.address)
            app = create_app(sources, storage or default_storage(location.data_dir), access)
            with sources.watching(), serving(app, listener):
                click.echo(f"Serving on {link}")
                while True:
                    time.sleep(1)
                    if database.revive():
                        note("The embedded server had stopped, and has been started again.")
