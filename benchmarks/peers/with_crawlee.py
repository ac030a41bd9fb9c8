"""Crawlee's share of a benchmark: with_crawlee.py OPTIONS_AS_JSON URL…

Pushes the title and the links of each page to a dataset, and follows the links that stay on the host.
"""

import json
import logging
import os
import sys
from urllib.parse import urljoin

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient, SqlStorageClient

OPTIONS, SEEDS = json.loads(sys.argv[1]), sys.argv[2:]


async def handle(context):
    url, root = context.request.url, context.selector.root
    if not url.endswith(".html"):
        return
    hrefs = {href.partition("#")[0] for href in root.xpath("//a/@href", smart_strings=False)}
    links = [urljoin(url, href) for href in hrefs if href]
    await context.push_data({"url": url, "title": root.findtext(".//title"), "links": links})
    origin = urljoin(url, "/")
    await context.add_requests([link for link in links if link.startswith(origin)])


async def crawl(storage):
    in_flight = OPTIONS["in_flight"]
    crawler = ParselCrawler(
        request_handler=handle,
        storage_client=storage,
        concurrency_settings=ConcurrencySettings(in_flight, in_flight, desired_concurrency=in_flight),
        use_session_pool=False,
        respect_robots_txt_file=True,
        configure_logging=False,
    )
    await crawler.run(SEEDS)


async def main():
    if name := OPTIONS.get("database"):
        async with SqlStorageClient(connection_string=f"{os.environ['SERVER_URL']}/{name}") as storage:
            await crawl(storage)
    else:
        await crawl(MemoryStorageClient())


logging.basicConfig(level=logging.ERROR)
uvloop.run(main())
