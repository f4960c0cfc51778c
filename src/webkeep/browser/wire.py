"""One connection from the browser to its gateway."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress

import h11

MAX_REQUEST_BODY = 16_000_000

_TLS_HANDSHAKE = b"\x16"
_READ = 1 << 16


class Wire:
    """Plain at first. After CONNECT it is TLS or plain again, as the first byte shows: ws:// tunnels too."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._http = _new_connection()

    @property
    def is_secure(self) -> bool:
        return self._tls is not None

    @property
    def is_idle(self) -> bool:
        return self._http.our_state is h11.IDLE

    async def next_request(self) -> tuple[h11.Request, bytes] | None:
        request, body = await self.next_event(), bytearray()
        if not isinstance(request, h11.Request):
            return None
        async for chunk in self.request_body():
            body += chunk
            if len(body) > MAX_REQUEST_BODY:
                return None
        return request, bytes(body)

    async def next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.read())
        return event

    async def request_body(self) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)

    async def closed(self) -> None:
        """Returns once the browser has hung up."""
        while data := await self.read():
            self._http.receive_data(data)

    async def enter_tunnel(self, context: ssl.SSLContext) -> None:
        await self.write(b"HTTP/1.1 200 OK\r\n\r\n")
        first = await self._reader.read(_READ)
        self._http = _new_connection()
        if first.startswith(_TLS_HANDSHAKE):
            self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
            self._incoming.write(first)
        else:
            self._http.receive_data(first)

    async def send(self, *events: h11.Event) -> None:
        await self.write(b"".join([self._http.send(event) or b"" for event in events]))
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()

    async def read(self) -> bytes:
        if self._tls is None:
            return await self._reader.read(_READ)
        while True:
            with suppress(ssl.SSLWantReadError):
                return self._tls.read(_READ)
            self._writer.write(self._outgoing.read())
            if not (data := await self._reader.read(_READ)):
                return b""
            self._incoming.write(data)

    async def write(self, data: bytes) -> None:
        if self._tls and data:
            self._tls.write(data)
            data = self._outgoing.read()
        self._writer.write(data)
        await self._writer.drain()


def _new_connection() -> h11.Connection:
    return h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
