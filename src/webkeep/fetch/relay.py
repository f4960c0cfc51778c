"""A transfer that passes its bytes on as they come, in both directions, and keeps a copy of the response."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import pycurl

from webkeep.fetch.transfer import Transfer
from webkeep.model.exchange import Zone

_MOST_WAITING = 2 << 20
_LONGEST_SILENCE = 3600


class Relay:
    """`is_wanted` sees the response's head. A fault in keeping it never stops the passing on."""

    def __init__(
        self,
        is_wanted: Callable[[bytes], bool],
        most_kept: int,
        upload_size: int | None = None,
        is_passed_on: bool = True,
    ) -> None:
        """With an `upload_size`, which is -1 if it is unknown, the request's body comes through `upload`."""
        self.head: bytes | None = None
        self.not_kept: str | None = None
        """Why the copy broke off."""
        self.upload_size, self._is_passed_on = upload_size, is_passed_on
        self.on_head: Callable[[bytes, Zone], None] = lambda *_: None
        self._is_wanted, self._room = is_wanted, most_kept
        self.is_kept = self._has_ended = self._has_whole_upload = self._is_held_up = False
        self._received: deque[bytes] = deque()
        self._unsent = bytearray()
        self._waiting = 0
        self._changed, self._drained = asyncio.Event(), asyncio.Event()
        self._transfer: Transfer | None = None
        self._zone: Zone | None = None

    @contextmanager
    def attached(self, transfer: Transfer, zone: Zone | None) -> Iterator[None]:
        """`zone` is given if the transfer cannot see it, behind a proxy."""
        self._transfer, self._zone = transfer, zone
        transfer.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        transfer.curl.setopt(pycurl.WRITEFUNCTION, self._on_body)
        if self._is_passed_on:  # The browser decides how long to wait.
            transfer.curl.setopt(pycurl.LOW_SPEED_TIME, _LONGEST_SILENCE)
        if self.upload_size is not None:
            transfer.curl.setopt(pycurl.INFILESIZE_LARGE, self.upload_size)
            transfer.curl.setopt(pycurl.READFUNCTION, self._to_send)
        try:
            yield
        finally:
            self._transfer = None

    def end(self) -> None:
        self._has_ended = True
        self._changed.set()
        self._drained.set()

    async def upload(self, start: bytes, rest: AsyncIterator[bytes]) -> None:
        self._unsent += start
        self._resume()
        async for chunk in rest:
            self._unsent += b"" if self._has_ended else chunk
            self._resume()
            while len(self._unsent) > _MOST_WAITING and not self._has_ended:
                self._drained.clear()
                await self._drained.wait()
        self._has_whole_upload = True
        self._resume()

    async def response_head(self) -> bytes | None:
        while self.head is None and not self._has_ended:
            await self._change()
        return self.head

    async def response_body(self) -> AsyncIterator[bytes]:
        while self._received or not self._has_ended:
            if not self._received:
                await self._change()
                continue
            chunk, self._waiting = b"".join(self._received), 0
            self._received.clear()
            yield chunk
            if self._is_held_up:
                self._is_held_up = False
                self._resume()

    async def _change(self) -> None:
        await self._changed.wait()
        self._changed.clear()

    def _resume(self) -> None:
        if self._transfer:
            self._transfer.unpause()

    def _on_header(self, line: bytes) -> None:
        assert self._transfer
        self._transfer.on_header(line)
        if self.head is None and not line.strip() and (head := self._transfer.head()):
            self.head, self.is_kept = head, self._is_wanted(head)
            self.on_head(head, self._zone or self._transfer.zone)
            self._changed.set()

    def _on_body(self, data: bytes) -> int | None:
        assert self._transfer
        if self._waiting > _MOST_WAITING:
            self._is_held_up = True
            return pycurl.WRITEFUNC_PAUSE
        if self._is_passed_on:
            self._received.append(data)
            self._waiting += len(data)
        self._room -= len(data)
        self._changed.set()
        if self.is_kept and (self._room < 0 or self._transfer.on_body(data) == 0):
            error, self.is_kept = self._transfer.disk_error, False
            self._transfer.disk_error = None
            reason = error.strerror if error else "it is an endless stream"
            self.not_kept = "it is too large" if self._room < 0 else reason
            self._transfer.abandon()
        return None if self._is_passed_on or self.is_kept else 0

    def _to_send(self, most: int) -> bytes | int:
        chunk = bytes(self._unsent[:most])
        del self._unsent[:most]
        self._drained.set()
        return chunk if chunk or self._has_whole_upload else pycurl.READFUNC_PAUSE
