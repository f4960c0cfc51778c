"""When to stop fetching a pattern.

A page is a *duplicate* if it brings nothing new. A stored field calls that barren. A link from a page with
content is always followed, since a reader would click it. Only links from duplicates can be parked, and only
those count against a pattern. The exceptions are a maze, whose every page looks like content, and a page that
is already archived under another return address.
"""

from dataclasses import dataclass, replace

_PATIENCE = {1: 120, 2: 120, 3: 40, 4: 15}
"""Duplicates in a row, by the number of things that vary. The most is five years of months, each way."""
_FAMILY_PATIENCE, _TRIES_IN_A_SPENT_FAMILY = 200, 3
_WORTH_OF_A_FIND = 10
_PATIENCE_WITH_COMBINATIONS = 30
_PATIENCE_WITH_WAYS_BACK = 3
_PAGES_THAT_PROVE = 5
_LIGHT_PATIENCE = 12
_PATIENCE_IF_FINITE = 5000
_MOST_EARNED = 1000
_ENOUGH_TO_RANK = 4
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
    barren_combinations: int = 0
    """The debt of those of a family's pages whose arguments had each been tried before."""
    fruitful_combinations: int = 0
    alike: int = 0
    """Different pages that were each the same under two return addresses."""
    unlike: int = 0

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

    def note_combination(self, is_fruitful: bool, is_sure: bool) -> None:
        """`is_sure` if it has new content, or links straight to some."""
        change = -_WORTH_OF_A_FIND if is_fruitful else 1
        self.barren_combinations = max(self.barren_combinations + change, 0)
        self.fruitful_combinations += is_sure

    @property
    def ignores_return_address(self) -> bool:
        return self.alike >= _PAGES_THAT_PROVE * (1 + self.unlike)

    @property
    def only_leads_back(self) -> bool:
        return self.streak >= _PATIENCE_WITH_WAYS_BACK and (self.fruitful <= 1 or self.is_lean)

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
        """Whether a spent family leaves no room for one of its shapes. A new one gets a few tries."""
        allowed = _FAMILY_PATIENCE if self.fruitful_before is None else _LIGHT_PATIENCE + 2 * self.longest_gap
        if self.debt < allowed or shape.has_proved_itself(choices):
            return False
        return shape.streak >= (_TRIES_IN_A_SPENT_FAMILY if self.debt < 2 * allowed or choices <= 2 else 0)

    def has_proved_itself(self, choices: int) -> bool:
        return self.is_finite or (self.fruitful > 1 and (choices <= 2 or not self.is_lean))

    def has_combined_enough(self, shape: "Yield", choices: int) -> bool:
        """Whether a family has stopped gaining by putting known arguments together in one of its shapes."""
        earned = min(self.fruitful_combinations**2, _MOST_EARNED)  # A few finds may be chance.
        if self.barren_combinations < _PATIENCE_WITH_COMBINATIONS + earned or shape.is_finite:
            return False
        return shape.is_lean or (choices > 2 and not shape.fruitful)

    def merged(self, theirs: "Yield", shared: "Yield") -> "Yield":
        """With what another node has seen since both knew `shared`."""
        has_found = self.fruitful > shared.fruitful or self.streak < shared.streak
        combined = theirs.barren_combinations + self.barren_combinations - shared.barren_combinations
        finds = self.fruitful_combinations - shared.fruitful_combinations
        return replace(
            self,
            pages=theirs.pages + self.pages - shared.pages,
            fruitful=theirs.fruitful + self.fruitful - shared.fruitful,
            streak=self.streak if has_found else theirs.streak + self.streak - shared.streak,
            debt=max(theirs.debt + self.debt - shared.debt, 0),
            longest_gap=max(self.longest_gap, theirs.longest_gap),
            is_finite=self.is_finite or theirs.is_finite,
            maze=self.maze or theirs.maze,
            barren_combinations=max(combined, 0),
            fruitful_combinations=theirs.fruitful_combinations + finds,
            alike=max(self.alike, theirs.alike),
            unlike=max(self.unlike, theirs.unlike),
        )

    def for_a_later_crawl(self) -> "Yield":
        return Yield(longest_gap=self.longest_gap, fruitful_before=self.fruitful, maze=self.maze)
