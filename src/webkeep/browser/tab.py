"""A tab that shows one page after another."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from playwright.async_api import Error, Page

from webkeep import urls
from webkeep.browser import explorer, playing
from webkeep.browser.chromium import Chromium, Instance
from webkeep.browser.gateway import Gateway
from webkeep.browser.input import OFF_THE_PAGE, Input
from webkeep.browser.page_session import SILENCE, OutOfBoundsError, PageHangsError, PageSession
from webkeep.browser.rendering import Rendering, Resource
from webkeep.browser.source import Source
from webkeep.model import clock
from webkeep.model.controls import Flow, Graph
from webkeep.model.cookies import Cookie, browser_cookie, from_browser
from webkeep.model.devices import (
    DESKTOP_SCREEN,
    LANGUAGES,
    PHONE_SCREEN,
    Device,
    Screen,
    mark_of,
    platform_of,
)
from webkeep.model.logins import Login
from webkeep.model.reasons import CRASHED_BROWSER, CRASHED_TAB
from webkeep.model.scripts import joined
from webkeep.policy.control_stats import ControlStats

_MODULES = (
    "base",
    "lookups",
    "harvest",
    "timers",
    "navigation",
    "scrolling",
    "storage",
    "screen",
    "still",
    "steps",
    "controls",
    "reader",
)
"""In `page/`, each after those that it imports."""
_SOURCE = joined(Path(__file__).parent / f"page/{name}.js" for name in _MODULES)
_SCRIPT = f"(() => {{\nif (self.__webkeepIsOutside) return;\n{_SOURCE}}})();"
_NOTE_LOOKUPS = ";self.__webkeepNotesLookups = true;"
_PLATFORMS = {"Android": "Linux armv81", "Windows": "Win32", "macOS": "MacIntel"}
_CORNER = (16, 16)
_PULSE, _OPENING_PATIENCE = 1, 60
_PAGES_IN_A_CONTEXT = 150
"""A new one starts a process, and has no cache and no compiled code."""
_MARKUP_A_PAGE, _REQUESTS_A_PAGE = 100_000, 20
"""A larger page counts as several, since its memory comes back only with a new context."""


class CrashError(Exception):
    """A process died under the page, which may not be to blame. The tab can be used again."""

    def __init__(self, rendering: Rendering) -> None:
        super().__init__(rendering.problem)
        self.rendering = rendering


class TabKind(NamedTuple):
    """What cannot be changed once a tab is open."""

    device: Device | None
    screen: Screen
    session_type: type[PageSession]
    notes_lookups: bool


@dataclass(frozen=True)
class RenderPlan:
    """What to do with a page, beyond loading and scrolling it."""

    cookies: set[Cookie] = field(default_factory=set)
    flows: tuple[Flow, ...] = ()
    bounds: explorer.Bounds | None = None
    """For exploring it, if it is to be explored."""
    control_stats: ControlStats = field(default_factory=ControlStats)
    explores_signed_in: bool = False
    """Whether to explore even after a flow has typed a password."""
    is_signed_in: bool = False
    lists_controls: bool = False
    device: Device | None = None
    screen: Screen | None = None
    """If not the device's usual one."""
    takes_picture: bool = True
    is_brief: bool = False
    """Whether the picture and the exploring are only for a page that asks for or offers something new."""
    notes_lookups: bool = False
    """Whether to note what its scripts look for, which slows them."""
    session_type: type[PageSession] = PageSession
    routine: Callable[[PageSession], Awaitable[None]] | None = None
    """In place of all that a crawl does with a page, opening it included."""

    @property
    def tab_kind(self) -> TabKind:
        screen = self.screen or (PHONE_SCREEN if mark_of(self.device) else DESKTOP_SCREEN)
        return TabKind(self.device, screen, self.session_type, self.notes_lookups)


class Tab:
    """Reused, since a new one would double the cost of a page."""

    def __init__(self, chromium: Chromium, user_agent: str, login: Login, kind: TabKind) -> None:
        self.kind = kind
        self._chromium = chromium
        self._user_agent = user_agent
        self._login = login
        self._gateway = Gateway(chromium.certificate)
        self._pages_left = 0
        self._opened_in: Instance | None = None
        self._has_crashed = False
        self._draws_all = True
        self._given_storage = ""
        self._cookies: set[Cookie] = set()

    async def render(self, url: str, source: Source, plan: RenderPlan) -> Rendering:
        """Raises CrashError, or NoBrowserError if none will start."""
        rendering = Rendering(url, clock.now(), mark_of(plan.device))
        instance = await self._chromium.running()
        work = asyncio.create_task(self._render(instance, rendering, source, plan))
        try:
            # A call to a browser that has died or frozen may never be answered.
            while not (await asyncio.wait([work], timeout=_PULSE))[0] and await instance.check():
                pass
            if await instance.check():
                work.result()
            else:
                rendering.problem = CRASHED_BROWSER
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        if rendering.problem in (CRASHED_BROWSER, CRASHED_TAB):
            await self.close()
            raise CrashError(rendering)
        return rendering

    async def close(self) -> None:
        self._pages_left = 0
        self._gateway.close()
        if opened := self._opened_in:
            self._opened_in = None
            with suppress(Exception):  # A dead driver raises plain Exception.
                async with asyncio.timeout(0 if opened.is_dead else SILENCE):
                    await self._context.close()

    async def _render(
        self, instance: Instance, rendering: Rendering, source: Source, plan: RenderPlan
    ) -> None:
        try:
            async with asyncio.timeout(_OPENING_PATIENCE):
                await self._prepare(instance, rendering.url, plan)
            self._session = plan.session_type(self._page, self._devtools, self._gateway, rendering)
            self._session.may_accept_cookies = not plan.is_signed_in
            self._gateway.use(source)
            self._gateway.on_message = self._session.on_message
            await (
                plan.routine(self._session)
                if plan.routine
                else self._work_through(self._session, source, plan)
            )
        except (PageHangsError, OutOfBoundsError) as error:
            rendering.problem, self._pages_left = str(error), 0
        except (Error, TimeoutError) as error:
            net_error = re.search(r"net::(?!ERR_PROXY)\w+", str(error))
            rendering.problem = f"it could not be opened ({net_error[0]})" if net_error else CRASHED_TAB
            self._pages_left = 0
        finally:
            for each, status in self._gateway.requests.items():  # Workers' requests are known only here.
                rendering.resources.setdefault(each, Resource("other", status))
            rendering.conversations = [each for each in self._gateway.conversations if each.messages]
            self._gateway.use(None)
        if self._has_crashed:
            rendering.problem, self._pages_left = CRASHED_TAB, 0
        await self._leave(rendering)

    async def _work_through(self, session: PageSession, source: Source, plan: RenderPlan) -> None:
        rendering, user_input = session.rendering, Input(session)
        try:
            await session.open(rendering.url)
            if not session.is_done:  # It may hang later.
                await session.collect()
            if len(session.frames) > 1:  # Input finds its way to another site's frame by what is drawn.
                await self._draw_all(True)
            if plan.bounds:
                rendering.graph = Graph(follows_a_flow=bool(plan.flows))
                await user_input.clear_consent()
            await session.scroll_and_linger()
        except OutOfBoundsError as error:
            rendering.problem = str(error)
        await session.collect(with_text=True)
        rendering.is_brief = plan.is_brief and not await _has_more_to_show(session, source, plan)
        if not rendering.is_brief:
            await self._draw_all(True)
            rendering.screenshot = await session.picture() if plan.takes_picture else None
        if plan.flows:
            self._pages_left = 0
            await playing.play_all(session, plan.flows, source)
        if rendering.has_signed_in:  # The other tabs need the session too.
            for origin in (await self._context.storage_state())["origins"]:
                local = {each["name"]: each["value"] for each in origin["localStorage"]}
                self._login.storage.setdefault(origin["origin"], {})["local"] = local
            for _, said in await session.in_frames("readStorage"):
                self._login.note_storage(json.dumps(said))
        # What exploring sets, such as another language or theme, is not for the rest of the crawl.
        rendering.cookies = await self._context_cookies() - self._cookies
        self._cookies |= rendering.cookies
        may_explore = (plan.explores_signed_in or not rendering.has_signed_in) and not rendering.is_brief
        if plan.lists_controls:
            rendering.controls = list((await user_input.look(is_fresh=True)).controls.values())
            await session.in_frames("outline")
            rendering.screenshot = await session.picture(is_whole_page=True)
        elif plan.bounds and rendering.graph and may_explore and not rendering.redirect:
            await explorer.Explorer(session, plan.bounds, plan.control_stats, source, rendering.graph).run()
            rendering.problem = rendering.problem or rendering.graph.bound
            if rendering.graph.steps:
                await session.collect()
            elif plan.is_brief and not (source.finds or rendering.problem):
                # Another tab has meanwhile shown that its controls bring nothing.
                rendering.is_brief, rendering.screenshot = True, None

    async def _prepare(self, instance: Instance, url: str, plan: RenderPlan) -> None:
        is_usable = self._pages_left and self._opened_in is instance and not self._has_crashed
        if not is_usable or self._given_storage != json.dumps(self._login.storage):
            await self.close()
            await self._open(instance)
        if self._page.url.partition("#")[0] == url.partition("#")[0]:  # It would only move within the page.
            await self._page.goto("about:blank", wait_until="commit")
        await self._draw_all(not plan.is_brief or plan.device is not None)
        self._pages_left -= 1
        await self._add_cookies(plan.cookies - self._cookies)
        self._cookies |= plan.cookies

    async def _open(self, instance: Instance) -> None:
        device, screen, session_type, notes_lookups = self.kind
        is_phone, self._has_crashed = bool(mark_of(device)), False
        user_agent = device.user_agent if device else self._user_agent
        self._context = await instance.browser.new_context(
            proxy={"server": await self._gateway.start(), "bypass": "<-loopback>"},
            viewport={"width": screen.width, "height": screen.height},
            device_scale_factor=screen.density,
            is_mobile=is_phone,
            has_touch=is_phone,
            color_scheme="dark" if screen.is_dark else "light",
            user_agent=user_agent,
            accept_downloads=False,
        )
        self._opened_in, self._pages_left, self._cookies = instance, _PAGES_IN_A_CONTEXT, set()
        await self._context.add_init_script(session_type.PRELUDE + _NOTE_LOOKUPS * notes_lookups + _SCRIPT)
        self._given_storage = json.dumps(self._login.storage)
        if self._login.storage:
            await self._context.add_init_script(
                f"__webkeep.restoreStorage(({self._given_storage})[location.origin])"
            )
        page = self._page = await self._context.new_page()
        self._devtools, self._draws_all = await self._context.new_cdp_session(page), True
        await self._devtools.send("Emulation.setUserAgentOverride", _identity(user_agent))
        self._listen_to(page)
        page.on("crash", lambda _: setattr(self, "_has_crashed", True))
        await instance.check()  # Its network and storage processes start with the first tab.

    def _listen_to(self, page: Page) -> None:
        page.on("request", lambda request: self._session.on_request(request))
        page.on("response", lambda response: self._session.on_response(response))
        page.on("requestfinished", lambda request: self._session.on_request_end(request))
        page.on("requestfailed", lambda request: self._session.on_request_end(request))
        page.on("pageerror", lambda error: self._session.on_error(error))
        page.on(
            "popup", lambda popup: self._listen_to(popup) if self._session.keeps(popup) else popup.close()
        )

    async def _leave(self, rendering: Rendering) -> None:
        """Ends the page's activity. Nothing that an action began may go out later as the next page's own."""
        weight = (
            sum(len(markup) for _, markup in rendering.markup) // _MARKUP_A_PAGE
            + len(rendering.resources) // _REQUESTS_A_PAGE
        )
        self._pages_left = max(self._pages_left - weight, 0)
        was_worked = bool(rendering.graph and rendering.graph.steps)
        try:
            async with asyncio.timeout(SILENCE):
                frames = self._page.frames if self._pages_left else []
                origins = {urls.origin_of(url) for frame in frames if (url := urls.normalize(frame.url))}
                if was_worked and (self._session.has_workers or len(origins) > 1):
                    self._pages_left = 0
                is_alone = rendering.is_brief and not was_worked and len(frames) == 1
                if self._pages_left and not (is_alone and self._session.is_inert):
                    await self._page.goto("about:blank", wait_until="commit")
                if self._pages_left and was_worked:
                    await self._page.mouse.move(*OFF_THE_PAGE)
                    await self._forget(origins)
        except (Error, TimeoutError):
            self._pages_left = 0
        if not self._pages_left:
            await self.close()

    async def _draw_all(self, is_wanted: bool) -> None:
        """Drawing only a corner saves a tenth of a page's cost. The page still has its whole screen."""
        if is_wanted != self._draws_all:
            screen = self.kind.screen
            width, height = (screen.width, screen.height) if is_wanted else _CORNER
            with suppress(Error):  # A browser that lacks the command goes on drawing all.
                await self._devtools.send("Emulation.setVisibleSize", {"width": width, "height": height})
            self._draws_all = is_wanted

    async def _forget(self, origins: set[str]) -> None:
        for origin in origins:
            stores = "local_storage,indexeddb,service_workers,cache_storage"
            await self._devtools.send(
                "Storage.clearDataForOrigin", {"origin": origin, "storageTypes": stores}
            )
        if await self._context_cookies() - self._cookies:
            await self._context.clear_cookies()
            self._cookies = set()

    async def _context_cookies(self) -> set[Cookie]:
        return set(map(from_browser, await self._context.cookies()))

    async def _add_cookies(self, cookies: set[Cookie]) -> None:
        for cookie in cookies:
            with suppress(Error):  # The browser is stricter than libcurl, and refuses a batch for one.
                await self._context.add_cookies([browser_cookie(cookie)])  # type: ignore[list-item]


def _identity(user_agent: str) -> dict[str, object]:
    """Scripts are told what the site is told."""
    said: dict[str, object] = {"userAgent": user_agent, "acceptLanguage": re.sub(r";q=[\d.]+", "", LANGUAGES)}
    if platform := platform_of(user_agent):
        brands = [{"brand": name, "version": version} for name, version in platform.brands]
        in_full = [{"brand": name, "version": f"{version}.0.0.0"} for name, version in platform.brands]
        said["platform"] = _PLATFORMS.get(platform.name, "Linux x86_64")
        said["userAgentMetadata"] = {
            "brands": brands,
            "fullVersionList": in_full,
            "platform": platform.name,
            "mobile": platform.is_mobile,
            **dict.fromkeys(("platformVersion", "architecture", "model"), ""),
        }
    return said


async def _has_more_to_show(session: PageSession, source: Source, plan: RenderPlan) -> bool:
    if source.finds or session.rendering.problem:
        return True
    if not plan.bounds or session.rendering.redirect:
        return False
    return explorer.has_work(await Input(session).glance(), plan.control_stats)
