"""`crawler extract`."""

import time
from contextlib import closing

import click

from crawler.api.database import Location, default_storage
from crawler.archive.storage import open_storage
from crawler.cli.database import connected, database_options, storage_option
from crawler.cli.output.terminal import counted, note
from crawler.worker.archiving.backfill import Backfill
from crawler.worker.archiving.markdown_backfill import MarkdownBackfill

_PROGRESS_SECONDS = 5.0
_MOST_PROBLEMS = 10


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]…")
@click.option("--url", "url_pattern", default="%", metavar="PATTERN", help="Only URLs that are LIKE this.")
@click.option("--markdown", is_flag=True, help="Fill page_content instead, from each page's newest version.")
@storage_option
@database_options
def extract(
    names: tuple[str, ...], url_pattern: str, markdown: bool, storage: str | None, location: Location
) -> None:
    """Run the named extractors, or all, over every archived version of every page.

    Fills extracted and extracted_history without a request to any site. It is safe to run again, and beside
    a crawl.
    """
    if markdown and names:
        raise click.UsageError("Give the names of extractors or --markdown, not both.")
    noted_at = time.monotonic()

    def show_progress() -> None:
        nonlocal noted_at
        if time.monotonic() > noted_at + _PROGRESS_SECONDS:
            note(f"{counted(job.report.pages, 'page')} so far…")
            noted_at = time.monotonic()

    with (
        closing(open_storage(storage or default_storage(location.data_dir))) as opened,
        connected(location) as database,
        database.engine.connect() as connection,
    ):
        job = MarkdownBackfill(connection, opened) if markdown else Backfill(connection, opened, names)
        job.run(url_pattern, show_progress)
    report = job.report
    click.echo(
        f"Wrote the Markdown of {counted(report.pages, 'page')} to page_content."
        if markdown
        else f"Read {counted(report.versions, 'version')} of {counted(report.pages, 'page')}. "
        f"Wrote {counted(report.written.values, 'value')} to extracted "
        f"and {counted(report.written.changes, 'change')} to extracted_history."
    )
    for problem, count in report.problems.most_common(_MOST_PROBLEMS):
        note(problem + f" ({count:,} times)" * (count > 1))
    if report.problems:
        raise click.exceptions.Exit(1)
    if not report.pages:
        lacking = "is HTML or a PDF, and up to date" if markdown else "matches an extractor"
        note(f"No archived page {lacking}. Pages are archived by crawls with --archive.")
