"""The proxy that a person's browser talks to. It passes everything on as it comes."""

import asyncio
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress

from webkeep.browser.source import BrowserRequest
from webkeep.fetch.loop import until_one_ends
from webkeep.fetch.relay import Relay
from webkeep.model.errors import WebkeepError
from webkeep.model.headers import Headers, status_of
from webkeep.policy.masking import MOST_SEARCHED
from webkeep.proxy.connection import Connection, ProxyRequest
from webkeep.proxy.server import ProxyServer
from webkeep.record.traffic import Traffic
from webkeep.replay.answer import Answer

_OF_ONE_HOP = re.compile(r"connection|keep-alive|proxy-.*|transfer-encoding|trailer|upgrade|alt-svc")


class RecordingProxy:
    def __init__(self, traffic: Traffic, tls_for: Callable[[str], ssl.SSLContext], port: int = 0) -> None:
        self._traffic, self._port = traffic, port
        self._server = ProxyServer(self._handle, tls_for)

    async def __aenter__(self) -> int:
        try:
            return await self._server.start(self._port)
        except OSError as error:
            raise WebkeepError(
                f"Cannot listen on port {self._port}: {error.strerror}. Choose another --port."
            ) from None

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        await self._server.wait_closed()

    async def _handle(self, connection: Connection, received: ProxyRequest) -> bool:
        request = BrowserRequest(received.method, received.url, received.headers)
        with suppress(ValueError):  # Any program may be the client, and send anything.
            if not received.is_websocket:
                return await self._pass_on(connection, request)
            if tunnel := await self._traffic.connect(request):
                async with self._traffic.listening_to(request) as tap:
                    await connection.relay(received.head, tunnel, tap)
        return False

    async def _pass_on(self, connection: Connection, request: BrowserRequest) -> bool:
        """A body too large to be masked is streamed, and not kept."""
        start = await connection.read_body(MOST_SEARCHED)
        is_upload = len(start) > MOST_SEARCHED
        request.body = b"" if is_upload else start
        size = int(request.headers.get("content-length") or -1) if is_upload else None
        relay = self._traffic.relay_for(request, size)

        async def listen() -> None:
            if is_upload:
                await relay.upload(start, connection.request_body())
            await connection.closed()

        is_whole, _ = await until_one_ends(self._answer(connection, request, relay), listen())
        return is_whole is True and connection.is_idle

    async def _answer(self, connection: Connection, request: BrowserRequest, relay: Relay) -> bool:
        fetching = self._traffic.start(request, relay)
        try:
            if head := await relay.response_head():
                await connection.send_head(status_of(head), _passed_on(Headers(head)))
                async for chunk in relay.response_body():
                    await connection.send_body(chunk)
            outcome = await asyncio.shield(fetching)
        finally:
            fetching.cancel()
        if isinstance(outcome, Answer) and not head:
            await _send_own(connection, request, outcome)
        elif outcome is not True:
            if not head:
                await connection.fail()
            return False
        await connection.end_response()
        return True


async def _send_own(connection: Connection, request: BrowserRequest, answer: Answer) -> None:
    """What comes from the archive must leave nothing in a profile that also sees the live web."""
    headers = answer.headers_for_a_browser("no-store")
    await connection.send_head(answer.status, (each for each in headers if each[0].lower() != "set-cookie"))
    for chunk in answer.body_for(request.method):
        await connection.send_body(chunk)


def _passed_on(headers: Headers) -> Iterator[tuple[str, str]]:
    for name, value in headers:
        is_overruled = name.lower() == "content-length" and headers.get("transfer-encoding")
        if not (is_overruled or _OF_ONE_HOP.fullmatch(name.lower())):
            yield name, value
