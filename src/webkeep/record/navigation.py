"""How one visit leads to the next: which change of address is a new page, and which page it came from."""

from typing import NamedTuple
from urllib.parse import parse_qsl

from cachetools import FIFOCache

from webkeep import urls
from webkeep.model import clock
from webkeep.policy import volatile

_REMEMBERED = 20_000


class AddressChange(NamedTuple):
    """As watch.js saw it."""

    url: str = ""
    kind: str = "push"
    """Or `replace`, `traverse` or `reload`, as in the Navigation API."""
    cause: str = "script"
    """Or `typing`, or `press` for a click or a key."""

    def leaves(self, page: str) -> bool:
        if self.kind == "traverse":
            return True
        if self.cause == "typing" or _stable(self.url) == _stable(page):
            return False
        return self.kind != "replace" or self.cause == "press" or _path(self.url) != _path(page)

    def may_leave(self, page: str) -> bool:
        """For a change that its cause leaves in doubt. Another title then settles it."""
        return self.cause == "script" and not _arguments(self.url) <= _arguments(page)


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


def _stable(url: str) -> tuple[str, ...]:
    return tuple(volatile.stable_url(part, [clock.now()]) for part in url.split("#", 1))


def _path(url: str) -> list[str]:
    """That of the document, and that of a route in the fragment."""
    paths = (part.partition("?")[0].rstrip("/!") for part in url.split("#", 1))
    return list(filter(None, paths))


def _arguments(url: str) -> set[tuple[str, str]]:
    return {each for part in _stable(url) for each in parse_qsl(part.partition("?")[2])}
