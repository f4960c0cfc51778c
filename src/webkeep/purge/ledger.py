"""Counts who needs each capture, and which captures share each body."""

from collections import Counter
from collections.abc import Collection

from webkeep.archive.captures import Capture
from webkeep.purge.inventory import Inventory, Version
from webkeep.purge.removal import Previewed


class Ledger:
    def __init__(
        self, inventory: Inventory, spared: Collection[Capture], previewed: Previewed | None = None
    ) -> None:
        self.freed = 0
        self.unneeded: set[Capture] = set()
        self.users = Counter(each for version in inventory.versions for each in version.needs)
        self.users.update(spared)
        self._previewed = previewed
        self._sharers = Counter(each.digest for each in inventory.captures)
        self._bodies = {each.digest: each.length for each in inventory.captures if not each.is_revisit}

    def drop(self, version: Version) -> None:
        for capture in version.needs:
            self.users[capture] -= 1
            if not self.users[capture]:
                self.remove(capture)

    def remove(self, capture: Capture) -> None:
        """Unless a preview has left it out."""
        if capture in self.unneeded or (self._previewed and not self._previewed.has_capture(capture)):
            return
        self.unneeded.add(capture)
        self._sharers[capture.digest] -= 1
        if capture.is_revisit:
            self.freed += capture.length
        if not self._sharers[capture.digest]:
            self.freed += self._bodies.get(capture.digest, 0)
