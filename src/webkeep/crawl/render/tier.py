"""Starts the browser when a page first needs it. Only then is its code loaded."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from webkeep.crawl.render import RenderParts
from webkeep.model.errors import NoBrowserError

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs
    from webkeep.crawl.render.renderer import Renderer


class BrowserTier:
    def __init__(self, parts: RenderParts) -> None:
        self._parts = parts
        self._is_needed = asyncio.Event()
        self._renderer: Renderer | None = None
        self._tabs: Tabs | None = None
        self._missing: str | None = None

    @property
    def is_idle(self) -> bool:
        is_busy = self._is_needed.is_set() and not (self._renderer and self._renderer.is_idle)
        return not is_busy or self._missing is not None

    @property
    def missing(self) -> str | None:
        """Why there is no browser, once that has been found."""
        return self._missing

    @property
    def open_pages(self) -> list[tuple[str, int]]:
        return self._tabs.open_pages if self._tabs else []

    def wake(self) -> None:
        """There may be more pages."""
        stores = self._parts.stores
        if self._renderer:
            self._renderer.wake()
        elif stores.has_browser and not self._parts.stop.is_set:
            self._is_needed.set()

    async def run(self) -> None:
        """Until it is cancelled, or finds that there is no browser."""
        await self._is_needed.wait()
        from webkeep.crawl.render.renderer import Renderer

        self._renderer = Renderer(self._parts, self._the_tabs())
        try:
            await self._renderer.run()
        except* NoBrowserError as errors:
            self._missing = str(errors.exceptions[0])

    async def running_tabs(self) -> "Tabs | None":
        """For a probe. None if there is no browser."""
        with suppress(NoBrowserError):
            if self._parts.stores.has_browser:
                await self._the_tabs().start()
                return self._tabs
        return None

    async def close(self) -> None:
        if self._tabs:
            await self._tabs.close()

    def _the_tabs(self) -> "Tabs":
        from webkeep.browser.pool import Tabs

        settings, storage = self._parts.settings, self._parts.state.sign_in.storage
        self._tabs = self._tabs or Tabs(settings.browser_path, settings.user_agent, storage)
        return self._tabs
