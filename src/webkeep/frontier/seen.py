"""A memory of recent links, which spares the catalog most of them."""

import mmap
import sys
from collections.abc import Hashable, Iterable

from webkeep.model.errors import UsageError

_SLOTS = 1 << 22
_PROBES = 16


class RecentLinks:
    """A table of hashes. A link that finds no free slot near its own takes that one over.

    Forgetting costs only a look in the catalog, which has the last word on what is new. A new link is
    mistaken for a known one less than once in a hundred thousand million.
    """

    def __init__(self, slots: int = _SLOTS) -> None:
        if sys.hash_info.width < 64:
            raise UsageError("Crawling needs a 64-bit Python.")
        # It takes memory only as it fills.
        self._hashes = memoryview(mmap.mmap(-1, 8 * (slots + _PROBES))).cast("q")
        self._mask = slots - 1

    def unseen(self, way: Hashable, links: Iterable[str]) -> list[str]:
        """The links that were not lately reached in the same way. They count as seen from now on."""
        hashes, mask, salt, add = self._hashes, self._mask, hash(way), self._add
        return [link for link in links if hashes[(key := hash(link) ^ salt) & mask] != key and add(key)]

    def _add(self, key: int) -> bool:
        """Says whether it was missing."""
        hashes, first = self._hashes, key & self._mask
        for slot in range(first, first + _PROBES):
            if (held := hashes[slot]) == key:
                return False
            if not held:
                break
        else:
            slot = first
        hashes[slot] = key
        return True
