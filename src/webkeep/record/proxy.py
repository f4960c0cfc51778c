"""The proxy that a person's browser talks to. It passes everything on as it comes."""

import asyncio
import re
import ssl
from collections.abc import Callable
from contextlib import closing, suppress

import h11

from webkeep import urls
from webkeep.browser.gateway import head_of, headers_for
from webkeep.browser.source import BrowserRequest
from webkeep.browser.wire import Wire
from webkeep.fetch.peers import is_another_users
from webkeep.fetch.relay import Relay
from webkeep.fetch.tunnel import Tunnel
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.model.headers import Headers, is_header_name, sendable, status_of
from webkeep.policy.masking import MOST_SEARCHED
from webkeep.record.traffic import Traffic
from webkeep.replay.answer import Answer

_OF_ONE_HOP = re.compile(r"connection|keep-alive|proxy-.*|transfer-encoding|trailer|upgrade|alt-svc")


class Proxy:
    def __init__(self, traffic: Traffic, tls_for: Callable[[str], ssl.SSLContext]) -> None:
        self._traffic, self._tls_for = traffic, tls_for
        self._handlers: set[asyncio.Task[None]] = set()

    async def start(self, port: int) -> int:
        try:
            self._server = await asyncio.start_server(self._serve, "127.0.0.1", port)
        except OSError as error:
            raise WebkeepError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
            ) from None
        return int(self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        self._server.close()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = asyncio.current_task()
        assert handler
        self._handlers.add(handler)
        wire, tunnel = Wire(reader, writer), ""
        is_stranger = is_another_users(writer.get_extra_info("peername"), writer.get_extra_info("sockname"))
        with (
            closing(writer),
            suppress(OSError, ValueError, h11.ProtocolError, ArchiveError, asyncio.CancelledError),
        ):
            while isinstance(request := await wire.next_event(), h11.Request):
                if is_stranger:
                    await wire.write(
                        b"HTTP/1.1 403 This proxy is another user's\r\nContent-Length: 0\r\n\r\n"
                    )
                    break
                target = request.target.decode("latin-1")
                if request.method == b"CONNECT" and (address := urls.normalize(f"https://{target}/")):
                    tunnel = target
                    await wire.enter_tunnel(self._tls_for(urls.hostname_of(address)))
                    continue
                scheme = "https" if wire.is_secure else "http"
                url = urls.normalize(f"{scheme}://{tunnel}{target}" if tunnel else target)
                if url is None or not urls.is_http(url):
                    await wire.write(b"HTTP/1.1 400 This is a proxy\r\nContent-Length: 0\r\n\r\n")
                    break
                asking = BrowserRequest(request.method.decode(), url, Headers(head_of(request)))
                if asking.headers.get("upgrade").lower() == "websocket":
                    await self._pass_socket(wire, asking, head_of(request))
                    break
                if not await self._pass_request(wire, asking):
                    break
        self._handlers.discard(handler)

    async def _pass_request(self, wire: Wire, asking: BrowserRequest) -> bool:
        """Says whether the connection can go on. A body too large to be masked is streamed, and not kept."""
        body, start = wire.request_body(), bytearray()
        async for chunk in body:
            start += chunk
            if len(start) > MOST_SEARCHED:
                break
        is_upload = len(start) > MOST_SEARCHED
        asking.body = b"" if is_upload else bytes(start)
        size = int(asking.headers.get("content-length") or -1) if is_upload else None
        relay = self._traffic.relay_for(asking, size)

        async def listen() -> None:
            if is_upload:
                await relay.upload(bytes(start), body)
            await wire.closed()

        answering = asyncio.create_task(self._answer(wire, asking, relay))
        listening = asyncio.create_task(listen())
        try:
            await asyncio.wait([answering, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            answering.cancel()
            listening.cancel()
            is_whole, _ = await asyncio.gather(answering, listening, return_exceptions=True)
        return is_whole is True and wire.is_idle

    async def _answer(self, wire: Wire, asking: BrowserRequest, relay: Relay) -> bool:
        fetching = self._traffic.start(asking, relay)
        try:
            if head := await relay.response_head():
                await wire.send(h11.Response(status_code=status_of(head), headers=_passed_on(Headers(head))))
                async for chunk in relay.response_body():
                    await wire.send(h11.Data(chunk))
            outcome = await asyncio.shield(fetching)
        finally:
            fetching.cancel()
        if isinstance(outcome, Answer) and not head:
            await _send_own(wire, asking, outcome)
        elif outcome is not True:
            # Chromium asks again after a silent close, but takes a broken response as final.
            if not head:
                await wire.write(b"HTTP/1.1 502 Failed\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")
            return False
        await wire.send(h11.EndOfMessage())
        return True

    async def _pass_socket(self, wire: Wire, asking: BrowserRequest, head: bytes) -> None:
        if tunnel := await self._traffic.connect(asking):
            with closing(tunnel):
                pumps = [asyncio.create_task(each) for each in (_up(wire, tunnel, head), _down(tunnel, wire))]
                try:
                    await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for pump in pumps:
                        pump.cancel()
                    await asyncio.gather(*pumps, return_exceptions=True)


async def _send_own(wire: Wire, asking: BrowserRequest, answer: Answer) -> None:
    """What comes from the archive must leave nothing in a profile that also sees the live web."""
    headers = [
        each for each in headers_for(answer) if each[0].lower() not in (b"set-cookie", b"cache-control")
    ]
    await wire.send(
        h11.Response(status_code=answer.status, headers=[*headers, (b"Cache-Control", b"no-store")])
    )
    if asking.method != "HEAD" and answer.status not in (204, 304):
        for chunk in answer.body:
            await wire.send(h11.Data(chunk))


async def _up(wire: Wire, tunnel: Tunnel, data: bytes) -> None:
    while data:
        if data := data[tunnel.send(data) :]:
            await asyncio.sleep(0.005)
        else:
            data = await wire.read()


async def _down(tunnel: Tunnel, wire: Wire) -> None:
    while True:
        if data := tunnel.receive():
            await wire.write(data)
        else:
            await tunnel.readable()


def _passed_on(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), sendable(value).encode("latin-1"))
        for name, value in headers
        if is_header_name(name)
        and not _OF_ONE_HOP.fullmatch(name.lower())
        and not (name.lower() == "content-length" and headers.get("transfer-encoding"))
    ]
