"""The tasks that keep a crawl going, and the signal that stops it."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import TypeVar

GRACE = 2.0
"""Seconds that a stopping crawl spends on the requisites of the pages that it has."""

T = TypeVar("T")


class Stop:
    """Once it is set no page is started. Requisites go on until the deadline, so that pages are whole."""

    def __init__(self, is_over_size: Callable[[], bool] = lambda: False) -> None:
        self._is_over_size = is_over_size
        self._reason: str | None = None
        self._deadline = math.inf

    @property
    def reason(self) -> str | None:
        """None until it is set."""
        if self._reason is None and self._is_over_size():
            self.set("--max-size was reached")
        return self._reason

    @property
    def is_set(self) -> bool:
        return self.reason is not None

    @property
    def is_due(self) -> bool:
        return self.is_set and monotonic() >= self._deadline

    def set(self, reason: str, at_once: bool = False) -> None:
        self._reason = self._reason or reason
        self._deadline = min(self._deadline, monotonic() + (0 if at_once else GRACE))


class Work:
    """The crawl does not end before these tasks do. Each of `on_idle` is called when none is left."""

    def __init__(self, *on_idle: Callable[[], object]) -> None:
        self._on_idle = on_idle
        self._group: asyncio.TaskGroup | None = None
        self._tasks = 0

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    @property
    def is_running(self) -> bool:
        return self._group is not None

    async def run(self) -> None:
        """Until it is cancelled, which cancels the tasks."""
        async with asyncio.TaskGroup() as self._group:
            try:
                await asyncio.Future()
            finally:
                self._group = None

    def spawn(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        try:
            task = self._group.create_task(work) if self._group else None
        except RuntimeError:  # After a task has failed, the group refuses more before `run` knows.
            task = None
        if task is None:
            work.close()
            raise asyncio.CancelledError
        self._tasks += 1
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, _task: object) -> None:
        self._tasks -= 1
        for listener in () if self._tasks else self._on_idle:
            listener()


async def wait_for_a_while(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
