"""The crawl's browser tier: renders the chosen pages, and hands what they showed to the frontier."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from webkeep import urls
from webkeep.browser.explorer import BOUNDS
from webkeep.browser.pool import Tabs, tab_count
from webkeep.browser.rendering import Rendering
from webkeep.browser.tab import RenderPlan
from webkeep.crawl.disposition import MAX_ROUTES
from webkeep.crawl.messages import Shown, Visit
from webkeep.crawl.recrawl.renderings import Unchanged
from webkeep.crawl.render.control_stats import SiteControlStats
from webkeep.crawl.render.page_source import PageSource
from webkeep.crawl.render.selection import Choice, PageSelection
from webkeep.crawl.rendered import digest_rendering
from webkeep.crawl.resources import Resources
from webkeep.crawl.searches import TRIAL_SEARCH
from webkeep.frontier.renders import PageToRender, RenderState
from webkeep.model.errors import NoBrowserError
from webkeep.model.exchange import Result
from webkeep.model.links import Findings, Kind
from webkeep.model.reasons import CRASHED_PARSER, FAILED_REQUEST, PASSING
from webkeep.policy.patterns import is_side_view

if TYPE_CHECKING:
    from webkeep.crawl.engine import Crawler

_TICK = 0.1
_IDLE_BEFORE_AUDITS = 1.0


class Renderer:
    def __init__(self, crawler: "Crawler") -> None:
        self.is_idle = False
        self.no_browser: str | None = None
        self.hosts_with_new_cookies: set[str] = set()
        ground = crawler.ground
        self._settings = crawler.settings
        self._sign_in = crawler.sign_in
        self._control_stats = SiteControlStats(ground.archive)
        self._renders = ground.renders
        self._resources = resources = Resources(crawler)
        self._scope = ground.scope
        self._traps = ground.traps
        self._client = crawler.client
        self._pipeline = crawler.pipeline
        self._budget = ground.budget
        self._workers = crawler.workers
        self._is_fetching = crawler.may_bring_pages
        self._on_idle = crawler.changed.set
        self._unchanged = Unchanged(resources, ground.renders, crawler.settings)
        self._selection = PageSelection(
            ground.renders, resources, crawler.workers, self._carry_over, ground.traps.is_view
        )
        self._changed = asyncio.Event()
        self._due: list[Choice] = []
        self._rendering = self._finishing = 0
        self._is_looking = True

    def wake(self) -> None:
        """There may be more pages."""
        self.is_idle = self.no_browser is not None
        self._is_looking = True
        self._changed.set()

    async def run(self, tabs: Tabs) -> None:
        """Runs until it is cancelled, or finds that there is no browser."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(tabs.start())
                group.create_task(self._look())
                await self._dispatch(tabs, group)
        except* NoBrowserError as errors:
            self.no_browser, self.is_idle = str(errors.exceptions[0]), True

    async def _look(self) -> None:
        while True:
            self._is_looking = is_auto = self._settings.browser == "auto"
            if is_auto and (await self._selection.look_again() | await self._selection.look_at_more()):
                self._changed.set()
            else:
                self._is_looking = False
                self._changed.set()
                await asyncio.sleep(_TICK)

    async def _dispatch(self, tabs: Tabs, group: asyncio.TaskGroup) -> None:
        loop = asyncio.get_running_loop()
        busy_at = loop.time()
        while True:
            while self._rendering < tab_count() and not self._budget.closed and (choice := self._next()):
                self._begin(choice, tabs, group)
            if self._rendering or self._finishing:
                busy_at = loop.time()
            if not (self._rendering or self._finishing or self._is_looking) and not self._budget.closed:
                if not self._is_fetching():
                    self._wind_up()
                elif (
                    loop.time() > busy_at + _IDLE_BEFORE_AUDITS
                ):  # Time that would be wasted buys more audits.
                    for choice in self._selection.audits(1):
                        self._begin(choice, tabs, group)
            self.is_idle |= self._budget.closed and not (self._rendering or self._finishing)
            if self.is_idle:
                self._on_idle()
            elif self._due and self._rendering < tab_count() and not self._budget.closed:
                continue
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK):
                    await self._changed.wait()

    def _next(self) -> Choice | None:
        if not self._due:
            states = [RenderState.DUE] + [RenderState.WAITING] * (self._settings.browser == "always")
            self._due = [Choice(page) for state in states for page in self._renders.claim(state, tab_count())]
        while self._due:
            choice = self._due.pop(0)
            if choice.page.url == choice.page.document or choice.page.is_shared:
                return choice
            if self._budget.has_room_for(host := urls.host_of(choice.page.url)):
                self._budget.spend(host)  # A route is a page.
                return choice
            self._renders.leave_for_later(choice.page)
        return self._selection.next()

    def _wind_up(self) -> None:
        """A crawl ends by checking pages that it did not render, and patching what they lack."""
        if (
            self.is_idle
            or self._selection.has_candidates
            or self._renders.count(RenderState.WAITING, RenderState.DUE)
        ):
            return
        self._due = self._selection.audits_due()
        self.is_idle = not self._due

    def _begin(self, choice: Choice, tabs: Tabs, group: asyncio.TaskGroup) -> None:
        self._rendering += 1
        self.is_idle = False
        group.create_task(self._render(choice, tabs))

    async def _render(self, choice: Choice, tabs: Tabs) -> None:
        page = choice.page
        source = PageSource(self._resources, page, self._scope.has_site)
        plan = self._plan_for(page)
        if self._resources.is_unavailable(page.url):
            self._selection.give_up(choice)
            self._renders.leave_for_later(page)
        elif choice.scripts or choice.is_audit or plan.flows or not await self._carry_over(page):
            self._renders.note_begun(page)
            await self._finish(choice, await self._show(page, tabs, source, plan), source, plan)
            return
        self._rendering -= 1
        self._changed.set()

    async def _show(self, page: PageToRender, tabs: Tabs, source: PageSource, plan: RenderPlan) -> Rendering:
        began = monotonic()
        rendering = await tabs.render(page.url, source, plan)
        is_cut_short = rendering.problem is not None and not plan.flows  # A flow must not post twice.
        # It may only have run out of time while a host was down.
        if is_cut_short and await self._resources.had_trouble_with(
            set(source.unanswered), began, page.fetched_as
        ):
            source.failures.clear()
            rendering = await tabs.render(page.url, source, plan)
        if source.failures:
            rendering.problem = FAILED_REQUEST
        return rendering

    async def _finish(
        self, choice: Choice, rendering: Rendering, source: PageSource, plan: RenderPlan
    ) -> None:
        page = choice.page
        cookies, sign_in = rendering.cookies, self._sign_in
        if rendering.has_signed_in:
            self._client.has_one_jar = True
        if secrets := sign_in.secrets:
            with sign_in.learning(secrets) as pupil:
                pupil.add_cookies(cookies)
            with sign_in.learning(secrets) as pupil:
                rendering = await asyncio.to_thread(rendering.masked, pupil)
        self._client.add_cookies(cookies, page.shown_as)
        if cookies and not page.device:
            self.hosts_with_new_cookies.add(urls.host_of(page.url))
        self._rendering -= 1  # The tab is free while the rest is done.
        self._finishing += 1
        self._changed.set()
        worker = self._workers[page.id % len(self._workers)]
        digested = await worker.call(digest_rendering, rendering, sign_in.is_signed_in)
        records, found = digested or ([], Findings())
        records += self._control_stats.news_of(page.url)
        if digested is None:
            rendering.problem = CRASHED_PARSER
        routes = [route for route in sorted(rendering.routes) if self._is_wanted(route, page)]
        found_more = bool(source.finds) or not (
            self._resources.has_heard_of(found, page)
            and self._renders.knows_all(routes[:MAX_ROUTES], page.device)
        )
        # A page that was kept from its own data proves nothing about its look-alikes.
        is_spoilt = rendering.problem in PASSING and (
            not source.failures or any(map(self._scope.has_site, source.failures))
        )
        kind = await self._selection.learn(choice, rendering, found_more or is_spoilt)
        wants_reload = (
            rendering.reloads and bool(cookies) and not (plan.flows or page.is_shared)
        )  # A flow must not post twice.
        shown = Shown(
            page,
            found,
            routes,
            kind,
            choice.is_audit,
            found_more,
            rendering.problem,
            wants_reload,
            rendering.posted_forms,
        )
        self._pipeline.put(Visit(None, Result(None), shown=shown, records=records))
        self._finishing -= 1
        self._changed.set()

    async def _carry_over(self, page: PageToRender) -> bool:
        """Says whether an earlier crawl's rendering still stands for the page."""
        if shown := await self._unchanged.as_before(page):
            self._pipeline.put(Visit(None, Result(None), shown=shown))
        return shown is not None

    def _plan_for(self, page: PageToRender) -> RenderPlan:
        bounds = BOUNDS.get(self._sign_in.explore)
        control_stats = self._control_stats.of(page.url, bounds.patience if bounds else 1)
        is_view = is_side_view(page.url) or self._traps.is_rearranged(page.url)
        bounds = None if page.kind == TRIAL_SEARCH or is_view else bounds
        flows = self._sign_in.flows_for(page.url, page.url in self._sign_in.awaited)
        return RenderPlan(
            self._client.cookies(page.fetched_as),
            flows=flows if not page.device or self._settings.mobile == "only" else (),
            bounds=bounds,
            control_stats=control_stats,
            explores_signed_in=self._settings.explore is not None,
            device=page.shown_as,
            takes_picture=not (page.is_shared and page.depth),
        )

    def _is_wanted(self, route: str, page: PageToRender) -> bool:
        document = route.partition("#")[0]
        where = page.discovery_of_part(Kind.PAGE)._replace(depth=page.depth + 1, nesting=0)
        return urls.normalize(document) == document and not self._resources.follower.way_to(route, where)[1]
