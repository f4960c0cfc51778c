"""Growth that gives a trap away: of a URL by itself, or of a family's links."""

import re
from collections import Counter
from dataclasses import dataclass

from webkeep import urls

_NESTED = re.compile(r"(?:https?(?::|%(?:25)*3a)(?:/|%(?:25)*2f))|%25(?:25)+", re.IGNORECASE)
_NESTED_QUERY = re.compile(r"(?:\?|%(?:25)*3f)[\w-]+(?:=|%(?:25)*3d)", re.IGNORECASE)
_FIRST_CHECK = 500
_PAGES_BEFORE_TRACKING, _MOST_TRACKED = 50, 1000


@dataclass(slots=True)
class Growth:
    """How fast a family's pages bring new links to more of their kind. On a finite site, that slows."""

    latest_rate: float = 0
    """Over the last whole stretch."""
    is_tree: bool = False
    """Whether in that stretch no link led to a known page by chance, as some do in any finite site."""
    menu: frozenset[str] = frozenset()
    """Known links that keep coming."""
    _repeated_once: frozenset[str] = frozenset()
    _repeats_too_many: bool = False
    _pages: int = 0
    _found: int = 0
    _stretch_ends: int = _FIRST_CHECK // 2

    def note(self, found: int) -> None:
        self._pages += 1
        self._found += found

    @property
    def tracks_repeats(self) -> bool:
        """Small families and ordinary ones are spared the work and the memory."""
        return self._pages >= _PAGES_BEFORE_TRACKING and self.feeds_itself and not self._repeats_too_many

    def note_repeats(self, links: set[str]) -> None:
        if not (links := links - self.menu):
            return
        self.menu |= links & self._repeated_once
        self._repeated_once ^= links
        if len(self.menu) + len(self._repeated_once) > _MOST_TRACKED:
            self.menu, self._repeated_once, self._repeats_too_many = frozenset(), frozenset(), True

    @property
    def feeds_itself(self) -> bool:
        return self._found >= 0.9 * self._pages

    def is_due(self, pages: int) -> bool:
        return pages >= self._stretch_ends and self._pages > 0

    def is_typical(self, links: set[str]) -> bool:
        """Whether a page has enough links to show how the family grows."""
        return len(links - self.menu) * self._pages >= self._found / 2

    def shows_no_end(self, pages: int) -> bool:
        """Ends a stretch, and says whether the family grew in it as fast as in the one before."""
        earlier, feeds_itself = self.latest_rate, self.feeds_itself
        self.latest_rate = self._found / self._pages
        self.is_tree = self.tracks_repeats and not self._repeated_once
        self._pages, self._found, self._stretch_ends = 0, 0, 2 * pages
        self._repeated_once, self._repeats_too_many = frozenset(), False
        return feeds_itself and pages >= _FIRST_CHECK and self.latest_rate >= 0.85 * earlier


def overgrowth(url: str, is_suspect: bool) -> str | None:
    """Honest sites have odd addresses too, so a link from a page with content has three times the room."""
    room = 1 if is_suspect else 3
    if url.count("/") < 2 + 3 * room and "?" not in url and "%" not in url and len(url) < 1000:
        return None
    path, query = urls.path_of(url), url.partition("?")[2]
    segments = [segment for segment in path.split("/") if not segment.isdigit()][1:]
    if len(segments) > 15 * room:
        return "its path is too deep"
    if max(Counter(segments).values(), default=0) >= 3 * room + (not is_suspect):
        return "its path repeats itself"
    if max(Counter(filter(None, query.split("&"))).values(), default=0) >= 3 * room:
        return "its query repeats itself"
    if max(len(_NESTED.findall(path + query)), len(_NESTED_QUERY.findall(query))) >= 2 * room:
        return "it holds addresses within addresses"
    return "it has grown too long" if len(url) > 1500 * room else None
