"""A raw connection that libcurl has made, for a WebSocket."""

import asyncio

import pycurl

from webkeep.model.exchange import CHUNK


class Tunnel:
    """Neither call blocks, and both raise OSError once the connection has ended."""

    def __init__(self, curl: pycurl.Curl) -> None:
        self._curl = curl

    def send(self, data: bytes) -> int:
        try:
            return self._curl.send(data)
        except BlockingIOError:
            return 0
        except pycurl.error as error:
            raise ConnectionError from error

    def receive(self) -> bytes:
        try:
            if data := self._curl.recv(CHUNK):
                return data
        except BlockingIOError:
            return b""
        except pycurl.error as error:
            raise ConnectionError from error
        raise ConnectionError

    async def readable(self) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        socket = self._curl.getinfo(pycurl.ACTIVESOCKET)
        loop.add_reader(socket, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(socket)

    def close(self) -> None:
        self._curl.close()
