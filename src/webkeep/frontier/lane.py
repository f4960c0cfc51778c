"""A host's requisites, or its pages, in the order in which they are to be fetched."""

from collections import deque

from webkeep.frontier.entry import Entry
from webkeep.frontier.store import Frontier


class Lane:
    """Claims entries in batches. Better ones that turn up meanwhile still go first."""

    def __init__(self, first: int, last: int) -> None:
        self.claimed: deque[Entry] = deque()
        self._first = first
        self._last = last
        self._best_unclaimed: int | None = None
        self._is_in_order = True

    def __bool__(self) -> bool:
        return self._best_unclaimed is not None or bool(self.claimed)

    def expect(self, entry: Entry | None = None) -> None:
        """Says that an entry has joined the queue or moved in it, or else that any may have."""
        priority = entry.discovery.priority if entry else self._first
        if self._best_unclaimed is None or priority < self._best_unclaimed:
            self._best_unclaimed = priority
        self._is_in_order &= not (entry and entry.discovery.hint)

    def take(self, frontier: Frontier, host: str, most: int) -> Entry | None:
        if not self._is_in_order:
            self.claimed = deque(sorted(self.claimed, key=lambda entry: entry.discovery.priority))
            self._is_in_order = True
        last = self.claimed[0].discovery.priority - 1 if self.claimed else self._last
        if self._best_unclaimed is not None and self._best_unclaimed <= last:
            better = frontier.claim(host, self._first, last, most)
            rest = last + 1 if self.claimed else None
            self._best_unclaimed = better[-1].discovery.priority if len(better) == most else rest
            self.claimed.extendleft(reversed(better))
        return self.claimed.popleft() if self.claimed else None
