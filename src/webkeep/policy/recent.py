"""A set of bounded size."""

_GENERATION = 200_000


class RecentSet:
    """Holds two generations of hashes. What keeps being added stays.

    It is asked about each word of each page. A library's cache takes over twice the time and memory.
    """

    def __init__(self) -> None:
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def __contains__(self, thing: object) -> bool:
        return (key := hash(thing)) in self._newer or key in self._older

    def add(self, thing: object) -> bool:
        """Says whether it was new."""
        if (key := hash(thing)) in self._newer:
            return False
        if len(self._newer) >= _GENERATION:
            self._older, self._newer = self._newer, set()
        self._newer.add(key)
        return key not in self._older
