"""What the detector keeps about a pattern, and about a page whose worth is still open."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from webkeep.frontier.entry import Entry
from webkeep.frontier.traps import Ruling, Trap
from webkeep.model import clock
from webkeep.model.links import PAGES, Findings
from webkeep.policy.growth import Growth
from webkeep.policy.novelty import Noise
from webkeep.policy.patterns import Pattern, choices_of
from webkeep.policy.yields import Yield


@dataclass(eq=False, slots=True)
class PatternStats:
    """A shape or a family."""

    name: str
    record: Yield = field(default_factory=Yield)
    noise: Noise = field(default_factory=Noise)
    growth: Growth = field(default_factory=Growth)
    examples: list[str] = field(default_factory=list)
    cause: str | None = None
    is_parked: bool = False
    has_been_read: bool = False
    """In this run. The first page shows the template, which is no find."""
    was_probed_on_parking: bool = False
    asked: int = 0
    next_sample: int = 0
    thin_pages: int = 0
    slight_views: int = 0
    saved: Yield = field(default_factory=Yield)
    """Its record as the catalog had it when that was last read or written."""

    def take_up(self, trap: Trap, is_own_crawl_s: bool) -> None:
        self.record = trap.record if is_own_crawl_s else trap.record.for_a_later_crawl()
        self.examples, self.cause = trap.examples, trap.cause
        if is_own_crawl_s:
            self.is_parked, self.saved = trap.state is Ruling.PARKED, replace(trap.record)

    def merge(self, trap: Trap) -> None:
        """Adds what others have seen meanwhile."""
        if not self.saved.pages and self.record.fruitful and trap.record.fruitful:
            # Each took the template for a find, which would end the other's streak.
            self.record.fruitful -= 1
        self.record, self.saved = self.record.merged(trap.record, self.saved), replace(trap.record)
        self.cause = self.cause or trap.cause
        self.is_parked |= trap.state is Ruling.PARKED and self.record.streak >= trap.record.streak

    def to_be_saved(self, crawl_id: int) -> Trap:
        state, self.saved = Ruling.PARKED if self.is_parked else Ruling.WATCHED, replace(self.record)
        return Trap(self.name, state, self.cause, self.record, self.examples, crawl_id, clock.now())

    @property
    def prefix(self) -> str:
        return "//" + self.name.partition("*")[0]

    @property
    def awaits_its_template(self) -> bool:
        return not self.has_been_read and self.record.streak > 0

    def importance(self) -> tuple[bool, int]:
        """For when some must be forgotten. One that comes up again starts afresh."""
        return self.is_parked, self.record.pages

    def links_among(self, found: Findings) -> set[str]:
        start = self.prefix
        return {link for kind in PAGES for link in found.links.get(kind, ()) if start in link}


class Suspicion(NamedTuple):
    """A page whose pattern a probe should look into."""

    entry: Entry
    found: Findings
    shape: PatternStats
    family: PatternStats
    may_be_a_maze: bool = False
    is_spent: bool = False

    def is_shape_spent(self) -> bool:
        return self.shape.record.is_spent(choices_of(self.entry.url, self.shape.name))


class Duplicate(NamedTuple):
    """A page that brought nothing new. It still earns credit if what it leads to has content."""

    pattern: Pattern
    via: str | None
    has_new_media: bool
    is_combination: bool = False
    is_rearranged: bool = False
    is_sign_in: bool = False
    """It asks for a password, and is word for word a page that came before."""
