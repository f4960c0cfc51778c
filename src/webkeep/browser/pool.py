"""The browser's thread, and its tabs."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

from webkeep.browser import machine
from webkeep.browser.chromium import Chromium
from webkeep.browser.rendering import Rendering
from webkeep.browser.source import Source
from webkeep.browser.tab import CrashError, RenderPlan, Tab, TabKind
from webkeep.fetch.loop import LoopThread
from webkeep.model import clock
from webkeep.model.logins import Login, Storage

_RETRIES = 3
_MOST_TABS = 8
"""Beyond that, the one thread that serves them all is the limit."""
_BYTES_BESIDE_TABS, _BYTES_A_TAB = 800_000_000, 500_000_000


@cache
def tab_count() -> int:
    """One more than there are cores, since a tab often waits for a paint or an answer."""
    room = (machine.memory() - _BYTES_BESIDE_TABS) / _BYTES_A_TAB
    return max(int(min(machine.cores() + 1, room, _MOST_TABS)), 1)


class Tabs:
    """Can be used from any other event loop. Sources are called on the browser's."""

    def __init__(self, browser_path: Path | None, user_agent: str, storage: Storage | None = None) -> None:
        # Playwright starts a subprocess, which on Windows only the default loop can do.
        self._thread = LoopThread(asyncio.new_event_loop)
        self._chromium = Chromium(browser_path)
        self._idle: list[Tab] = []
        self._showing: dict[Tab, tuple[str, int]] = {}
        self._turns = asyncio.Semaphore(tab_count() + 1)
        self._retrying = asyncio.Lock()
        self._user_agent = user_agent
        self._login = Login(storage=deepcopy(storage or {}))

    @property
    def open_pages(self) -> list[tuple[str, int]]:
        """The address in each busy tab, and since when."""
        return list(self._showing.values())

    async def start(self) -> None:
        """Raises NoBrowserError."""
        await self._thread.run(self._chromium.running())

    async def render(self, url: str, source: Source, plan: RenderPlan) -> Rendering:
        """Each call at a time has a tab of its own."""
        return await self._thread.run(self._render(url, source, plan))

    async def forget(self) -> None:
        """Empties the idle tabs' caches and storage."""
        while self._idle:
            await self._thread.run(self._idle.pop().close())

    async def close(self) -> None:
        await self._thread.run(self._close())
        self._thread.close()

    async def _render(self, url: str, source: Source, plan: RenderPlan) -> Rendering:
        async with self._turns:
            return await self._render_in(await self._tab_for(plan.tab_kind), url, source, plan)

    async def _tab_for(self, kind: TabKind) -> Tab:
        if tab := next((each for each in reversed(self._idle) if each.kind == kind), None):
            self._idle.remove(tab)
            return tab
        if len(self._idle) > 2 * tab_count():
            await self._idle.pop(0).close()
        return Tab(self._chromium, self._user_agent, self._login, kind)

    async def _render_in(self, tab: Tab, url: str, source: Source, plan: RenderPlan) -> Rendering:
        self._showing[tab] = url, clock.now()
        try:
            with suppress(CrashError):
                return await tab.render(url, source, plan)
            # One at a time, or a page that kills the browser would take its neighbours with it each time.
            async with self._retrying:
                for _ in range(_RETRIES):
                    try:
                        return await tab.render(url, source, plan)
                    except CrashError as error:
                        last = error.rendering
            return last
        finally:
            del self._showing[tab]
            self._idle.append(tab)

    async def _close(self) -> None:
        await self._chromium.close()
        for tab in self._idle:
            await tab.close()
