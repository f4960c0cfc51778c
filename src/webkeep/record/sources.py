"""Which pages a visit may name as the one that it came from."""

from cachetools import FIFOCache

from webkeep import urls

_REMEMBERED = 20_000


class Sources:
    """A Referer may name a page that was seen in a pause, so it counts only if the page is known here."""

    def __init__(self) -> None:
        self._by_address: FIFOCache[str, str | None] = FIFOCache(_REMEMBERED)
        self._recorded_origins: set[str] = set()
        """Those whose latest page was recorded."""

    def note(self, address: str, visited: str | None) -> None:
        """`address` is what the browser shows. `visited` is its visit's, or None if it is left out."""
        address, origin = address.partition("#")[0], urls.origin_of(address)
        self._by_address[address] = visited
        if visited:
            self._recorded_origins.add(origin)
        else:
            self._recorded_origins.discard(origin)

    def source_of(self, url: str, referrer: str | None) -> str | None:
        if not referrer:
            return None
        origin = urls.origin_of(referrer)
        if referrer != origin + "/":
            return self._by_address.get(referrer)
        # Another site is told the origin alone, whichever page it was.
        if origin not in self._recorded_origins:
            return None
        return self._by_address.get(referrer, referrer if origin != urls.origin_of(url) else None)
