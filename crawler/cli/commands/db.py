"""`crawler db start|stop|url`."""

import click

from crawler.api.database import Location
from crawler.cli.database import connected, database_options
from crawler.cli.output.terminal import note
from crawler.model.errors import CrawlerError


@click.command()
@click.argument("action", type=click.Choice(["start", "stop", "url"]))
@database_options
def db(action: str, location: Location) -> None:
    """Start or stop the embedded server, or print its URL.

    Other commands run the server only while they need it. After `start` or `url` it runs until `stop`.
    """
    if location.address is None:
        _stop(location) if action == "stop" else _start(location, print_url=action == "url")
    elif action == "url":
        click.echo(location.address.url)
    else:
        raise CrawlerError(
            f"`db {action}` is for the embedded server, "
            f"but --db, --dbi or CRAWLER_DB names {location.address}."
        )


def _start(location: Location, print_url: bool) -> None:
    with connected(location) as database:
        assert database.server
        is_news = database.server.pin()
    status = f"The embedded server runs on {database.address.server} until `crawler db stop`."
    if print_url:
        click.echo(database.address.url)
        if is_news:
            click.echo(status, err=True)
    else:
        click.echo(f"{status} `crawler db url` prints its URL.")


def _stop(location: Location) -> None:
    server = location.embedded_server(note)
    was_running = server.is_running()
    if not server.stop():
        raise CrawlerError(
            "Other commands are using the embedded server: it stops when the last of them ends."
        )
    click.echo("The embedded server has stopped." if was_running else "The embedded server was not running.")
