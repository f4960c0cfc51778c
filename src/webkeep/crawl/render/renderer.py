"""Renders the chosen pages, and puts what they showed into the pipeline."""

import asyncio
from dataclasses import replace
from time import monotonic

from webkeep import urls
from webkeep.browser.consent import AcceptingSession, accept_and_look
from webkeep.browser.explorer import BOUNDS
from webkeep.browser.pool import Tabs, tab_count
from webkeep.browser.rendering import Rendering
from webkeep.browser.tab import RenderPlan
from webkeep.crawl.disposition import MAX_ROUTES
from webkeep.crawl.messages import Rendered
from webkeep.crawl.parsing.renderings import digest_rendering
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.control_stats import SiteControlStats
from webkeep.crawl.render.held_back import HeldBack
from webkeep.crawl.render.maps import Maps
from webkeep.crawl.render.page_source import PageSource
from webkeep.crawl.render.screens import OtherScreens
from webkeep.crawl.render.selection import Choice, PageSelection
from webkeep.crawl.render.unchanged import Unchanged
from webkeep.crawl.state.facts import ScriptSetCookie
from webkeep.crawl.work import wait_for_a_while
from webkeep.frontier.renders import PageToRender, RenderOutcome, RenderState
from webkeep.model.cookies import Cookie
from webkeep.model.links import TRIAL_SEARCH, Findings
from webkeep.model.reasons import CRASHED_PARSER, FAILED_REQUEST, PASSING
from webkeep.policy.patterns import is_side_view

_TICK = 0.1
_IDLE_BEFORE_AUDITS = 1.0


class Renderer:
    def __init__(self, parts: RenderParts, tabs: Tabs) -> None:
        self._parts = parts
        self._settings = parts.settings
        self._state = parts.state
        self._store = parts.stores.store
        self._renders = parts.stores.store.renders
        self._tabs = tabs
        self._control_stats = SiteControlStats(parts.stores.archive)
        self._held_back = HeldBack(parts.settings, parts.state.sign_in)
        self._unchanged = Unchanged(parts, self._held_back)
        self._selection = PageSelection(parts, self._unchanged)
        self._other_screens = OtherScreens(parts, tabs)
        self._changed = asyncio.Event()
        self._cookies_before_asking: dict[str, set[Cookie]] = {}
        self._due: list[Choice] = []
        self._look_alikes: list[PageToRender] = []
        self._rendering = self._finishing = 0
        self._is_looking = True
        self._is_idle = False

    @property
    def is_idle(self) -> bool:
        return self._is_idle

    def wake(self) -> None:
        self._is_idle, self._is_looking = False, True
        self._changed.set()

    async def run(self) -> None:
        """Runs until it is cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._tabs.start())
            group.create_task(self._look())
            await self._dispatch(group)

    async def _look(self) -> None:
        while True:
            self._is_looking = selects = self._settings.browser != "always"
            has_looked = selects and (
                await self._selection.look_again() | await self._selection.look_at_more()
            )
            self._is_looking = has_looked
            self._changed.set()
            if not has_looked:
                await asyncio.sleep(_TICK)

    async def _dispatch(self, group: asyncio.TaskGroup) -> None:
        busy_at, stop = monotonic(), self._parts.stop
        while True:
            while self._has_free_tab and (choice := self._next()):
                self._begin(choice, group)
            if self._rendering or self._finishing:
                busy_at = monotonic()
            elif stop.is_set:
                self._is_idle = True
            elif not (self._is_looking or self._parts.expects_pages()):
                self._wind_up()
            elif not self._is_looking and monotonic() > busy_at + _IDLE_BEFORE_AUDITS:
                for choice in self._selection.audits(1):  # Time that would be wasted buys more audits.
                    self._begin(choice, group)
            if self._is_idle:
                self._parts.on_idle()
            elif self._due and self._has_free_tab:
                continue
            self._changed.clear()
            await wait_for_a_while(self._changed, _TICK)

    @property
    def _has_free_tab(self) -> bool:
        return self._rendering < tab_count() and not self._parts.stop.is_set

    def _next(self) -> Choice | None:
        if not self._due:
            states = [RenderState.DUE] + [RenderState.WAITING] * (self._settings.browser == "always")
            self._due = [Choice(page) for state in states for page in self._renders.claim(state, tab_count())]
        while self._due:
            page = (choice := self._due.pop(0)).page
            is_route = page.url != page.document and not page.is_shared
            if not is_route or self._parts.stores.quota.charge_route(urls.host_of(page.url)):
                return choice
            self._renders.leave_for_later(page)
        return self._selection.next() or self._next_look_alike()

    def _next_look_alike(self) -> Choice | None:
        if not self._look_alikes:
            self._look_alikes = self._renders.claim(RenderState.BRIEF, tab_count())
        is_brief = self._settings.browser != "always"
        return Choice(self._look_alikes.pop(0), is_brief=is_brief) if self._look_alikes else None

    def _wind_up(self) -> None:
        """A crawl that samples ends by checking pages that it did not open, and patching what they lack."""
        has_pages = self._due or self._look_alikes or self._selection.has_candidates
        if not (self._is_idle or has_pages or self._renders.has_unclaimed()):
            self._due = self._selection.audits_due()
            self._is_idle = not self._due

    def _begin(self, choice: Choice, group: asyncio.TaskGroup) -> None:
        self._rendering += 1
        self._is_idle = False
        group.create_task(self._render(choice))

    async def _render(self, choice: Choice) -> None:
        page = choice.page
        source, plan = PageSource(self._parts, page), self._plan_for(choice)
        is_judged = choice.scripts or choice.is_audit or choice.is_brief
        if urls.host_of(page.url) in self._state.unavailable_hosts:
            self._selection.give_up(choice)
            self._renders.leave_for_later(page)
        elif is_judged or plan.flows or not await self._unchanged.carry_over(page):
            self._renders.note_begun(page)
            rendering = await self._show(page, source, plan)
            maps = Maps(self._parts, source, rendering)
            await self._show_again(page, source, plan, rendering)
            self._rendering -= 1  # The tab is free while the rest is done.
            self._finishing += 1
            self._changed.set()
            await maps.fetch()
            rendering = await self._learn_from(rendering, page)
            rendered = await self._result(choice, rendering, source, plan)
            if rendering.is_brief and rendered.outcome.found_more:
                # Its new links are known only now that the tab has gone on.
                self._due.append(replace(choice, is_brief=False))
            else:
                self._parts.pipeline.put(rendered)
            self._finishing -= 1
            self._changed.set()
            return
        self._rendering -= 1
        self._changed.set()

    async def _show(self, page: PageToRender, source: PageSource, plan: RenderPlan) -> Rendering:
        began, resources = monotonic(), self._parts.resources
        rendering = await self._tabs.render(page.url, source, plan)
        is_cut_short = rendering.problem is not None and not plan.flows  # A flow must not post twice.
        # It may only have run out of time while a host was down.
        if is_cut_short and await resources.had_trouble_with(set(source.unanswered), began, page.fetched_as):
            source.forget_failures()
            rendering = await self._tabs.render(page.url, source, plan)
        if source.failures:
            rendering.problem = FAILED_REQUEST
        return rendering

    async def _show_again(
        self, page: PageToRender, source: PageSource, plan: RenderPlan, rendering: Rendering
    ) -> None:
        """On other screens, and with cookies accepted."""
        if plan.flows or page.is_shared or rendering.redirect:
            return
        if not page.device:
            await self._other_screens.look(page, plan, rendering, source.finds)
        if not plan.is_signed_in:
            await self._accept_cookies(page, plan, rendering)

    async def _accept_cookies(self, page: PageToRender, plan: RenderPlan, rendering: Rendering) -> None:
        """A site asks only once, so all its later pages are opened a second time too."""
        host = urls.host_of(page.url)
        if rendering.withholds_consent:
            self._cookies_before_asking.setdefault(host, plan.cookies)
        if (cookies := self._cookies_before_asking.get(host)) is not None:
            accepting = RenderPlan(
                cookies, device=plan.device, session_type=AcceptingSession, routine=accept_and_look
            )
            # Its finds say nothing of the page's controls, and adverts would make each page seem new.
            rendering.add(await self._tabs.render(page.url, PageSource(self._parts, page), accepting))

    async def _learn_from(self, rendering: Rendering, page: PageToRender) -> Rendering:
        """Takes over its cookies, and returns it without its secrets."""
        cookies, state = rendering.cookies, self._state
        if secrets := state.sign_in.secrets:
            with state.learning(secrets) as learner:
                learner.add_cookies(cookies)
            with state.learning(secrets) as learner:
                rendering = await asyncio.to_thread(rendering.masked, learner)
        state.client.add_cookies(cookies, page.shown_as)
        if (
            cookies
            and not page.device
            and (host := urls.host_of(page.url)) not in state.scripted_cookie_hosts
        ):
            state.learn(ScriptSetCookie(host))
        return rendering

    async def _result(
        self, choice: Choice, rendering: Rendering, source: PageSource, plan: RenderPlan
    ) -> Rendered:
        page, parsers = choice.page, self._parts.parsers
        parser = parsers[page.id % len(parsers)]
        # Weighing can only clear a duplicate, and the chosen pages have taught what the scripts add to all.
        is_weighed = not rendering.is_brief or self._parts.stores.traps.is_duplicate(page.url)
        sign_in = self._state.sign_in
        held_back = self._held_back.as_json({sign_in.masked(url): why for url, why in source.refused.items()})
        digested = await parser.call(digest_rendering, rendering, sign_in.is_signed_in, is_weighed, held_back)
        records, found = digested or ([], Findings())
        records += self._control_stats.news_of(page.url)
        problem = rendering.problem if digested else CRASHED_PARSER
        routes = [route for route in sorted(rendering.routes) if self._is_wanted(route, page)]
        has_new_routes = self._renders.unknown(routes[:MAX_ROUTES], page.device)
        found_more = bool(source.finds or has_new_routes) or self._has_new_links(page, found)
        # A page that was kept from its own data proves nothing about its look-alikes.
        is_spoilt = problem in PASSING and (
            not source.failures or any(map(self._state.scope.has_site, source.failures))
        )
        kind = await self._selection.learn(choice, rendering, source.finds, found_more or is_spoilt)
        may_repeat = not (plan.flows or page.is_shared)  # A flow must not post twice.
        is_audit = None if rendering.is_brief else choice.is_audit  # None says that it was not chosen.
        outcome = RenderOutcome(RenderState.RENDERED, kind, is_audit, found_more, problem)
        wants_reload = rendering.reloads and bool(rendering.cookies) and may_repeat
        return Rendered(page, outcome, found, routes, records, rendering.posted_forms, wants_reload)

    def _has_new_links(self, page: PageToRender, found: Findings) -> bool:
        wanted = {
            (each.url, each.discovery.device) for each in self._parts.candidates.followed_from(page, found)
        }
        wanted |= {(found.redirect, page.fetched_as)} if found.redirect else set()
        return len(self._store.look_up_all(wanted)) < len(wanted)

    def _plan_for(self, choice: Choice) -> RenderPlan:
        page, sign_in = choice.page, self._state.sign_in
        bounds = BOUNDS.get(sign_in.explore)
        control_stats = self._control_stats.of(page.url, bounds.patience if bounds else 1)
        is_view = is_side_view(page.url) or self._parts.stores.traps.is_rearranged(page.url)
        known = sign_in.plays_on_seeds and self._store.look_up(page.url, page.fetched_as)
        flows = sign_in.flows_for(page.url, bool(known and known[0].discovery.is_seed))
        return RenderPlan(
            self._state.client.cookies(page.fetched_as),
            flows=flows if not page.device or self._settings.mobile == "only" else (),
            bounds=None if page.kind == TRIAL_SEARCH or is_view else bounds,
            control_stats=control_stats,
            explores_signed_in=self._settings.explore is not None,
            is_signed_in=sign_in.is_signed_in,
            device=page.shown_as,
            takes_picture=not (page.is_shared and page.depth),
            is_brief=choice.is_brief and not flows,
            notes_lookups=not choice.is_brief and self._settings.browser != "always",
        )

    def _is_wanted(self, route: str, page: PageToRender) -> bool:
        document = route.partition("#")[0]
        return urls.normalize(document) == document and self._parts.candidates.is_in_scope(route, page)
