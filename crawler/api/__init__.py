"""What Python programs call, and the command line too. Results are read with SQL.

with open_database() as database:
    run_crawl(database, ["https://example.com/"], max_depth=1)
    with database.connect() as connection:
        print(connection.exec_driver_sql("SELECT url, title FROM page").all())
"""

from crawler.api.adding import Added, add_urls
from crawler.api.backups import backup_database, restore_database
from crawler.api.crawling import PolicyColumns, Summary, run_crawl
from crawler.api.database import open_database
from crawler.api.runs import drop_crawl, last_run, read_run, start_run
from crawler.model.errors import CrawlerError
from crawler.model.run import Run

__all__ = [
    "Added", "CrawlerError", "PolicyColumns", "Run", "Summary", "add_urls", "backup_database", "drop_crawl",
    "last_run", "open_database", "read_run", "restore_database", "run_crawl", "start_run",
]  # fmt: skip
