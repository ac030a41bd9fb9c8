"""`crawler status`."""

import click

from crawler.api.database import Location
from crawler.cli.database import connected, database_options
from crawler.cli.output.terminal import counted, printable
from crawler.store.mysql.sql import Sql
from crawler.store.reports.status import read_errors, read_nodes, read_totals, read_waits


@click.command()
@click.option("--crawl", metavar="NAME", help="Count only the URLs of this crawl.")
@database_options
def status(crawl: str | None, location: Location) -> None:
    """Show totals, the rate, the workers, and what the crawl is waiting for."""
    with connected(location) as database, database.engine.connect() as connection:
        sql = Sql(connection)
        totals, nodes, waits = read_totals(sql, crawl), read_nodes(sql), read_waits(sql)
        errors = read_errors(sql, crawl, limit=5)
    sections = {
        "URLs": [str(totals)],
        "Rate": [f"{sum(node.pages_per_second for node in nodes):,.1f} pages/s"],
        "Workers": [
            f"{counted(node.workers, 'worker')} on {node.name} (pid {node.pid}, {node.engine}, {node.roles})"
            for node in nodes
        ]
        or ["none"],
        "Waiting for": waits or ["the workers" if totals.queued else "nothing: the queue is empty"],
        "Errors": [f"{row.urls:,} × {row.error_code}: {row.error}" for row in errors],
    }
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            click.echo(f"{'' if number else heading + ':':<13}{printable(line)}")
