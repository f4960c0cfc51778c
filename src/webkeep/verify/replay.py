"""Shows a tab the real replay, with wabac and our worker, and notes what the archive is asked for."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from playwright.async_api import Frame
from starlette.types import ASGIApp, Message

from webkeep import urls
from webkeep.browser.page_session import PAGE_TIME, PageHangsError
from webkeep.browser.source import BrowserRequest, Refused
from webkeep.model.headers import Headers
from webkeep.policy.posts import as_a_body
from webkeep.replay.answer import Answer
from webkeep.verify.copy import CopySession, CopySource, Part
from webkeep.web.addresses import LOCAL_LIBRARY, LOCAL_SANDBOX

_FOR_READING = re.compile(r"/(?:web/|static/|banner\?)").match
_REPLAYED = re.compile(rf"http://{re.escape(LOCAL_SANDBOX)}/w/c/\d*(?:[a-z]+_)?/(.*)", re.DOTALL).fullmatch
_OF_THE_WORKER = re.compile(
    r"x-(?:webkeep|proxy|wabac)-.*|sec-.*|origin|referer|cookie|accept-language|x-pywb-.*"
)
_FRAMING = ("content-length", "content-range", "content-encoding", "accept-ranges", "cache-control")
_MOST_OF_A_RANGE = 8_000_000
_POLL = 0.02
_WHOLE_SCREEN = "position:fixed;z-index:9;inset:0;width:100%;height:100%;max-width:none;margin:0;border:0"


class ReplaySource(CopySource):
    """Nothing but the library answers. `patch` fetches a part that is lacking, and says whether it did."""

    def __init__(self, library: ASGIApp, patch: Callable[[Part], Awaitable[bool]] | None = None) -> None:
        super().__init__()
        self._library = library
        self._patch = patch

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        host, path = urls.host_of(request.url), request.url.removeprefix(urls.origin_of(request.url))
        if not (host == LOCAL_SANDBOX or (host == LOCAL_LIBRARY and _FOR_READING(path))):
            return Refused("only the archive can be reached")
        answer = await _ask(self._library, request, path)
        if host == LOCAL_SANDBOX and path.startswith("/raw/") and (part := _part_of(request, answer)):
            if self._patch and self.may_patch:
                request.is_queued = True
                if await self._patch(part):
                    answer = await _ask(self._library, request, path)
                    part = _part_of(request, answer) or part
                    self.patched += [part.request.url] * (0 < part.status < 400)
            self.parts.append(part)
        return answer


class ReplaySession(CopySession):
    """The page is the innermost of the library's frames. It is given the whole screen, as at capture."""

    PRELUDE = f"""
        if (location.host === "{LOCAL_LIBRARY}") addEventListener("DOMContentLoaded", () => {{
          for (const frame of document.querySelectorAll("iframe")) frame.style.cssText = "{_WHOLE_SCREEN}";
        }});
        self.__webkeepIsOutside = self === top || parent === top;
        self.__webkeepIsMain = parent.parent === top;
    """
    UNSEEN_PATIENCE = 8  # The worker may be rewriting a large script, on a busy machine.

    @property
    def main_frame(self) -> Frame:
        shells = self.page.main_frame.child_frames
        return next((frame for shell in shells for frame in shell.child_frames), self.page.main_frame)

    @property
    def frames(self) -> list[Frame]:
        frames = [self.main_frame] if _REPLAYED(self.main_frame.url) else []
        for frame in frames:
            frames += frame.child_frames
        return frames

    def address_of(self, frame: Frame) -> str:
        return replayed[1] if (replayed := _REPLAYED(frame.url)) else frame.url

    async def open(self, url: str) -> None:
        await self.page.goto(
            f"http://{LOCAL_LIBRARY}/web/{url}", wait_until="commit", timeout=PAGE_TIME * 1000
        )
        await self._until_shown()

    async def reload_as_a_reader(self) -> None:
        """The library's address follows the page a moment later, and that address is what is loaded."""
        path = unquote(self.address_of(self.main_frame).partition("#")[0])
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                while not unquote(self.page.url.partition("#")[0]).endswith(path):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL)
        await self.page.reload(wait_until="commit")
        await self._until_shown()

    async def _until_shown(self) -> None:
        try:
            async with asyncio.timeout(PAGE_TIME):
                while not self.frames:  # noqa: ASYNC110 (No event tells of a frame within a frame.)
                    await asyncio.sleep(_POLL)
        except TimeoutError:
            raise PageHangsError("replay did not show it") from None
        self.allow_time(PAGE_TIME)
        await self.settle("load")
        await self.follow_reloads("load")


def _part_of(request: BrowserRequest, answer: Answer) -> Part | None:
    if (url := urls.normalize(request.headers.get("x-webkeep-url"))) is None:
        return None
    said = answer.archived_headers
    own = "".join(
        f"\n{name}: {value}" for name, value in request.headers if not _OF_THE_WORKER.fullmatch(name.lower())
    )
    body = as_a_body(request.body) if request.headers.get("x-webkeep-socket") else request.body
    asked = BrowserRequest(
        request.method, url, Headers(own.encode("latin-1", "replace")), body, request.trigger
    )
    time, _, captured = said.get("x-webkeep-capture").partition(" ")
    status = int(said.get("x-redirect-status") or answer.status)
    is_answered = bool(time) or 300 <= status < 400
    capture = (captured, int(time)) if time else None
    return Part(
        asked,
        request.headers.get("x-webkeep-destination"),
        status * is_answered,
        capture,
        bool(said.get("x-webkeep-stand-in")),
        bool(said.get("x-webkeep-player")),
        request.headers.get("x-proxy-referer"),
    )


async def _ask(library: ASGIApp, request: BrowserRequest, target: str) -> Answer:
    """Within this process, so that no port is opened to other users."""
    path, _, query = target.partition("?")
    scope: dict[str, Any] = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "scheme": "http",
        "method": request.method,
        "path": unquote(path),
        "raw_path": path.encode(),
        "query_string": query.encode(),
        "headers": [
            (name.lower().encode(), value.encode("latin-1", "replace")) for name, value in request.headers
        ],
        "server": (LOCAL_LIBRARY, 80),
    }
    start: Message = {}
    body: list[bytes] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": request.body}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            start.update(message)
        elif request.headers.get("range") and sum(map(len, body)) > _MOST_OF_A_RANGE:
            raise ConnectionAbortedError  # Enough to show that a film is there.
        else:
            body.append(message.get("body", b""))

    with suppress(Exception):  # The library has answered with its 500 before it raises.
        await library(scope, receive, send)
    headers = Headers(b"".join(b"\n%s: %s" % pair for pair in start.get("headers", ())))
    framing = {name.title(): value for name in _FRAMING if (value := headers.get(name))}
    return Answer(start.get("status", 500), headers, framing, body)
