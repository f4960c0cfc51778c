"""A visit that is under way."""

from dataclasses import dataclass, field
from time import monotonic

from webkeep.model import clock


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
    version: int = 0
    """Once it has been stored."""
    is_new_version: bool = False
    changed_at: float | None = field(default_factory=monotonic)
    """When it first changed since it was stored."""
    active_at: float = field(default_factory=monotonic)
    has_ended: bool = False
    _seconds: float = 0
    _shown_at: float | None = None

    @property
    def seconds(self) -> float:
        return round(self._seconds + (monotonic() - self._shown_at if self._shown_at else 0), 1)

    @property
    def is_in_view(self) -> bool:
        return self._shown_at is not None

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
