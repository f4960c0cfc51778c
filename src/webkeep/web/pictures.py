"""Pictures of pages that no crawl took one of. They are drawn from the archive when they are first shown."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from cachetools import LRUCache

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.checks import Results
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused
from webkeep.fetch import loop
from webkeep.model.devices import ANDROID, DESKTOP
from webkeep.model.errors import ArchiveError, NoBrowserError
from webkeep.replay.answer import Answer, answer_for_a_page
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.restrictions.readable import Readable

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs

_KEPT, _IDLE_SECONDS, _PATIENCE = 500, 10, 30


class Pictures:
    """One is drawn at a time, and the browser is closed when it has nothing to do."""

    def __init__(self) -> None:
        self._drawn: LRUCache[tuple[object, ...], bytes | None] = LRUCache(_KEPT)
        self._lock = threading.Lock()
        self._tabs: Tabs | None = None
        self._timer: threading.Timer | None = None

    def of(
        self, archive: Readable, url: str, device: str | None = None, time: int | None = None
    ) -> bytes | None:
        when = (time, time) if time else None
        page = Matcher(archive).find(Wanted(url.partition("#")[0], when, device=device))
        if page is None or "html" not in page.media_type or not self._lock.acquire(timeout=_PATIENCE):
            return None
        try:
            # A later capture may fill a gap in it. For the public it is redrawn only for a new WARC file.
            state = (
                hash(frozenset(archive.public.files)) if archive.public else Results(archive.catalog).as_of
            )
            if (key := (url, page, device, archive.blocks, state)) not in self._drawn:
                self._drawn[key] = self._draw(archive, url, page, device)
            return self._drawn[key]
        except NoBrowserError:
            return None
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._tabs:
                loop.run(self._tabs.close())
            self._tabs = None

    def _draw(self, archive: Archive, url: str, page: Capture, device: str | None) -> bytes | None:
        from webkeep.browser.page_session import OutOfBoundsError, PageSession
        from webkeep.browser.pool import Tabs
        from webkeep.browser.records import thumbnail_of
        from webkeep.browser.tab import RenderPlan

        async def look(session: PageSession) -> None:
            with suppress(OutOfBoundsError):
                await session.open(url)
            session.rendering.screenshot = await session.picture()

        if self._timer:
            self._timer.cancel()
        self._tabs = self._tabs or Tabs(None, DESKTOP.user_agent)
        plan = RenderPlan(device=ANDROID if device else None, routine=look)
        try:
            shot = loop.run(self._tabs.render(url, _FromTheArchive(archive, page, device), plan)).screenshot
        finally:
            self._timer = threading.Timer(_IDLE_SECONDS, self.close)
            self._timer.daemon = True
            self._timer.start()
        return thumbnail_of(shot) if shot else None


class _FromTheArchive(PassiveSource):
    def __init__(self, archive: Archive, page: Capture, device: str | None) -> None:
        super().__init__()
        self._archive, self._when, self._device = archive, (page.time, page.time), device

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        wanted = Wanted.asked(
            request.method, request.url, request.headers, request.body, self._when, self._device
        )
        with suppress(ArchiveError):
            if not request.headers.get("range") and (capture := Matcher(self._archive).find(wanted)):
                return answer_for_a_page(self._archive, capture, "")
        return Refused("it is not archived")
