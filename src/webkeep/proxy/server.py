"""Accepts connections, opens their tunnels, and hands each request to a handler."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

import h11

from webkeep import urls
from webkeep.fetch.peers import is_another_users
from webkeep.model.errors import ArchiveError
from webkeep.proxy.connection import Connection, ProxyRequest

Handler = Callable[[Connection, ProxyRequest], Awaitable[bool]]
"""Reads the request's body and answers. Says whether the connection can go on."""


class ProxyServer:
    """`tls_for` is given a host's name. With `is_silent`, a refusal is a failed connection and no status."""

    def __init__(
        self, handle: Handler, tls_for: Callable[[str], ssl.SSLContext], is_silent: bool = False
    ) -> None:
        self._handle, self._tls_for, self._is_silent = handle, tls_for, is_silent
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, port: int = 0) -> int:
        """Returns the port. It can be started again after `close`."""
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", port)
        return int(self._server.sockets[0].getsockname()[1])

    def close(self) -> None:
        if self._server:
            self._server.close()
        for task in self._tasks:
            task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        connection = Connection(reader, writer)
        with closing(writer), suppress(OSError, h11.ProtocolError, ArchiveError, asyncio.CancelledError):
            if not is_another_users(writer.get_extra_info("peername"), writer.get_extra_info("sockname")):
                await self._serve_requests(connection)
            elif not self._is_silent and await connection.next_request():  # They would see what is signed in.
                await connection.refuse(b"403 This proxy is another user's")

    async def _serve_requests(self, connection: Connection) -> None:
        origin = ""
        while request := await connection.next_request():
            target = request.target.decode("latin-1")
            if request.method == b"CONNECT" and (tls := self._tls_at(target)):
                origin = f"{await connection.enter_tunnel(tls)}://{target}"
            elif (url := urls.normalize(origin + target)) is None or not urls.is_http(url):
                if not self._is_silent:
                    await connection.refuse(b"400 This is a proxy")
                return
            elif not await self._handle(connection, ProxyRequest.of(request, url)):
                return

    def _tls_at(self, authority: str) -> ssl.SSLContext | None:
        with suppress(ValueError):  # Not every host can be named in a certificate.
            if address := urls.normalize(f"https://{authority}/"):
                return self._tls_for(urls.hostname_of(address))
        return None
