"""Scrapy's share of a benchmark: with_scrapy.py OPTIONS_AS_JSON URL…

Writes the title and the links of each page to a file, and follows the links that stay on the host,
unless the URLs are a list.
"""

import json
import os
import sys
from contextlib import suppress
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor

OPTIONS, SEEDS = json.loads(sys.argv[1]), sys.argv[2:]
HREFS_ONLY = OPTIONS["hrefs_only"]
EXTRACTOR = LinkExtractor(canonicalize=False)
if MARKDOWN := OPTIONS.get("markdown"):
    import trafilatura


def read_page(response):
    found = EXTRACTOR.extract_links(response)
    return {
        "url": response.url,
        "title": response.xpath("//title/text()").get(),
        "description": response.xpath("//meta[@name='description']/@content").get(),
        "h1": response.xpath("string(//h1)").get(),
        "links": {link.url.partition("#")[0]: (link.text, link.nofollow) for link in found},
    }


def read_hrefs(response):
    root = response.selector.root
    hrefs = {href.partition("#")[0] for href in root.xpath("//a/@href", smart_strings=False)}
    links = []
    for href in filter(None, hrefs):
        with suppress(ValueError):  # real pages have such as `http://[link]`
            links.append(urljoin(response.url, href))
    return {"url": response.url, "title": root.findtext(".//title"), "links": links}


class Spider(scrapy.Spider):
    name = "benchmark"

    async def start(self):
        self.seen = set(SEEDS)
        for url in SEEDS:
            yield scrapy.Request(url)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        item = read_hrefs(response) if HREFS_ONLY else read_page(response)
        if MARKDOWN:
            item["markdown"] = trafilatura.extract(response.selector.root, output_format="markdown")
        yield item
        if OPTIONS.get("is_list"):
            return
        origin = urljoin(response.url, "/")
        for link in item["links"]:
            if link.startswith(origin) and link not in self.seen:
                if OPTIONS.get("drops_known"):  # spares Scrapy a Request and a fingerprint for each known URL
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
        "METAREFRESH_ENABLED": False,
        "REFERER_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",  # the default looks at every host
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Spider)
process.start()
