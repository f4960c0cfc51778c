"""A memory of recent links, which spares the catalog most of them."""

import mmap
import sys
from collections.abc import Hashable, Iterable

from webkeep.model.errors import UsageError

_SLOTS = 1 << 22


class RecentLinks:
    """A table of hashes, in pairs of slots. A third link for a pair pushes out the older.

    Forgetting costs only a look in the catalog, which has the last word on what is new. A new link is
    mistaken for a known one about once in four million million.
    """

    def __init__(self, slots: int = _SLOTS) -> None:
        if sys.hash_info.width < 64:
            raise UsageError("Crawling needs a 64-bit Python.")
        self._hashes = memoryview(mmap.mmap(-1, 8 * slots)).cast("q")  # It takes memory only as it fills.
        self._mask = slots - 2

    def unseen(self, way: Hashable, links: Iterable[str]) -> list[str]:
        """The links that were not lately reached in the same way. They count as seen from now on."""
        hashes, mask, salt = self._hashes, self._mask, hash(way)
        fresh = []
        for link in links:
            key = hash(link) ^ salt
            slot = key & mask
            if hashes[slot] != key and hashes[slot + 1] != key:
                hashes[slot + 1], hashes[slot] = hashes[slot], key
                fresh.append(link)
        return fresh
