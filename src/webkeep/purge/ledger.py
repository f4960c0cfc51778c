"""Counts who needs each capture, and which captures share each body."""

from collections.abc import Callable

from webkeep.archive.captures import Capture
from webkeep.purge.inventory import Inventory, Version
from webkeep.purge.removal import Previewed


class Ledger:
    def __init__(
        self, inventory: Inventory, is_spared: Callable[[Capture], bool], previewed: Previewed | None = None
    ) -> None:
        self.freed = 0
        self.unneeded: set[Capture] = set()
        self._inventory, self._is_spared, self._previewed = inventory, is_spared, previewed
        self._users: dict[Capture, int] = {}
        self._sharers: dict[str, int] = {}

    def is_needed(self, capture: Capture) -> bool:
        return self._users_of(capture) > 0 or self._is_spared(capture)

    def drop(self, version: Version) -> None:
        for capture in version.needs:
            self._users[capture] = self._users_of(capture) - 1
            if not self.is_needed(capture):
                self.remove(capture)

    def remove(self, capture: Capture) -> None:
        """Unless a preview has left it out."""
        if capture in self.unneeded or (self._previewed and not self._previewed.has_capture(capture)):
            return
        self.unneeded.add(capture)
        digest, sharers = capture.digest, self._inventory.with_digest
        self._sharers[digest] = (self._sharers.get(digest) or sum(1 for _ in sharers(digest))) - 1
        if capture.is_revisit:
            self.freed += capture.length
        if not self._sharers[digest]:
            self.freed += sum(each.length for each in sharers(digest) if not each.is_revisit)

    def _users_of(self, capture: Capture) -> int:
        return self._users[capture] if capture in self._users else self._inventory.count_users_of(capture)
