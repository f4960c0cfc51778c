"""Opens a page on other screens, if its scripts may pick other pictures there."""

from collections.abc import Collection
from contextlib import suppress

from cachetools import LRUCache

from webkeep import urls
from webkeep.browser.page_session import OutOfBoundsError, PageSession
from webkeep.browser.pool import Tabs
from webkeep.browser.rendering import Rendering
from webkeep.browser.tab import RenderPlan
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.page_source import PageSource
from webkeep.frontier.renders import PageToRender
from webkeep.model.devices import DESKTOP_SCREEN, PHONE_SCREEN, Screen

_WIDE = Screen(1920, 1080)
_TRIALS = 2
"""Pages of a site that are opened on a screen for no better reason than that their scripts asked about it."""
_MOST_REMEMBERED = 5000


class OtherScreens:
    def __init__(self, parts: RenderParts, tabs: Tabs) -> None:
        self._parts, self._tabs = parts, tabs
        self._trials: LRUCache[tuple[str, Screen], int] = LRUCache(_MOST_REMEMBERED)
        self._fruitful: LRUCache[tuple[str, Screen], bool] = LRUCache(_MOST_REMEMBERED)

    async def look(
        self, page: PageToRender, plan: RenderPlan, rendering: Rendering, finds: Collection[str]
    ) -> None:
        """Adds to the rendering. `finds` are what only its scripts asked for."""
        asked, dark = rendering.asks_of_screen, DESKTOP_SCREEN._replace(is_dark=True)
        picks_pictures = _has_pictures(rendering, finds)

        async def pays_off(screen: Screen, may_try: bool) -> bool:
            key = (urls.host_of(page.url), screen)
            if not (picks_pictures or key in self._fruitful):
                if rendering.is_brief or not may_try or self._trials.get(key, 0) >= _TRIALS:
                    return False
                self._trials[key] = self._trials.get(key, 0) + 1
            source = PageSource(self._parts, page)
            other = await self._tabs.render(
                page.url, source, RenderPlan(plan.cookies, screen=screen, routine=_look)
            )
            rendering.add(other)
            if is_fruitful := _has_pictures(other, source.finds):
                self._fruitful[key] = True
            return is_fruitful

        sizes: list[Screen] = []
        for screen in (PHONE_SCREEN, _WIDE) if asked & {"window", "layout"} else ():
            if await pays_off(screen, may_try="window" in asked and (screen != _WIDE or bool(sizes))):
                sizes.append(screen)
        if "scheme" in asked and await pays_off(dark, may_try=True):
            for screen in sizes:
                await pays_off(screen._replace(is_dark=True), may_try=True)


def _has_pictures(rendering: Rendering, finds: Collection[str]) -> bool:
    loaded = (rendering.resources.get(url) for url in finds)
    return any(each and each.media_type.startswith("image/") for each in loaded)


async def _look(session: PageSession) -> None:
    with suppress(OutOfBoundsError):
        await session.open(session.rendering.url)
        await session.scroll_and_linger()
    await session.collect()
