"""A web crawler whose whole interface is a MySQL database."""

TYPE_CHECKING = False  # every command imports this module, so it imports nothing
if TYPE_CHECKING:
    from crawler.api import Added, CrawlerError, Summary, add_urls, open_database, run_crawl

__all__ = ["Added", "CrawlerError", "Summary", "add_urls", "open_database", "run_crawl"]

if not TYPE_CHECKING:  # or a type checker would accept every name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'crawler' has no attribute {name!r}")
        from crawler import api

        return getattr(api, name)
