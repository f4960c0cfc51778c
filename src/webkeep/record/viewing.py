"""A visit that is under way: when a change of address begins one, and which page it came from."""

from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple
from urllib.parse import parse_qsl

from cachetools import FIFOCache

from webkeep import urls
from webkeep.model import clock
from webkeep.policy import volatile

QUIET, LONGEST_WAIT = 0.8, 10.0
"""Seconds without traffic after which a page has settled, and after which it is stored anyway."""
_REMEMBERED = 20_000


@dataclass(eq=False)
class Viewing:
    url: str
    came_from: str | None = None
    time: int = field(default_factory=clock.now)
    title: str = ""
    text: str = ""
    picture: bytes = b""
    parts: set[str] = field(default_factory=set)
    """The URLs that it loaded, from the network or from a cache, and those of the sizes that it skipped."""
    sought: set[str] = field(default_factory=set)
    """Those that need not be fetched in the background, or not again."""
    posted_at: int = 0
    """When its document arrived, if that answered a posted form."""
    version: int = 0
    """Once it has been stored."""
    is_new_version: bool = False
    stored_as: str = ""
    """The URL under which its visit is in the archive."""
    is_purged: bool = False
    """If so, nothing more of it is stored."""
    changed_at: float | None = field(default_factory=monotonic)
    """When it first changed since it was stored."""
    active_at: float = field(default_factory=monotonic)
    has_ended: bool = False
    times_stored: int = 0
    _seconds: float = 0
    _shown_at: float | None = None

    @property
    def seconds(self) -> float:
        return round(self._seconds + (monotonic() - self._shown_at if self._shown_at else 0), 1)

    @property
    def is_in_view(self) -> bool:
        return self._shown_at is not None

    def is_due(self, is_quiet: bool) -> bool:
        """A page that never rests is stored ever more seldom, since each time lists all its parts."""
        if self.changed_at is None:
            return False
        now, least = monotonic(), 0 if self.has_ended else self.times_stored**2 // 4
        has_settled = is_quiet and now - self.active_at > QUIET
        return now - self.changed_at > least + (0 if has_settled else LONGEST_WAIT)

    def show(self, is_in_view: bool) -> None:
        self._seconds += monotonic() - self._shown_at if self._shown_at else 0
        self._shown_at = monotonic() if is_in_view else None

    def touch(self) -> None:
        self.active_at = monotonic()
        self.changed_at = self.changed_at or self.active_at

    def add_part(self, url: str) -> None:
        if url not in self.parts:
            self.parts.add(url)
            self.touch()

    def end(self) -> None:
        self.show(False)
        self.touch()
        self.has_ended = True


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
