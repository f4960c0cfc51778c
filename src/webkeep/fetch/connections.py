"""How many requests may be out at once."""

import asyncio
import sys
from weakref import WeakValueDictionary

MOST_TO_AN_ADDRESS = 100
"""One server may answer for any number of hosts, each with a pace of its own."""
_MOST, _FILES_NEEDED = 256, 1024


def most_connections() -> int:
    """Across all hosts. As many again may be kept alive, and macOS allows only 256 open files."""
    if sys.platform == "win32":  # There libcurl can name only a few sockets to wait for.
        return MOST_TO_AN_ADDRESS
    import resource

    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MOST_TO_AN_ADDRESS if 0 <= allowed < _FILES_NEEDED else _MOST


class Connections:
    """A limit that the user has set is the only one."""

    def __init__(self, limit: int | None = None) -> None:
        self._all = asyncio.Semaphore(limit or most_connections())
        self._most_to_an_address = limit or MOST_TO_AN_ADDRESS
        self._by_address: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def to(self, address: str) -> asyncio.Semaphore:
        """Hosts whose address is not known yet share the empty one."""
        return self._by_address.setdefault(address, asyncio.Semaphore(self._most_to_an_address))

    async def take(self, server: asyncio.Semaphore) -> None:
        await server.acquire()
        try:
            await self._all.acquire()
        except asyncio.CancelledError:
            server.release()
            raise

    def give_back(self, server: asyncio.Semaphore) -> None:
        self._all.release()
        server.release()
