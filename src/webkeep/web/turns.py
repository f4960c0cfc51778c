"""Lets a few costly requests run at a time, so that no visitor can starve the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException

BUSY = "The archive is busy. Try again in a moment."


class Turns:
    def __init__(self, at_once: int, most_waiting: int) -> None:
        self._running = asyncio.Semaphore(at_once)
        self._room = at_once + most_waiting

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        if not self._room:
            raise HTTPException(429, BUSY, {"Retry-After": "5"})
        self._room -= 1
        try:
            async with self._running:
                yield
        finally:
            self._room += 1
