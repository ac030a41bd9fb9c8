"""Scrapy's share of a benchmark: with_scrapy.py OPTIONS_AS_JSON URL…

Writes the title and the links of each page to a file, and follows the links that stay on the host.
"""

import json
import os
import sys
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor

OPTIONS, SEEDS = json.loads(sys.argv[1]), sys.argv[2:]
EXTRACTOR = LinkExtractor()


class Spider(scrapy.Spider):
    name = "benchmark"

    async def start(self):
        self.seen = set(SEEDS)
        for url in SEEDS:
            yield scrapy.Request(url)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        root = response.selector.root
        if OPTIONS.get("link_extractor"):
            found = EXTRACTOR.extract_links(response)
            links = {link.url.partition("#")[0]: (link.text, link.nofollow) for link in found}
        else:
            hrefs = {href.partition("#")[0] for href in root.xpath("//a/@href", smart_strings=False)}
            links = [urljoin(response.url, href) for href in hrefs if href]
        yield {"url": response.url, "title": root.findtext(".//title"), "links": links}
        origin = urljoin(response.url, "/")
        for link in links:
            if link.startswith(origin) and link not in self.seen:
                if OPTIONS.get("own_filter"):
                    self.seen.add(link)
                yield scrapy.Request(link)


process = AsyncCrawlerProcess(
    {
        "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        "CONCURRENT_ITEMS": 1,  # the default starts 100 tasks for each response
        "CONCURRENT_REQUESTS": OPTIONS["in_flight"],
        "CONCURRENT_REQUESTS_PER_DOMAIN": OPTIONS["host_concurrency"],
        "COOKIES_ENABLED": False,
        "DOWNLOAD_DELAY": OPTIONS.get("delay", 0),
        "DOWNLOAD_DELAY_JITTER": 0,
        "FEEDS": {f"pages-{os.getpid()}.jsonl": {"format": "jsonlines"}},
        "LOG_LEVEL": "WARNING",
        "REFERER_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",  # the default looks at every host
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Spider)
process.start()
