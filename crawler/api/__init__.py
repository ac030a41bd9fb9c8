"""What Python programs call, and the command line too. Results are read with SQL.

with open_database() as database:
    run_crawl(database, ["https://example.com/"], max_depth=1)
    with database.connect() as connection:
        print(connection.exec_driver_sql("SELECT url, title FROM page").all())
"""

from crawler.api.adding import Added, add_urls
from crawler.api.crawling import PolicyColumns, Summary, run_crawl
from crawler.api.database import open_database
from crawler.model.errors import CrawlerError

__all__ = ["Added", "CrawlerError", "PolicyColumns", "Summary", "add_urls", "open_database", "run_crawl"]
