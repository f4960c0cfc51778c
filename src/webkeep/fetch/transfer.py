"""One libcurl handle, and what its callbacks gather during a request."""

import asyncio
import errno
import re
import shutil
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from typing import IO, Any

import pycurl

from webkeep.model import clock
from webkeep.model.exchange import Body, Cause, Exchange, Zone, discard
from webkeep.model.headers import Headers, status_of
from webkeep.model.spool import Spool, Spooled
from webkeep.policy import addresses, streams

_IN_MEMORY = 1 << 20
_FINAL_HEAD = re.compile(
    rb"^HTTP/\S+ +(?!1\d\d)\d[^\n]*+(?:\n(?!\r?\n)[^\n]*+)*+(?:\n\r?\n)?", re.MULTILINE | re.IGNORECASE
)
_BURST = 0.1


class TooLargeError(OSError):
    """One response would fill the disk. The others may still fit."""


class Throttle:
    """One limit on bandwidth, shared by all transfers."""

    def __init__(self, bytes_per_second: int) -> None:
        self._limit = bytes_per_second
        self._rate: float = bytes_per_second
        self._paid_until = 0.0

    def share_among(self, nodes: int) -> None:
        self._rate = self._limit / max(nodes, 1)

    def admit(self, size: int) -> float:
        """Charges for `size` bytes and returns 0, or returns the seconds to wait before asking again."""
        now = time.monotonic()
        if self._paid_until > now:
            return self._paid_until - now
        self._paid_until = max(self._paid_until, now - _BURST) + size / self._rate
        return 0


class Transfer:
    """Used for one request after another, since setting up a handle costs as much as a request."""

    def __init__(
        self,
        spool: Spool,
        throttle: Throttle | None,
        guarded: bool,
        on_bytes: Callable[[int], None],
        on_resume: Callable[[], None],
    ) -> None:
        self._spool = spool
        self._throttle = throttle
        self._on_bytes = on_bytes
        self._on_resume = on_resume
        self._header_lines: list[bytes] = []
        self._chunks: list[bytes] = []
        self._file: tuple[Spooled, IO[bytes]] | None = None
        self._resume: asyncio.TimerHandle | None = None
        self.curl = pycurl.Curl()
        self.on_header = self._header_lines.append
        self.curl.setopt(pycurl.HEADERFUNCTION, self.on_header)
        self.curl.setopt(pycurl.WRITEFUNCTION, self.on_body)
        # The debug callback is the only source of the request as it was sent.
        self.curl.setopt(pycurl.DEBUGFUNCTION, self._on_debug)
        self.curl.setopt(pycurl.VERBOSE, True)
        if guarded:
            self.curl.setopt(pycurl.OPENSOCKETFUNCTION, self._on_new_socket)
            self.curl.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        self.begin(Zone.PUBLIC)

    def begin(self, reach: Zone) -> None:
        self.address = ""
        self.refused_address = ""
        self.disk_error: OSError | None = None
        self._reach = reach
        self.time = clock.now()
        self.sent = b""
        self._size = 0
        self._began = self._heard = time.monotonic()
        self._mark: tuple[float, int] | None = None
        self.was_cut = self._was_held_up = False
        self._header_lines.clear()

    def exchange(self, url: str, truncated: str = "") -> Exchange | None:
        """What arrived, if that includes a response's whole head. The body becomes the caller's."""
        body = self.take_body()
        if not (head := self.head()) or not head.endswith((b"\n\r\n", b"\n\n")):
            discard(body)
            return None
        status = status_of(head)
        protocol, sent = "", self.sent
        if head.startswith(b"HTTP/2"):  # WARC readers expect the text of HTTP/1.
            protocol, sent = "h2", sent.replace(b" HTTP/2\r\n", b" HTTP/1.1\r\n", 1)
            head = f"HTTP/1.1 {status} {responses.get(status, '')}\r\n".encode() + head.partition(b"\n")[2]
        return Exchange(url, self.time, sent, head, status, body, self.address, protocol, truncated)

    def keeps_a_page_waiting(self) -> bool:
        now = time.monotonic()
        is_held_up = self._resume is not None  # By our own limit on bandwidth.
        return not is_held_up and streams.keeps_a_page_waiting(
            self._headers(), now - self._began, now - self._heard, self._size
        )

    def has_trickled(self) -> bool:
        """Whether it went quiet as a stream does, rather than as a page that stalls."""
        headers = self._headers()
        if headers is None or not streams.is_live(headers, self._size / (time.monotonic() - self._began)):
            return False
        return self._mark is not None or "event-stream" in headers.get("content-type")

    def ends_by_closing(self) -> bool:
        """Whether the response has no other way to say where its body ends."""
        head = self.head() or b""
        is_framed = Headers(head).get("content-length") or Headers(head).get("transfer-encoding")
        return head.startswith(b"HTTP/1") and not is_framed

    def head(self) -> bytes | None:
        # Interim responses come before the head, and trailers after it.
        match = _FINAL_HEAD.search(b"".join(self._header_lines))
        return match[0] if match else None

    def _headers(self) -> Headers | None:
        return Headers(head) if (head := self.head()) else None

    def _is_live(self) -> bool:
        """Judges the stretch since the last mark, if that is long enough."""
        if self._mark and self._heard - self._mark[0] < streams.PATIENCE:
            return False
        mark, self._mark = self._mark, (self._heard, self._size)
        was_held_up, self._was_held_up = self._was_held_up, False
        if mark is None or was_held_up or (headers := self._headers()) is None:
            return False
        return streams.is_live(headers, (self._size - mark[1]) / (self._heard - mark[0]))

    @property
    def zone(self) -> Zone:
        return addresses.zone_of(self.address) if self.address else Zone.PUBLIC

    def close(self) -> None:
        self.curl.close()

    def abandon(self) -> None:
        with suppress(OSError):
            discard(self.take_body())

    def take_body(self) -> Body:
        if self._resume:
            self._resume.cancel()
        file, self._file, self._resume = self._file, None, None
        content = b"".join(self._chunks)
        self._chunks.clear()
        if file is None:
            return content
        file[1].close()
        return file[0]

    def on_body(self, data: bytes) -> int | None:
        if self._throttle and (wait := self._throttle.admit(len(data))):
            self._resume = asyncio.get_running_loop().call_later(wait, self.unpause)
            self._was_held_up = True
            return pycurl.WRITEFUNC_PAUSE
        self._size += len(data)
        self._heard = time.monotonic()
        self._on_bytes(len(data))
        self._chunks.append(data)
        if self._size > _IN_MEMORY:
            try:
                self._file = self._file or (spooled := self._spool.new(), spooled.open("wb"))
                self._file[1].writelines(self._chunks)
                if self._size % streams.DISK_STEP < len(data):
                    self._leave_room()
            except OSError as error:
                self.disk_error = error
                return 0
            self._chunks.clear()
        self.was_cut = self._heard - self._began > streams.OPENING_BURST and self._is_live()
        return 0 if self.was_cut else None

    def _leave_room(self) -> None:
        if streams.outgrows_the_disk(self._size, shutil.disk_usage(self._spool.folder).free):
            self._header_lines.clear()  # So that nothing of it is stored.
            raise TooLargeError(errno.ENOSPC, f"it is {Cause.NO_ROOM.value}")

    def unpause(self) -> None:
        with suppress(pycurl.error):  # The transfer reports its own failure.
            self.curl.pause(pycurl.PAUSE_CONT)
        self._on_resume()

    def _on_debug(self, kind: int, data: bytes) -> None:
        if kind == pycurl.INFOTYPE_HEADER_OUT:
            # A finished head before this one was a proxy's CONNECT, or went down a stale connection.
            self.sent = data if self.sent.endswith(b"\r\n\r\n") else self.sent + data

    def _on_new_socket(self, _purpose: int, target: Any) -> socket.socket | int:
        if not self._may_reach(target.addr[0]):
            return pycurl.SOCKET_BAD
        try:
            return socket.socket(target.family, target.socktype, target.protocol)
        except OSError:  # No IPv6 here, for one. libcurl goes on to the next address.
            return pycurl.SOCKET_BAD

    def _on_connected(self, address: str, *_ends: object) -> int:
        """A kept-alive connection opens no socket, and may have been made for a request with more rights."""
        self.address = address
        return pycurl.PREREQFUNC_OK if self._may_reach(address) else pycurl.PREREQFUNC_ABORT

    def _may_reach(self, address: str) -> bool:
        if addresses.permits(self._reach, addresses.zone_of(address)):
            return True
        self.refused_address = address
        return False
