"""One connection from a browser: HTTP/1.1, perhaps inside TLS, perhaps ending as a WebSocket."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import closing, suppress
from typing import NamedTuple, Self

import h11

from webkeep.fetch.loop import until_one_ends
from webkeep.fetch.tunnel import Tunnel
from webkeep.model.headers import Headers, is_header_name, sendable
from webkeep.proxy.websocket import Tap

_TLS_HANDSHAKE = b"\x16"
_READ = 1 << 16
_SEND_AGAIN_AFTER = 0.005


class ProxyRequest(NamedTuple):
    method: str
    url: str
    head: bytes
    headers: Headers

    @classmethod
    def of(cls, request: h11.Request, url: str) -> Self:
        lines = [b"%s %s HTTP/1.1" % (request.method, request.target)]
        lines += [b"%s: %s" % pair for pair in request.headers.raw_items()]
        head = b"\r\n".join([*lines, b"", b""])
        return cls(request.method.decode(), url, head, Headers(head))

    @property
    def is_websocket(self) -> bool:
        return self.headers.get("upgrade").lower() == "websocket"


class Connection:
    """Plain at first. After CONNECT it is TLS or plain again, as the first byte shows: ws:// tunnels too."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._http = _new_parser()

    @property
    def is_idle(self) -> bool:
        return self._http.our_state is h11.IDLE

    async def next_request(self) -> h11.Request | None:
        event = await self._next_event()
        return event if isinstance(event, h11.Request) else None

    async def request_body(self) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)

    async def read_body(self, limit: int) -> bytes:
        """Stops once it is past `limit`, and leaves the rest to `request_body`."""
        body = bytearray()
        async for chunk in self.request_body():
            body += chunk
            if len(body) > limit:
                break
        return bytes(body)

    async def closed(self) -> None:
        """Returns once the browser has hung up."""
        while data := await self._read():
            self._http.receive_data(data)

    async def enter_tunnel(self, context: ssl.SSLContext) -> str:
        """Returns the scheme that is spoken in it."""
        await self._write(b"HTTP/1.1 200 OK\r\n\r\n")
        first = await self._reader.read(_READ)
        self._http = _new_parser()
        if first.startswith(_TLS_HANDSHAKE):
            self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
            self._incoming.write(first)
        else:
            self._http.receive_data(first)
        return "https" if self._tls else "http"

    async def send_head(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """Leaves out the headers that HTTP cannot carry."""
        raw = [
            (name.encode(), sendable(value).encode("latin-1"))
            for name, value in headers
            if is_header_name(name)
        ]
        await self._send(h11.Response(status_code=status, headers=raw))

    async def send_body(self, chunk: bytes) -> None:
        await self._send(h11.Data(chunk))

    async def end_response(self) -> None:
        await self._send(h11.EndOfMessage())

    async def refuse(self, status_and_reason: bytes) -> None:
        await self._write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % status_and_reason)

    async def fail(self) -> None:
        """Chromium asks again after a silent close, but takes a broken response as final."""
        await self._write(b"HTTP/1.1 502 Failed\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")

    async def relay(self, head: bytes, tunnel: Tunnel, tap: Tap, poll: float = 0) -> None:
        """Carries a WebSocket until either side ends it. `poll` is for a loop that cannot watch a socket."""

        async def send(data: bytes) -> None:
            while data and (data := data[tunnel.send(data) :]):  # noqa: ASYNC110 (libcurl tells of no room.)
                await asyncio.sleep(_SEND_AGAIN_AFTER)

        async def up() -> None:
            await send(tap.handshake(head))
            while data := await self._read():
                await send(tap.from_page(data))

        async def down() -> None:
            while True:
                while data := tunnel.receive():
                    tap.from_server(data)
                    await self._write(data)
                    await asyncio.sleep(0)  # A flood must not hold up the loop.
                await (asyncio.sleep(poll) if poll else tunnel.readable())

        with closing(tunnel):
            await until_one_ends(up(), down())

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._read())
        return event

    async def _send(self, event: h11.Event) -> None:
        await self._write(self._http.send(event) or b"")
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()

    async def _read(self) -> bytes:
        if self._tls is None:
            return await self._reader.read(_READ)
        while True:
            with suppress(ssl.SSLWantReadError):
                return self._tls.read(_READ)
            self._writer.write(self._outgoing.read())
            if not (data := await self._reader.read(_READ)):
                return b""
            self._incoming.write(data)

    async def _write(self, data: bytes) -> None:
        if self._tls and data:
            self._tls.write(data)
            data = self._outgoing.read()
        self._writer.write(data)
        await self._writer.drain()


def _new_parser() -> h11.Connection:
    return h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
