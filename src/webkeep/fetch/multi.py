"""Runs libcurl's transfers on the event loop.

pycurl's own driver watches and unwatches a socket for every request, which takes a seventh of a fast crawl's
time. This one turns to the loop's watchers only when no transfer can go on without waiting.
"""

import asyncio
import sys
from contextlib import suppress
from functools import cached_property

import pycurl

_LONGEST_WAIT = 0.1
"""Seconds. libcurl has no socket to name for some of what it waits for."""
_FD_SETSIZE, _POLL = 1024, 0.002
"""`fdset` silently leaves out descriptors from that number on, so those are polled."""
_LINGERING = 4


class Multi:
    def __init__(self, kept_alive: int) -> None:
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, kept_alive)
        self._running: dict[pycurl.Curl, asyncio.Future[None]] = {}
        self._is_due = False
        self._longest_wait = _LONGEST_WAIT
        self._timer: asyncio.TimerHandle | None = None
        self._reading: list[int] = []
        self._writing: list[int] = []

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def start(self, curl: pycurl.Curl) -> asyncio.Future[None]:
        """The future raises pycurl.error if the transfer fails."""
        self._multi.add_handle(curl)
        self._running[curl] = self._loop.create_future()
        self.wake()
        return self._running[curl]

    def stop(self, curl: pycurl.Curl) -> None:
        if (future := self._running.pop(curl, None)) is not None:
            self.wake()
            self._multi.remove_handle(curl)
            future.cancel()

    def close(self) -> None:
        for curl in list(self._running):
            self.stop(curl)
        self._stop_waiting()
        self._multi.close()

    def on_socket(self, descriptor: int, _purpose: int) -> int:
        """For each handle's SOCKOPTFUNCTION."""
        if descriptor >= _FD_SETSIZE and sys.platform != "win32":  # There a set is a list of any numbers.
            self._longest_wait = _POLL
        return 0

    def wake(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._stop_waiting()
            self._loop.call_soon(self._step)

    def _step(self) -> None:
        self._is_due = False
        if not self._running:
            return
        self._multi.perform()
        _, succeeded, failed = self._multi.info_read()
        for curl in succeeded:
            self._end(curl, None)
        for curl, code, message in failed:
            self._end(curl, pycurl.error(code, message))
        if succeeded or failed:
            self._is_due = True
            self._linger(_LINGERING)
        else:
            self._wait()

    def _linger(self, passes: int) -> None:
        """Answers lead to further requests within a few passes of the loop, and one step serves them all."""
        if passes:
            self._loop.call_soon(self._linger, passes - 1)
        else:
            self._step()

    def _end(self, curl: pycurl.Curl, error: Exception | None) -> None:
        self._multi.remove_handle(curl)
        with suppress(asyncio.InvalidStateError):  # Its waiter was cancelled.
            future = self._running.pop(curl)
            future.set_exception(error) if error else future.set_result(None)

    def _wait(self) -> None:
        due = self._multi.timeout() / 1000
        delay = due if 0 <= due < self._longest_wait else self._longest_wait
        self._timer = self._loop.call_later(delay, self.wake)
        self._reading, self._writing, _ = self._multi.fdset()
        for descriptor in self._reading:
            self._loop.add_reader(descriptor, self.wake)
        for descriptor in self._writing:
            self._loop.add_writer(descriptor, self.wake)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
            for descriptor in self._reading:
                self._loop.remove_reader(descriptor)
            for descriptor in self._writing:
                self._loop.remove_writer(descriptor)
            self._timer = None
