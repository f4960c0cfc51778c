"""A tab that shows one page after another, each until it has loaded all that it will by itself."""

import asyncio
import base64
import json
import re
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from playwright.async_api import Error, Frame, Request, Response

from webkeep.browser.chromium import Chromium
from webkeep.browser.gateway import Gateway
from webkeep.browser.rendering import Rendering, Resource
from webkeep.browser.source import Source
from webkeep.model import clock
from webkeep.model.cookies import Cookie, browser_cookie, from_browser
from webkeep.policy import volatile

WIDTH, HEIGHT = 1280, 720
PAGE_TIME = 45.0
"""Seconds for a page, not counting those in which its requests wait for their turn."""
SILENCE = 10.0
"""Seconds for which a page's scripts may keep it from answering."""
MAX_REQUESTS = 3000

_SCRIPT = Path(__file__).with_name("page.js").read_text("utf-8")
_PAGES_IN_A_CONTEXT = 40
_MOST_FRAMES, _MOST_ERRORS, _MOST_MARKUP = 40, 50, 32_000_000
_NOT_WAITED_FOR = frozenset({"media", "ping", "websocket", "eventsource"})
_WORKER_QUIET, _TICK, _UNSEEN_PATIENCE = 0.3, 0.05, 1.0


class PageHangsError(Exception):
    """The message says how."""


class BrowserDiedError(Exception):
    """The page may not be to blame. The tab can be used again."""


class Tab:
    """Reused, since a new one would double the cost of a page."""

    def __init__(self, chromium: Chromium, user_agent: str) -> None:
        self._chromium = chromium
        self._user_agent = user_agent
        self._gateway = Gateway(chromium.certificate.context)
        self._pages_left = 0
        self._is_open = False
        self._cookies: set[Cookie] = set()
        self._loading: set[Request] = set()
        self._rendering = Rendering("", 0)

    async def render(
        self, url: str, source: Source, cookies: set[Cookie], as_of: int | None = None
    ) -> Rendering:
        """`as_of` sets the page's clock. Raises BrowserDiedError, or NoBrowserError if none will start."""
        rendering = self._rendering = Rendering(url, clock.now())
        try:
            await self._prepare(cookies)
            self._gateway.use(source)
            if as_of:  # A later one overrides it.
                await self._page.add_init_script(f"self.__webkeepEpoch = {(as_of - clock.now()) // 1000}")
            await self._show()
        except PageHangsError as error:
            rendering.problem, self._pages_left = str(error), 0
        except Error as error:
            self._pages_left = 0
            if not self._browser.is_connected():
                raise BrowserDiedError from error
            net_error = re.search(r"net::\w+", error.message)
            rendering.problem = (
                f"it could not be opened ({net_error[0]})" if net_error else "it crashed its tab"
            )
        finally:
            for each, status in self._gateway.requests.items():  # Workers' requests are known only here.
                rendering.resources.setdefault(
                    each, Resource("other", status if isinstance(status, int) else 0)
                )
            self._gateway.use(None)
            self._rendering = Rendering("", 0)
        await self._leave()
        return rendering

    def new_cookies(self) -> set[Cookie]:
        """Those that the last page set or changed."""
        return self._new_cookies

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._gateway.close()
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self._context.close(), SILENCE)

    async def _prepare(self, cookies: set[Cookie]) -> None:
        self._new_cookies: set[Cookie] = set()
        if not self._pages_left or not self._browser.is_connected():
            await self.close()
            await self._open()
        self._pages_left -= 1
        self._loading.clear()
        for cookie in cookies - self._cookies:
            with suppress(Error):  # The browser is stricter than libcurl, and refuses a batch for one.
                await self._context.add_cookies([browser_cookie(cookie)])  # type: ignore[list-item]
        self._cookies |= cookies

    async def _open(self) -> None:
        self._browser = await self._chromium.running()
        self._context = await self._browser.new_context(
            proxy={"server": await self._gateway.start(), "bypass": "<-loopback>"},
            viewport={"width": WIDTH, "height": HEIGHT},
            user_agent=self._user_agent,
            accept_downloads=False,
        )
        self._is_open, self._pages_left, self._cookies = True, _PAGES_IN_A_CONTEXT, set()
        await self._context.add_init_script(_SCRIPT)
        page = self._page = await self._context.new_page()
        self._devtools = await self._context.new_cdp_session(page)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_request_end)
        page.on("requestfailed", self._on_request_end)
        page.on("pageerror", self._on_error)
        page.on("popup", lambda popup: popup.close())

    async def _show(self) -> None:
        self._time_left, self._counted_at = PAGE_TIME, monotonic()
        self._distinct: set[str] = set()
        await self._page.goto(self._rendering.url, wait_until="commit", timeout=PAGE_TIME * 1000)
        try:
            await self._settle("load")
            await self._collect(is_last=False)
            while await self._settle("scroll") | await self._settle("linger") and await self._settle(
                "scroll"
            ):
                pass
        except TimeoutError as error:
            self._rendering.problem = str(error)
        await self._collect(is_last=True)
        with suppress(TimeoutError):
            shot = self._devtools.send("Page.captureScreenshot", {"optimizeForSpeed": True})
            self._rendering.screenshot = base64.b64decode((await asyncio.wait_for(shot, SILENCE))["data"])

    async def _settle(self, step: str) -> bool:
        """Repeats a step in all frames until it does nothing and all is quiet. Says if it did anything."""
        rounds, known, waited_for_workers = 0, len(self._distinct), -1
        while True:
            await self._network_quiet()
            was_fruitful, known, requests = (
                len(self._distinct) > known,
                len(self._distinct),
                self._request_count(),
            )
            states = await self._in_frames(f"__webkeep.step('{step}', {json.dumps(was_fruitful)})")
            is_busy = any(state.get("isBusy") for _, state in states) or self._request_count() > requests
            if (
                not is_busy
                and step == "load"
                and waited_for_workers < known
                and any(s.get("hasWorker") for _, s in states)
            ):
                waited_for_workers = known  # What a worker is doing cannot be seen, only awaited.
                await asyncio.sleep(_WORKER_QUIET)
            elif not is_busy and not self._gateway.in_flight:
                return rounds > 0
            rounds += 1

    async def _network_quiet(self) -> None:
        """Time never moves on while a request is pending, or the page's own time-outs would fire."""
        gateway, unseen_since = self._gateway, monotonic()
        while True:
            self._spend_time()
            if any(not asking.headers.get("range") for asking in gateway.in_flight.values()):
                unseen_since = monotonic()
            elif not self._loading or monotonic() > unseen_since + _UNSEEN_PATIENCE:
                self._loading.clear()  # The browser never ends a fetch whose body nobody reads.
                return
            gateway.changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(gateway.changed.wait(), _TICK)

    def _spend_time(self) -> None:
        now = monotonic()
        if not any(asking.is_queued for asking in self._gateway.in_flight.values()):
            self._time_left -= now - self._counted_at
        self._counted_at = now
        if self._time_left < 0:
            raise TimeoutError(f"it was still loading after {PAGE_TIME:.0f} s")
        if self._request_count() > MAX_REQUESTS:
            raise TimeoutError(f"it made over {MAX_REQUESTS:,} requests")

    def _request_count(self) -> int:
        return len(self._rendering.resources) + len(self._gateway.requests) // 2

    async def _collect(self, is_last: bool) -> None:
        rendering = self._rendering
        for frame, found in await self._in_frames(f"__webkeep.collect({json.dumps(is_last)})"):
            # The page shares its world with our script, so nothing that comes back can be relied on.
            with suppress(KeyError, TypeError):
                if sum(len(markup) for _, markup in rendering.markup) < _MOST_MARKUP:
                    rendering.markup.append((_text(found["base"]), _text(found["markup"])))
                rendering.destinations.update(map(_text, found["destinations"]))
                if frame is self._page.main_frame:
                    rendering.routes.update(map(_text, found["routes"]))
                    rendering.redirect, rendering.reloads = (
                        _text(found["redirect"] or "") or None,
                        bool(found["reloads"]),
                    )
                    rendering.title = _text(found.get("title", ""))
                if found["isCutShort"]:
                    rendering.problem = "it kept growing as it was scrolled"
                rendering.text += _text(found["text"]) + "\n"
                for name in ("selectors", "names", "patterns"):
                    getattr(rendering, name).update(map(_text, found[name]))

    async def _in_frames(self, expression: str) -> list[tuple[Frame, dict[str, Any]]]:
        async def evaluate(frame: Frame) -> dict[str, Any]:
            try:
                answer = json.loads(await frame.evaluate(expression))
            except (ValueError, TypeError):
                return {}
            except Error as error:
                if self._page.is_closed() or "crash" in error.message or not self._browser.is_connected():
                    raise
                return {"isBusy": "navigat" in error.message}  # A frame may go at any moment.
            return answer if isinstance(answer, dict) else {}

        # A frame that has not begun to load has nowhere to run a script.
        frames = [frame for frame in self._page.frames if frame.url][:_MOST_FRAMES]
        calls = [asyncio.create_task(evaluate(frame)) for frame in frames]
        try:
            await asyncio.wait(calls, timeout=SILENCE)
            if not calls[0].done():
                raise PageHangsError("its scripts kept it busy")
            if not all(call.done() for call in calls):
                raise PageHangsError("the scripts of one of its frames kept it busy")
            return [(frame, call.result()) for frame, call in zip(frames, calls, strict=True)]
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

    async def _leave(self) -> None:
        """Ends the page's activity, so that none of it is taken for the next page's."""
        try:
            async with asyncio.timeout(SILENCE):
                now_held = set(map(from_browser, await self._context.cookies()))
                self._new_cookies, self._cookies = now_held - self._cookies, self._cookies | now_held
                if self._pages_left:
                    await self._page.goto("about:blank", wait_until="commit")
        except (Error, TimeoutError):
            self._pages_left = 0
        if not self._pages_left:
            await self.close()

    def _on_request(self, request: Request) -> None:
        if request.url.startswith("http"):
            self._rendering.resources.setdefault(
                request.url.partition("#")[0], Resource(request.resource_type, 0)
            )
            self._distinct.add(
                volatile.stable_url(request.url, [clock.now()]) + str(request.post_data_buffer)[:500]
            )
            if request.resource_type not in _NOT_WAITED_FOR:
                self._loading.add(request)

    def _on_response(self, response: Response) -> None:
        request = response.request
        if request.url.startswith("http"):
            media_type = response.headers.get("content-type", "").partition(";")[0]
            self._rendering.resources[request.url.partition("#")[0]] = Resource(
                request.resource_type, response.status, media_type
            )
            if request.resource_type == "fetch":
                self._on_request_end(request)

    def _on_request_end(self, request: Request) -> None:
        self._loading.discard(request)
        self._gateway.changed.set()

    def _on_error(self, error: Error) -> None:
        if len(self._rendering.errors) < _MOST_ERRORS:
            self._rendering.errors.append(_text(f"{error.name or 'Error'}: {error.message}")[:300])


def _text(value: object) -> str:
    """Scripts can make strings that UTF-8 cannot hold."""
    return str(value).encode(errors="replace").decode()
