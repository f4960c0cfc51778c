"""Scrapy's part in speed.py. It follows links and requisites in HTML, and appends the bodies to one file."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor


class Everything(Spider):
    name = "everything"

    def __init__(self, seeds: str) -> None:
        self.start_urls = Path(seeds).read_text().split()
        self._hosts = {urlsplit(url).netloc for url in self.start_urls}
        self._links = LinkExtractor(
            tags=("a", "link", "img", "script"), attrs=("href", "src"), deny_extensions=()
        )
        self._bodies, self._urls = Path("bodies").open("wb"), Path("urls").open("w")  # noqa: SIM115

    def parse(self, response: Response) -> Iterator[Request]:
        self._bodies.write(response.body)
        print(response.url, file=self._urls)
        for link in self._links.extract_links(response) if isinstance(response, HtmlResponse) else ():
            if urlsplit(link.url).netloc in self._hosts:
                yield Request(link.url.partition("#")[0])

    def closed(self, reason: str) -> None:
        self._bodies.close()
        self._urls.close()
