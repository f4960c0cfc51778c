"""Probes outside a crawl, for the `mobile` command and for the service."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from webkeep.archive.archive import Archive
from webkeep.archive.metadata import verdicts
from webkeep.collect import Collector
from webkeep.fetch.loop import LoopThread, for_each
from webkeep.mobile.finder import Finder, ProbeError
from webkeep.mobile.live import Fetch, LiveWeb
from webkeep.model import clock
from webkeep.model.devices import DESKTOP, Device, phones
from webkeep.model.errors import NoBrowserError
from webkeep.model.exchange import Cause, Zone
from webkeep.model.seed import WRONG_SCHEME, Seed
from webkeep.model.settings import Settings
from webkeep.model.verdict import Reason, Verdict

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs
    from webkeep.browser.rendering import Rendering

_SITES_AT_ONCE = 50
AT_ONCE, MOST_WAITING = 8, 100


@dataclass(frozen=True)
class Question:
    seed: Seed
    user_agent: str | None = None
    """The phone's, in place of ours."""
    screenshots: bool = True
    retries_errors: bool = True
    is_fresh: bool = False
    """Whether it is probed even if the archive has a finding."""


class Prober:
    """Lives on a loop from `fetch.loop`."""

    def __init__(
        self, archive: Archive, settings: Settings, notify: Callable[[str], None] = lambda _: None
    ) -> None:
        self._archive = archive
        self._settings = settings
        self._notify = notify
        self._collector = Collector(archive, settings, [], "mobile")
        self._tabs: Tabs | None = None
        self._has_browser = settings.browser != "never"

    async def answer(self, question: Question) -> Verdict:
        """From the archive, if it has a fresh one."""
        since = clock.now() - round(self._settings.mobile_max_age * clock.SECOND)
        known = verdicts.latest(self._archive, question.seed.url, question.user_agent, since)
        if known and not question.is_fresh and (known.method or not question.retries_errors):
            return known
        verdict = await self._probe(question)
        verdict.url, verdict.asked_as, verdict.time = question.seed.url, question.user_agent, clock.now()
        self._collector.store([verdicts.record_of(verdict)])
        return verdict

    async def answer_all(self, questions: Iterable[Question], on_verdict: Callable[[Verdict], None]) -> None:
        async def tell(question: Question) -> None:
            on_verdict(await self.answer(question))

        await for_each(questions, tell, at_once=_SITES_AT_ONCE)

    async def close(self) -> None:
        if self._tabs:
            await self._tabs.close()
        await self._collector.close()

    async def _probe(self, question: Question) -> Verdict:
        seed, devices = question.seed, phones(question.user_agent)
        for url in filter(None, (seed.url, seed.fallback)):
            web = LiveWeb(self._collector, self._render)
            finder = Finder(web, DESKTOP, devices)
            try:
                verdict = await finder.find(url, seed.reach)
            except ProbeError as error:
                reason = Reason.LOCAL_ADDRESS if error.cause is Cause.LOCAL_ADDRESS else Reason.ERROR
                verdict = Verdict(url, reason, str(error), devices[0].user_agent)
                if error.cause in WRONG_SCHEME:
                    continue
            else:
                if question.screenshots:
                    await self._take_pictures(web, finder, verdict)
            break
        return verdict

    async def _take_pictures(self, web: LiveWeb, finder: Finder, verdict: Verdict) -> None:
        from webkeep.browser.records import pictures_of

        phone = next(
            each for each in finder.landings if each.device and each.device.user_agent == verdict.user_agent
        )
        for landing in (finder.desktops[0], phone):
            if rendering := await web.rendering(landing.url, landing.device, landing.zone):
                self._collector.store(pictures_of(rendering))

    async def _render(self, url: str, device: Device | None, reach: Zone, fetch: Fetch) -> "Rendering | None":
        if not self._has_browser:
            return None
        from webkeep.browser.pool import Tabs
        from webkeep.mobile.rendering import render

        self._tabs = self._tabs or Tabs(self._settings.browser_path, DESKTOP.user_agent)
        try:
            return await render(self._tabs, url, device, reach, fetch)
        except NoBrowserError as error:
            if self._has_browser:
                self._notify(
                    f"{error} Until then there are no screenshots, and scripts are read but not run."
                )
            self._has_browser = False
            return None


class Probes:
    """The service's, on a thread of their own. Requests for one thing at one time share a probe."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self._archive = archive
        self._settings = settings
        self._under_way: dict[Question, Future[Verdict]] = {}
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._prober: Prober | None = None
        self._lock = threading.Lock()

    @cached_property
    def _thread(self) -> LoopThread:
        return LoopThread()

    def ask(self, seed: Seed, user_agent: str | None, is_trusted: bool = False) -> Future[Verdict] | None:
        """None if too many are waiting. What the library's own user asks is probed anew, and may be local."""
        reach = seed.reach if is_trusted else Zone.PUBLIC
        question = Question(
            replace(seed, login=None, route=None, reach=reach), user_agent, is_fresh=is_trusted
        )
        with self._lock:
            self._under_way = {each: future for each, future in self._under_way.items() if not future.done()}
            if question not in self._under_way and len(self._under_way) < MOST_WAITING:
                self._under_way[question] = self._thread.submit(self._answer(question))
            return self._under_way.get(question)

    def close(self) -> None:
        for future in self._under_way.values():
            future.cancel()
        if self._prober:
            self._thread.submit(self._prober.close()).result()
        self._thread.close()

    async def _answer(self, question: Question) -> Verdict:
        async with self._turns:
            with self._archive.folder.writing():
                self._prober = self._prober or Prober(self._archive, self._settings)
            return await self._prober.answer(question)
