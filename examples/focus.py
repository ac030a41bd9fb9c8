"""Go to product pages first, leave sorted copies of lists alone, and ask for English.

crawler --plugin examples/focus.py https://shop.example/
"""

from urllib.parse import parse_qs, urlsplit

from crawler.plugins import hookimpl


@hookimpl
def filter_url(url: str) -> bool:
    return "sort" not in parse_qs(urlsplit(url).query)


@hookimpl
def prioritize_url(url: str) -> int | None:
    return 10 if urlsplit(url).path.startswith("/product/") else None


@hookimpl
def alter_request(headers: dict[str, str]) -> None:
    headers["Accept-Language"] = "en"
