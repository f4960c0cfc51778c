"""Each request's initiator, as far as that can be proven. It decides who may reach the user's own network."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Literal, NamedTuple

from cachetools import FIFOCache

from webkeep import urls
from webkeep.browser.source import BrowserRequest
from webkeep.model.exchange import Zone

Mode = Literal["save", "live", "archive"]
_REMEMBERED = 20_000
_PATIENCE, _GOOD_FOR = 1.0, 10.0


class Initiator(NamedTuple):
    page: str | None
    """None for the user, who typed it or reloaded."""
    mode: Mode
    is_private: bool = False
    told_at: float = 0


class Initiators:
    """The window tells of each request, at about the time that it reaches the proxy."""

    def __init__(self, has_window: bool) -> None:
        self._has_window = has_window
        self._by_url: FIFOCache[str, Initiator] = FIFOCache(_REMEMBERED)
        self._zones: dict[str, Zone] = {}
        self._told = asyncio.Event()

    def tell(self, url: str, initiator: Initiator) -> None:
        self._by_url[url] = initiator._replace(told_at=monotonic())
        self._told.set()

    def spend(self, url: str) -> None:
        """An initiator holds for one request, or another page could reuse it to reach a local address."""
        if initiator := self._by_url.get(url):
            self._by_url[url] = initiator._replace(told_at=0)

    def is_private(self, url: str) -> bool:
        return url in self._by_url and self._by_url[url].is_private

    async def of(self, url: str, reaches: bool = False) -> Initiator | None:
        """Waits a moment for the window to report it. With `reaches`, only for one with local reach."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE if self._has_window else 0):
                while True:
                    told = self._by_url.get(url)
                    is_fresh = told and told.told_at and monotonic() - told.told_at < _GOOD_FOR
                    if told and is_fresh and not (reaches and self.reach_of(told.page) is Zone.PUBLIC):
                        return told
                    self._told.clear()
                    await self._told.wait()
        return None

    def note_zone(self, url: str, zone: Zone) -> None:
        """A name that was ever public stays so, or a site could point its own name at this machine."""
        if self._has_window and self._zones.get(origin := urls.origin_of(url)) is not Zone.PUBLIC:
            self._zones[origin] = zone

    def reach_of(self, page: str | None) -> Zone:
        if page is None:
            return Zone.ANY
        return self._zones.get(urls.origin_of(page + "/"), Zone.PUBLIC) if urls.is_http(page) else Zone.PUBLIC

    def proven_reach(self, request: BrowserRequest) -> Zone:
        """No page can put another's origin in these headers."""
        return self.reach_of(request.headers.get("origin") or request.headers.get("referer"))
