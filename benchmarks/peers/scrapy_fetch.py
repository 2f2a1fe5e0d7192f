# /// script
# requires-python = ">=3.11"
# dependencies = ["scrapy"]
# ///
"""Fetches a URL list with Scrapy, tuned as its guide to broad crawls advises. Usage: URLS OUTPUT DELAY"""

import gzip
import json
import sys
from pathlib import Path

import scrapy
from scrapy.crawler import CrawlerProcess

urls, output, delay = Path(sys.argv[1]).read_text().split(), open(sys.argv[2], "wb"), float(sys.argv[3])  # noqa: SIM115
saved = 0


class Pages(scrapy.Spider):
    name = "pages"
    start_urls = urls

    def parse(self, response):
        global saved
        saved += 1
        output.write(gzip.compress(response.url.encode() + b"\n" + response.body, 1))


process = CrawlerProcess(
    {
        "ROBOTSTXT_OBEY": True,
        "DOWNLOAD_DELAY": delay,
        "RANDOMIZE_DOWNLOAD_DELAY": False,
        "CONCURRENT_REQUESTS": 1000,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "ERROR",
    }
)
process.crawl(Pages)
process.start()
output.close()
print(json.dumps({"pages": saved, "version": scrapy.__version__}))
