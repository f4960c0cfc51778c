"""The live web, as the finder sees it outside a crawl. All that it fetches is archived."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from webkeep import urls
from webkeep.collect import Collector
from webkeep.extract.document import Document
from webkeep.extract.headers import redirect_of
from webkeep.extract.response import MAX_DOCUMENT, find_references, start_of
from webkeep.model.devices import Device
from webkeep.model.exchange import Request, Result, Zone
from webkeep.model.headers import Headers
from webkeep.model.links import Kind

if TYPE_CHECKING:
    from webkeep.browser.rendering import Rendering

_MOST_REDIRECTS, _MOST_SITEMAPS = 5, 3

Fetch = Callable[[Request], Awaitable[Result]]
Render = Callable[[str, Device | None, Zone, Fetch], Awaitable["Rendering | None"]]


class LiveWeb:
    """For one probe."""

    def __init__(self, collector: Collector, render: Render) -> None:
        self._collector = collector
        self._render = render
        self._fetched: dict[tuple[str, Device | None], asyncio.Task[Result]] = {}
        self._renderings: dict[tuple[str, Device | None], Rendering | None] = {}

    async def page(self, request: Request) -> Result:
        self._fetched.pop((request.url, request.device), None)
        return await self.once(request)

    async def once(self, request: Request) -> Result:
        if request.method != "GET":
            return await self._collector.get(request)
        if (key := (request.url, request.device)) not in self._fetched:
            self._fetched[key] = asyncio.create_task(self._collector.get(request))
        return await asyncio.shield(self._fetched[key])

    async def part(self, url: str, reach: Zone) -> Document | None:
        exchange = (await self._at_last(url, reach)).exchange
        return start_of(exchange, MAX_DOCUMENT // 8) if exchange and exchange.status == 200 else None

    async def rendering(self, url: str, device: Device | None, reach: Zone) -> "Rendering | None":
        if (url, device) not in self._renderings:
            self._renderings[url, device] = await self._render(url, device, reach, self.once)
        return self._renderings[url, device]

    async def destination(self, url: str, device: Device | None, reach: Zone) -> str | None:
        rendering = await self.rendering(url, device, reach)
        return (urls.normalize(rendering.redirect or "") or url) if rendering else None

    async def in_sitemap(self, url: str, reach: Zone) -> str | None:
        sitemaps = list(self._collector.sitemaps(url)) or [urls.origin_of(url) + "/sitemap.xml"]
        for number, sitemap in enumerate(sitemaps):
            exchange = (await self._at_last(sitemap, reach)).exchange if number < _MOST_SITEMAPS else None
            if exchange:
                found = find_references(exchange, Headers(exchange.response_head), Kind.SITEMAP)
                sitemaps += found.links.get(Kind.SITEMAP, [])[:_MOST_SITEMAPS]
                for page, mobile in found.for_phones.items():
                    if urls.surt(page) == urls.surt(url):
                        return mobile
        return None

    async def _at_last(self, url: str, reach: Zone) -> Result:
        for _ in range(_MOST_REDIRECTS):
            result = await self.once(Request(url, reach, requisite=True))
            if not (target := redirect_of(result.exchange)):
                break
            url, reach = target, result.zone
        return result
