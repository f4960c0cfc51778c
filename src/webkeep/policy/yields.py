"""When to stop fetching a pattern.

A page is *barren* if it brings nothing new. A link from a page with content is always followed, since a
reader would click it. Only links from barren pages can be parked, and only those count against a pattern.
The one exception is a maze, whose every page looks like content.
"""

from dataclasses import dataclass, replace

_PATIENCE = {1: 120, 2: 120, 3: 40, 4: 15}
"""Barren pages in a row, by the number of things that vary. The most is five years of months, each way."""
_FAMILY_PATIENCE, _TRIES_IN_A_BARREN_FAMILY = 200, 3
_WORTH_OF_A_FIND = 10
_LIGHT_PATIENCE = 12
_PATIENCE_IF_FINITE = 5000
_MOST_EARNED = 1000
_ENOUGH_TO_RANK = 4
_FIRST_MAZE_CHECK = 500
_MAZE_SAMPLE = 30


@dataclass
class Yield:
    """One pattern's record. All of it is evidence for the user, and is kept between runs."""

    pages: int = 0
    fruitful: int = 0
    """Pages that had something new, or that led to one that had."""
    streak: int = 0
    debt: int = 0
    """Like the streak, but a find pays off only a little of it."""
    longest_gap: int = 0
    """The longest streak that ended in a find."""
    fruitful_before: int | None = None
    """In an earlier crawl that parked it. Until it does better, it is only sampled."""
    is_finite: bool = False
    """The server knows where it ends: a made-up address was not found."""
    maze: str | None = None
    """How it gave itself away."""

    def note(self, is_fruitful: bool, is_aside: bool) -> None:
        self.pages += 1
        if is_fruitful:
            self.credit()
        elif is_aside:
            self.streak += 1
            self.debt += 1

    def credit(self) -> None:
        self.fruitful += self.fruitful < self.pages
        if self.debt:
            self.debt = max(self.debt - _WORTH_OF_A_FIND, 0)
        if self.streak:
            self.longest_gap, self.streak = max(self.longest_gap, self.streak), 0

    @property
    def is_lean(self) -> bool:
        return self.pages >= _ENOUGH_TO_RANK and self.fruitful * 3 < self.pages

    def is_spent(self, choices: int) -> bool:
        if self.is_finite:
            return self.streak >= _PATIENCE_IF_FINITE
        if self.fruitful_before is not None and self.fruitful <= self.fruitful_before:
            return self.streak >= _LIGHT_PATIENCE + 2 * self.longest_gap
        earned = min(max(4 * self.longest_gap * (choices <= 2), self.fruitful), _MOST_EARNED)
        return self.streak >= max(_PATIENCE[min(max(choices, 1), 4)], earned)

    @property
    def is_endless_maze(self) -> bool:
        return self.maze is not None and self.pages >= _MAZE_SAMPLE

    def drags_down(self, shape: "Yield", choices: int) -> bool:
        """Whether a barren family leaves no room for one of its shapes. A new one gets a few tries."""
        allowed = _FAMILY_PATIENCE if self.fruitful_before is None else _LIGHT_PATIENCE + 2 * self.longest_gap
        has_proved_itself = shape.fruitful > 1 and (choices <= 2 or not shape.is_lean)
        if self.debt < allowed or shape.is_finite or has_proved_itself:
            return False
        return shape.streak >= (_TRIES_IN_A_BARREN_FAMILY if self.debt < 2 * allowed or choices <= 2 else 0)

    def merged(self, theirs: "Yield", shared: "Yield") -> "Yield":
        """With what another worker has seen since both knew `shared`."""
        has_found = self.fruitful > shared.fruitful or self.streak < shared.streak
        return replace(
            self,
            pages=theirs.pages + self.pages - shared.pages,
            fruitful=theirs.fruitful + self.fruitful - shared.fruitful,
            streak=self.streak if has_found else theirs.streak + self.streak - shared.streak,
            debt=max(theirs.debt + self.debt - shared.debt, 0),
            longest_gap=max(self.longest_gap, theirs.longest_gap),
            is_finite=self.is_finite or theirs.is_finite,
            maze=self.maze or theirs.maze,
        )

    def for_a_later_crawl(self) -> "Yield":
        return Yield(longest_gap=self.longest_gap, fruitful_before=self.fruitful, maze=self.maze)


@dataclass
class Growth:
    """How fast a family's pages bring new links to more of their kind. On a finite site, that slows."""

    latest_rate: float = 0
    """Over the last whole stretch."""
    _pages: int = 0
    _found: int = 0
    _stretch_ends: int = _FIRST_MAZE_CHECK // 2

    def note(self, found: int) -> None:
        self._pages += 1
        self._found += found

    @property
    def feeds_itself(self) -> bool:
        return self._found >= 0.9 * self._pages

    def shows_no_end(self, pages: int) -> bool:
        """True only as a stretch ends in which it grew as fast as in the one before."""
        if pages < self._stretch_ends or not self._pages:
            return False
        earlier, feeds_itself = self.latest_rate, self.feeds_itself
        self.latest_rate = self._found / self._pages
        self._pages, self._found, self._stretch_ends = 0, 0, 2 * pages
        return feeds_itself and pages >= _FIRST_MAZE_CHECK and self.latest_rate >= 0.85 * earlier
