"""A visit that is under way."""

from dataclasses import dataclass, field
from time import monotonic

from webkeep.model import clock

QUIET, LONGEST_WAIT = 0.8, 10.0
"""Seconds without traffic after which a page has settled, and after which it is stored anyway."""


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
