"""Who asked for a URL, as far as that can be proven. It decides who may reach the user's own network."""

import asyncio
from contextlib import suppress
from typing import Literal, NamedTuple

from webkeep import urls
from webkeep.browser.source import Asking
from webkeep.model.exchange import Zone

Mode = Literal["save", "live", "archive"]
_REMEMBERED = 20_000
_PATIENCE = 1.0


class Asker(NamedTuple):
    page: str | None
    """None for the user, who typed it or reloaded."""
    mode: Mode
    is_private: bool = False


class Askers:
    """The window tells of each request, at about the time that it reaches the proxy."""

    def __init__(self, has_window: bool) -> None:
        self._has_window = has_window
        self._by_url: dict[str, Asker] = {}
        self._zones: dict[str, Zone] = {}
        self._told = asyncio.Event()

    def tell(self, url: str, asker: Asker) -> None:
        self._by_url.pop(url, None)
        self._by_url[url] = asker
        if len(self._by_url) > _REMEMBERED:
            del self._by_url[next(iter(self._by_url))]
        self._told.set()

    def spend(self, url: str) -> None:
        """The user's word holds for one request."""
        if (asker := self._by_url.get(url)) and asker.page is None:
            self._by_url[url] = asker._replace(page="")

    def is_private(self, url: str) -> bool:
        return url in self._by_url and self._by_url[url].is_private

    async def of(self, url: str, reaches: bool = False) -> Asker | None:
        """Waits a moment for the window to tell. With `reaches`, for one that may go beyond the web."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE * self._has_window):
                while not (asker := self._by_url.get(url)) or (
                    reaches and self.reach_of(asker.page) is Zone.PUBLIC
                ):
                    self._told.clear()
                    await self._told.wait()
        return self._by_url.get(url)

    def note_zone(self, url: str, zone: Zone) -> None:
        """A name that was ever public stays so, or a site could point its own name at this machine."""
        if self._has_window and self._zones.get(origin := urls.origin_of(url)) is not Zone.PUBLIC:
            self._zones[origin] = zone

    def reach_of(self, page: str | None) -> Zone:
        if page is None:
            return Zone.ANY
        return self._zones.get(urls.origin_of(page + "/"), Zone.PUBLIC) if urls.is_http(page) else Zone.PUBLIC

    def proven_reach(self, asking: Asking) -> Zone:
        """No page can put another's origin in these headers."""
        return self.reach_of(asking.headers.get("origin") or asking.headers.get("referer"))
