"""A proxy on loopback that takes all of one tab's traffic."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from webkeep import urls
from webkeep.browser.sockets import Socket
from webkeep.browser.source import BrowserRequest, Refused, Source
from webkeep.model.controls import Trigger
from webkeep.model.conversations import Conversation
from webkeep.policy.variants import set_by_script, variant_of
from webkeep.proxy.certificates import PinnedCertificate
from webkeep.proxy.connection import Connection, ProxyRequest
from webkeep.proxy.server import ProxyServer
from webkeep.replay.answer import Answer

_MAX_REQUEST_BODY = 16_000_000
_CACHEABLE = re.compile(r"image/|font/|text/css|.*script")


class Gateway:
    """Answers from `source`, and refuses everything while there is none."""

    def __init__(self, certificate: PinnedCertificate) -> None:
        self.source: Source | None = None
        self.in_flight: dict[int, BrowserRequest] = {}
        self.requests: dict[str, int] = {}
        """For each URL since `source` was set, its status, or 0 if it got none."""
        self.refused: list[BrowserRequest] = []
        self.conversations: list[Conversation] = []
        self.on_message: Callable[[BrowserRequest], None] = lambda _: None
        """Sees what the page would send on a WebSocket, as a POST."""
        self.trigger = Trigger()
        """What was last done to the page. It never returns to loading: a late request may be an action's."""
        self.before_sending: Callable[[], Awaitable[None]] | None = None
        """Awaited before a request that may carry what a flow has typed."""
        self.changed = asyncio.Event()
        self._server = ProxyServer(self._handle, certificate.context_for, is_silent=True)

    async def start(self) -> str:
        """Returns its address."""
        return f"http://127.0.0.1:{await self._server.start()}"

    def use(self, source: Source | None) -> None:
        self.source, self.in_flight, self.requests, self.refused = source, {}, {}, []
        self.trigger, self.before_sending, self.conversations = Trigger(), None, []

    def close(self) -> None:
        self._server.close()

    async def _handle(self, connection: Connection, received: ProxyRequest) -> bool:
        body = await connection.read_body(_MAX_REQUEST_BODY)
        if (source := self.source) is None or len(body) > _MAX_REQUEST_BODY:
            return False
        request = BrowserRequest(received.method, received.url, received.headers, body, self.trigger)
        if received.is_websocket:
            await self._relay(connection, source, request, received.head)
            return False
        return await self._answer(connection, source, request)

    async def _answer(self, connection: Connection, source: Source, request: BrowserRequest) -> bool:
        log, refused = self.requests, self.refused
        with self._tracking(request):
            if self.before_sending and (request.body or "?" in request.url):
                await self.before_sending()
            answer = await source.answer(request)
        if isinstance(answer, Refused):
            log[request.url] = 0
            refused.append(request)
            await connection.fail()
            return False
        log[request.url] = answer.status
        headers = answer.headers_for_a_browser(_caching_of(request, answer))
        if not request.headers.get("referer").startswith(urls.origin_of(request.url) + "/"):
            headers.append(("Vary", "Origin"))  # Only where it may matter, since it slows the cache.
        await connection.send_head(max(answer.status, 200), headers)
        for chunk in answer.body_for(request.method):
            await connection.send_body(chunk)
            if self.source is not source:
                return False
        await connection.end_response()
        return True

    async def _relay(
        self, connection: Connection, source: Source, request: BrowserRequest, head: bytes
    ) -> None:
        conversations, refused = self.conversations, self.refused
        with self._tracking(request):
            tunnel = await source.connect(request)
        if isinstance(tunnel, Refused):
            return

        def on_message(message: BrowserRequest, is_allowed: bool) -> None:
            refused.extend([] if is_allowed else [message])
            self.on_message(message)

        socket = Socket(request, source, lambda: self.trigger if self.source is source else None, on_message)
        conversations.append(socket.conversation)
        await socket.relay(connection, head, tunnel, lambda: self._tracking(request))

    @contextmanager
    def _tracking(self, request: BrowserRequest) -> Iterator[None]:
        in_flight = self.in_flight
        in_flight[id(request)] = request
        try:
            yield
        finally:
            del in_flight[id(request)]
            self.changed.set()


def _caching_of(request: BrowserRequest, answer: Answer) -> str:
    """The browser's cache spares each page the styles and scripts that it shares with the last."""
    content_type = answer.archived_headers.get("content-type").lower()
    is_shared = answer.status == 200 and _CACHEABLE.match(content_type)
    return "max-age=3600" if is_shared and not set_by_script(variant_of(request.headers)) else "no-store"
