"""One page's session in a tab: waiting for it to settle, and collecting what it showed."""

import asyncio
import base64
import json
from contextlib import suppress
from time import monotonic
from typing import Any, ClassVar

from playwright.async_api import CDPSession, Error, Frame, Page, Request, Response
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from webkeep.browser.gateway import Gateway
from webkeep.browser.rendering import Rendering, Resource
from webkeep.browser.source import BrowserRequest
from webkeep.model import clock
from webkeep.model.controls import Intent, Trigger, TriggerKind
from webkeep.policy import volatile

PAGE_TIME = 45.0
"""Seconds for a page, not counting those in which its requests wait for their turn."""
SILENCE = 10.0
"""Seconds for which a page's scripts may keep it from answering."""
MAX_REQUESTS = 5000

_MOST_FRAMES, _MOST_ERRORS, _MOST_MARKUP = 40, 50, 32_000_000
_MOST_RELOADS, _MOST_POPUPS = 2, 10
_NOT_WAITED_FOR = frozenset({"media", "ping", "websocket", "eventsource"})
_WORKER_QUIET, _TICK = 0.3, 0.05

Said = dict[str, Any]
"""What our script in a frame answered. The page shares its world, so none of it can be relied on."""


class PageHangsError(Exception):
    """The message says how."""


class OutOfBoundsError(Exception):
    """The page has had its time or its requests. The message says which."""


class PageSession:
    PRELUDE: ClassVar[str] = ""
    """A script that runs in each frame before ours."""
    UNSEEN_PATIENCE: ClassVar[float] = 1
    """Seconds to wait for a request that the browser reports as open, while the gateway has none."""

    def __init__(self, page: Page, devtools: CDPSession, gateway: Gateway, rendering: Rendering) -> None:
        self.page = page
        self.gateway = gateway
        self.rendering = rendering
        self.requested: dict[str, str] = {}
        """Each distinct request so far, volatile parts aside, and its URL."""
        self.has_workers = False
        self.is_inert = False
        """Whether it had nothing left to run or load, even as it goes, when it was last collected."""
        self.is_done = False
        """Whether it has just loaded, and neither waiting nor scrolling could make it do more."""
        self.may_accept_cookies = True
        self.may_open_popups = False
        self.popups: list[Page] = []
        """Those that are open, the newest last."""
        self._wants_reload, self._follows_reloads = False, True
        self._devtools = devtools
        self._loading: set[Request] = set()
        self._request_count = 0
        self.allow_time(PAGE_TIME)

    @property
    def main_frame(self) -> Frame:
        return self.page.main_frame

    @property
    def frames(self) -> list[Frame]:
        """The main one first."""
        return [frame for page in (self.page, *self.popups) for frame in page.frames]

    def keeps(self, popup: Page) -> bool:
        """Whether a new pop-up may stay open. If so, its frames count as the page's."""
        if is_kept := self.may_open_popups and len(self.popups) < _MOST_POPUPS:
            self.popups.append(popup)
            popup.once("close", self.popups.remove)
        return is_kept

    def address_of(self, frame: Frame) -> str:
        return frame.url

    def allow_time(self, seconds: float) -> None:
        self._allowed, self.time_left, self._counted_at = seconds, seconds, monotonic()

    async def open(self, url: str) -> None:
        await self.page.goto(url, wait_until="commit", timeout=max(PAGE_TIME, 120) * 1000)
        await self.settle("load")
        await self.follow_reloads("load")

    async def follow_reloads(self, *steps: str) -> None:
        """A page may note something in its storage, and show itself only when it finds that there."""
        for _ in range(_MOST_RELOADS):
            if not self._wants_reload:
                return
            await self.collect()
            with suppress(PlaywrightTimeoutError):
                async with self.main_frame.expect_navigation(wait_until="commit", timeout=SILENCE * 1000):
                    await self.in_frames("reload", frames=[self.main_frame])
            for step in steps:
                await self.settle(step)
        self._wants_reload = self._follows_reloads = False

    async def reload(self, url: str, forgets: bool = True) -> None:
        """With `forgets`, the page's storage is emptied first, as for a reader's first visit."""
        await self.collect()
        # What it sends as it goes is not the last control's.
        self.gateway.trigger = Trigger(TriggerKind.ACTION)
        if forgets:
            await self.in_frames("forget")
        await self.page.goto("about:blank", wait_until="commit")  # Or a URL with a fragment would not load.
        await self.open(url)

    async def scroll_and_linger(self) -> None:
        """Requests from late timers still count as loading. From the first scroll on, they are due to us."""
        if not self.is_done:
            await self.settle("linger")
            await self.follow_reloads("load", "linger")
        self.gateway.trigger = Trigger(TriggerKind.SCROLLING, Intent.READS)
        while not self.is_done and await self.settle("scroll") and await self.settle("linger"):
            pass

    async def settle(self, step: str) -> bool:
        """Repeats a step in all frames until it does nothing and all is quiet. Says if it did anything."""
        rounds, known, waited_at = 0, len(self.requested), -1
        while True:
            await self._network_quiet()
            was_fruitful = len(self.requested) > known
            known, requests = len(self.requested), self._request_count
            states = [said for _, said in await self.in_frames("step", step, was_fruitful)]
            is_busy = any(said.get("isBusy") for said in states) or self._request_count > requests
            self.has_workers |= any(said.get("hasWorker") for said in states)
            self.is_done = all(said.get("isDone") is True for said in states)
            self._wants_reload = self._follows_reloads and any(said.get("reloadsAtOnce") for said in states)
            if not is_busy and step == "load" and self.has_workers and waited_at < known:
                waited_at = known  # What a worker is doing cannot be seen, only awaited.
                await asyncio.sleep(_WORKER_QUIET)
            elif not is_busy and not self._awaits_an_answer():
                return rounds > 0
            rounds += 1

    async def collect(self, with_text: bool = False) -> None:
        rendering = self.rendering
        for frame, found in await self.in_frames("collect", with_text):
            with suppress(KeyError, TypeError, ValueError):
                if sum(len(markup) for _, markup in rendering.markup) < _MOST_MARKUP:
                    rendering.markup += [(plain(base), plain(markup)) for base, markup in found["markup"]]
                rendering.destinations.update(map(plain, found["destinations"]))
                rendering.posted_forms.update(map(plain, found["postedForms"]))
                if frame is self.main_frame:
                    rendering.routes.update(map(plain, found["routes"]))
                    rendering.history.update(map(plain, found["history"]))
                    rendering.redirect = rendering.redirect or plain(found["redirect"] or "") or None
                    rendering.reloads |= bool(found["reloads"])
                    self.is_inert = found.get("isInert") is True
                    rendering.title = plain(found.get("title", rendering.title))
                    if with_text:
                        # Most pages are collected only once, and then their markup is all of the document.
                        dom = found["markup"][0][1] if found["dom"] is None else found["dom"]
                        rendering.dom = plain(found["doctype"]) + plain(dom)
                rendering.asks_of_screen.update(map(plain, found["asksOfScreen"]))
                if found["isCutShort"]:
                    rendering.problem = "it kept growing as it was scrolled"
                for name in ("selectors", "names", "patterns"):
                    getattr(rendering, name).update(map(plain, found[name]))
                rendering.text += plain(found["text"]) + "\n"

    async def picture(self, is_whole_page: bool = False) -> bytes | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(SILENCE):
                if is_whole_page:
                    return await self.page.screenshot(full_page=True)
                shot = await self._devtools.send("Page.captureScreenshot", {"optimizeForSpeed": True})
                return base64.b64decode(shot["data"])
        return None

    async def in_frames(
        self, method: str, *arguments: object, frames: list[Frame] | None = None
    ) -> list[tuple[Frame, Said]]:
        """Calls our script. A frame that has not begun to load has nowhere to run it."""
        frames = [frame for frame in frames or self.frames if frame.url][:_MOST_FRAMES]
        expression = f"__webkeep.{method}(...{json.dumps(arguments)})"
        calls = [asyncio.create_task(self._evaluate(frame, expression)) for frame in frames]
        try:
            if calls and (await asyncio.wait(calls, timeout=SILENCE))[1]:
                raise PageHangsError("its scripts kept it busy")
            return [(frame, call.result()) for frame, call in zip(frames, calls, strict=True)]
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

    def on_request(self, request: Request) -> None:
        if request.url.startswith("http"):
            url = request.url.partition("#")[0]
            self._request_count += 1
            self.rendering.resources.setdefault(url, Resource(request.resource_type, 0))
            self.requested.setdefault(
                volatile.stable_url(url, [clock.now()]) + str(request.post_data_buffer)[:500], url
            )
            if request.resource_type not in _NOT_WAITED_FOR:
                self._loading.add(request)

    def on_message(self, message: BrowserRequest) -> None:
        self._request_count += 1
        body = volatile.stable_message(message.body, [clock.now()])
        self.requested.setdefault(message.url + body, message.url)

    def on_response(self, response: Response) -> None:
        request = response.request
        if request.url.startswith("http"):
            media_type = response.headers.get("content-type", "").partition(";")[0]
            self.rendering.resources[request.url.partition("#")[0]] = Resource(
                request.resource_type, response.status, media_type
            )
            if request.resource_type == "fetch":  # The browser never ends one whose body nobody reads.
                self.on_request_end(request)

    def on_request_end(self, request: Request) -> None:
        self._loading.discard(request)
        self.gateway.changed.set()

    def on_error(self, error: Error) -> None:
        if len(self.rendering.errors) < _MOST_ERRORS:
            self.rendering.errors.append(plain(f"{error.name or 'Error'}: {error.message}")[:300])

    async def _evaluate(self, frame: Frame, expression: str) -> Said:
        try:
            answer = json.loads(await self._value_of(frame, expression))
        except (ValueError, LookupError, TypeError):
            return {}
        except Error as error:
            if self.page.is_closed() or "crash" in error.message:
                raise
            return {"isBusy": "navigat" in error.message}  # A frame may go at any moment.
        return answer if isinstance(answer, dict) else {}

    async def _value_of(self, frame: Frame, expression: str) -> Any:
        if frame is not self.page.main_frame:
            return await frame.evaluate(expression)
        # Playwright would first load a script of its own into each page.
        asked = {"expression": expression, "awaitPromise": True}
        return (await self._devtools.send("Runtime.evaluate", asked))["result"]["value"]

    def _awaits_an_answer(self) -> bool:
        """Media is not waited for. Its file is fetched whole all the same."""
        in_flight = self.gateway.in_flight.values()
        return any(not request.headers.get("range").endswith("-") for request in in_flight)

    async def _network_quiet(self) -> None:
        """Time never moves on while a request is pending, or the page's own time-outs would fire."""
        unseen_since = monotonic()
        while True:
            self._spend_time()
            if self._awaits_an_answer():
                unseen_since = monotonic()
            elif not self._loading or monotonic() > unseen_since + self.UNSEEN_PATIENCE:
                self._loading.clear()
                return
            self.gateway.changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK):
                    await self.gateway.changed.wait()

    def _spend_time(self) -> None:
        now = monotonic()
        if not any(request.is_queued for request in self.gateway.in_flight.values()):
            self.time_left -= now - self._counted_at
        self._counted_at = now
        if self.time_left < 0:
            raise OutOfBoundsError(f"it was not done after {self._allowed:.0f} s")
        if len(self.requested) > MAX_REQUESTS:
            raise OutOfBoundsError(f"it made over {MAX_REQUESTS:,} requests")


def plain(value: object) -> str:
    """Scripts can make strings that UTF-8 cannot hold."""
    return str(value).encode(errors="replace").decode()
