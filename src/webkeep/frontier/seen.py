"""A memory of recent links, which spares the catalog most of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

_GENERATION = 300_000


class RecentLinks:
    """Holds two generations, and forgets the older when the newer is full.

    Forgetting costs only a look in the catalog, which has the last word on what is new.
    """

    def __init__(self, generation: int = _GENERATION) -> None:
        self._generation = generation
        self._size = 0
        self._newer: defaultdict[Hashable, set[str]] = defaultdict(set)
        self._older: defaultdict[Hashable, set[str]] = defaultdict(set)

    def unseen(self, way: Hashable, links: Iterable[str]) -> list[str]:
        """The links that were not lately reached in the same way. They count as seen from now on."""
        newer, older = self._newer[way], self._older[way]
        fresh = [link for link in links if link not in newer]
        newer.update(fresh)
        self._size += len(fresh)
        if self._size > self._generation:
            self._older, self._newer, self._size = self._newer, defaultdict(set), 0
        return [link for link in fresh if link not in older]
