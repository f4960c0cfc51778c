"""A proxy on loopback that takes all of one tab's traffic."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic

import h11

from webkeep import urls
from webkeep.browser.source import BrowserRequest, Refused, Source
from webkeep.browser.wire import Wire
from webkeep.fetch.peers import is_another_users
from webkeep.model.controls import Trigger, TriggerKind
from webkeep.model.errors import ArchiveError
from webkeep.model.headers import Headers, is_header_name, sendable
from webkeep.policy.secrets import MASK
from webkeep.replay.answer import Answer

_NOT_PASSED_ON = re.compile(
    r"connection|keep-alive|proxy-.*|transfer-encoding|trailer|upgrade|content-(length|encoding|range)|accept-ranges"
    r"|cache-control|pragma|expires|etag|last-modified|age|vary|clear-site-data"
    r"|strict-transport-security|alt-svc|nel|report-to|reporting-endpoints|content-security-policy-report-only"
)
_CACHEABLE = re.compile(r"image/|font/|text/css|.*script")
_SOCKET_POLL, _SOCKET_QUIET, _SOCKET_PATIENCE = 0.01, 0.4, 5.0


class Gateway:
    """Answers from `source`, and refuses everything while there is none."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self.source: Source | None = None
        self.in_flight: dict[int, BrowserRequest] = {}
        self.requests: dict[str, int] = {}
        """For each URL since `source` was set, its status, or 0 if it got none."""
        self.refused: list[BrowserRequest] = []
        self.trigger = Trigger()
        """It never goes back to loading, since nobody can tell what a late request is due to."""
        self.before_sending: Callable[[], Awaitable[None]] | None = None
        """Awaited before a request that may carry what a flow has typed."""
        self.changed = asyncio.Event()
        self._tls = tls
        self._server: asyncio.Server | None = None
        self._handlers: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        """Returns its address."""
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def use(self, source: Source | None) -> None:
        self.source, self.in_flight, self.requests, self.refused = source, {}, {}, []
        self.trigger, self.before_sending = Trigger(), None

    def close(self) -> None:
        if self._server:
            self._server.close()
        for handler in self._handlers:
            handler.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if is_another_users(writer.get_extra_info("peername"), writer.get_extra_info("sockname")):
            writer.close()  # They would be given what a signed-in crawl can see.
            return
        handler = asyncio.current_task()
        assert handler
        self._handlers.add(handler)
        wire, tunnelled_host = Wire(reader, writer), ""
        with closing(writer), suppress(OSError, h11.ProtocolError, ArchiveError, asyncio.CancelledError):
            while message := await wire.next_request():
                request, body = message
                target = request.target.decode("latin-1")
                if request.method == b"CONNECT":
                    tunnelled_host = target
                    await wire.enter_tunnel(self._tls)
                    continue
                origin = f"http{'s' * wire.is_secure}://{tunnelled_host}" if tunnelled_host else ""
                url, source = urls.normalize(origin + target), self.source
                if url is None or source is None:
                    break
                head = head_of(request)
                asking = BrowserRequest(request.method.decode(), url, Headers(head), body, self.trigger)
                if asking.headers.get("upgrade").lower() == "websocket":
                    await self._relay(wire, source, asking, head)
                    break
                if not await self._answer(wire, source, asking):
                    break
        self._handlers.discard(handler)

    async def _answer(self, wire: Wire, source: Source, asking: BrowserRequest) -> bool:
        """Says whether the connection can go on."""
        log, refused = self.requests, self.refused
        with self._tracking(asking):
            if self.before_sending and (asking.body or "?" in asking.url):
                await self.before_sending()
            answer = await source.answer(asking)
        if isinstance(answer, Refused):
            log[asking.url] = 0
            refused.append(asking)
            # Chromium asks again after a silent close, but takes a broken response as final.
            await wire.write(b"HTTP/1.1 502 Refused\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")
            return False
        log[asking.url] = answer.status
        await wire.send(h11.Response(status_code=max(answer.status, 200), headers=headers_for(answer)))
        if asking.method != "HEAD" and answer.status not in (204, 304):
            for chunk in answer.body:
                await wire.send(h11.Data(chunk))
                if self.source is not source:
                    return False
        await wire.send(h11.EndOfMessage())
        return True

    async def _relay(self, wire: Wire, source: Source, asking: BrowserRequest, head: bytes) -> None:
        """Lets a WebSocket through for as long as its page is open. The page waits while it first talks."""
        with self._tracking(asking):
            tunnel = await source.connect(asking)
        if isinstance(tunnel, Refused):
            return
        unsent, heard, began = bytearray(head), monotonic(), monotonic()

        async def listen() -> None:
            while data := await wire.read():
                if self.trigger.cause in (TriggerKind.LOADING, TriggerKind.FLOW):
                    unsent.extend(data)

        async def pump() -> None:
            nonlocal heard
            if unsent:
                del unsent[: tunnel.send(bytes(unsent))]
                heard = monotonic()
            if data := tunnel.receive():
                heard = monotonic()
                await wire.write(data)
            await asyncio.sleep(0 if data else _SOCKET_POLL)

        listening = asyncio.create_task(listen())
        try:
            with self._tracking(asking):
                while monotonic() < min(heard + _SOCKET_QUIET, began + _SOCKET_PATIENCE):
                    await pump()
            while self.source is source and not listening.done():
                await pump()
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)
            tunnel.close()

    @contextmanager
    def _tracking(self, asking: BrowserRequest) -> Iterator[None]:
        in_flight = self.in_flight
        in_flight[id(asking)] = asking
        try:
            yield
        finally:
            del in_flight[id(asking)]
            self.changed.set()


def head_of(request: h11.Request) -> bytes:
    lines = [b"%s %s HTTP/1.1" % (request.method, request.target)]
    lines += [b"%s: %s" % pair for pair in request.headers.raw_items()]
    return b"\r\n".join([*lines, b"", b""])


def headers_for(answer: Answer) -> list[tuple[bytes, bytes]]:
    headers = [
        (name, sendable(value))
        for name, value in answer.archived_headers
        if is_header_name(name) and not _NOT_PASSED_ON.fullmatch(name.lower()) and MASK.decode() not in value
    ]
    # The browser's cache spares each page the styles and scripts that it shares with the last.
    is_cacheable = answer.status == 200 and _CACHEABLE.match(
        answer.archived_headers.get("content-type").lower()
    )
    headers += [*answer.framing.items(), ("Cache-Control", "max-age=3600" if is_cacheable else "no-store")]
    return [(name.encode(), value.encode("latin-1")) for name, value in headers]
