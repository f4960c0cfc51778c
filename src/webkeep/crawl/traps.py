"""Watches what each pattern of URLs yields, and parks those that have stopped."""

import re
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from webkeep import urls
from webkeep.frontier.entry import Entry, Standing
from webkeep.frontier.traps import BLOCKED, PARKED, Ruling, Trap, Traps
from webkeep.model import clock
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.policy.growth import overgrowth
from webkeep.policy.novelty import Newness, Noise, Novelty
from webkeep.policy.patterns import Pattern, Patterns, choices_of, covers, is_side_view
from webkeep.policy.yields import Growth, Yield

_MEASURED_AT_FIRST, _SAMPLED, _LARGE_PAGE = 8, 24, 60_000
_DOUBT = 12
"""So many pages of a host are measured after a barren one."""
_ends_in_a_number = re.compile(r"\d[^/]*/?$").search
_THIN_PAGES = 12
_MOST_SIBLINGS, _MOST_CHOICES = 12, 2
_WORTH_LISTING = 20
_EXAMPLES = 3
_MOST_WATCHED, _MOST_HOPES = 100_000, 20_000
_CREDITED_STEPS = 3


@dataclass(eq=False)
class Watched:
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


class Suspicion(NamedTuple):
    """A page whose pattern a probe should look into."""

    entry: Entry
    found: Findings
    shape: Watched
    family: Watched
    may_be_a_maze: bool = False
    is_spent: bool = False

    def is_shape_spent(self) -> bool:
        return self.shape.record.is_spent(choices_of(self.entry.url, self.shape.name))


class Hope(NamedTuple):
    """A barren page, which still earns credit if what it leads to has content."""

    pattern: Pattern
    via: str | None
    has_new_media: bool


class TrapWatch:
    def __init__(self, traps: Traps, crawl_id: int) -> None:
        self.novelty = Novelty()
        self.patterns = Patterns()
        self.suspicions: list[Suspicion] = []
        self.has_second_thoughts = True
        """Whether something that was parked may have been freed."""
        self._traps = traps
        self._crawl_id = crawl_id
        self._watched: dict[str, Watched] = {}
        self._unsaved: set[Watched] = set()
        self._hopes: OrderedDict[str, Hope] = OrderedDict()
        self._doubt: dict[str, int] = {}
        self._rulings = traps.rulings()
        self._has_mazes = False
        for trap in traps.stored():
            self._take_up(trap)

    def measures(self, entry: Entry, size: int) -> bool:
        """Reading a page's text costs more than finding its links, so what seems sound is only sampled."""
        pattern, url = self._pattern_of(entry), entry.url
        shape = self._watch(pattern.shape)
        shape.asked += 1
        is_doubted = self._doubt.get(urls.host_of(url)) or shape.record.streak or entry.standing.is_aside
        if is_doubted or "?" in url or pattern.shape == pattern.family:
            return True
        if shape.asked < shape.next_sample or (size > _LARGE_PAGE and shape.asked < _SAMPLED):
            return False
        is_early = shape.asked < _MEASURED_AT_FIRST and _ends_in_a_number(url)
        shape.next_sample = shape.asked + (1 if is_early else max(_SAMPLED, shape.asked // 4))
        return True

    def weigh(self, entry: Entry, found: Findings, digest: str | None) -> bool:
        """Says whether a page is barren. `digest` is None for an error or a redirect."""
        host, pattern = urls.host_of(entry.url), self._pattern_of(entry)
        shape, family = self._watch(pattern.shape), self._watch(pattern.family)
        newness = self._newness(entry, found, digest, shape)
        is_fruitful = newness > Newness.NONE
        for watched in {shape, family}:
            is_template = not watched.has_been_read and watched.record.streak > 0
            is_find = newness > (Newness.NONE if watched is shape else Newness.MIXTURE)
            self._note(watched, entry, is_find and not is_template)
            watched.has_been_read |= digest is not None
        if is_fruitful:
            self._credit(_source_of(entry), steps=_CREDITED_STEPS if newness > Newness.MIXTURE else 1)
        elif digest or found.redirect:
            self._hope(entry, found, shape)
        if digest:
            self._doubt[host] = max(self._doubt.get(host, 0) - 1, 0) if is_fruitful else _DOUBT
            self._suspect(Suspicion(entry, found, shape, family), newness)
        return newness <= Newness.MIXTURE

    def weigh_rendering(self, entry: Entry, found: Findings) -> bool:
        """Says whether a page is barren even once its scripts have run."""
        if "#" in entry.url:
            return self.weigh(entry, found, entry.url)
        newness = self._newness(entry, found, "", self._watch(self._pattern_of(entry).shape))
        if newness > Newness.MIXTURE:
            self._credit(entry.url)
        return entry.url in self._hopes

    def weigh_media(self, entry: Entry, digest: str) -> None:
        """Pages may differ in nothing but a picture."""
        hope = self._hopes.get(entry.standing.via or "")
        if self.novelty.is_new("", digest) and hope and hope.has_new_media:
            self._credit(entry.standing.via)

    def note_links(self, entry: Entry, links: list[str]) -> None:
        """Those of a page that the crawl had not met."""
        family = self._watch(self._pattern_of(entry).family)
        start = "//" + family.name.partition("*")[0]
        family.growth.note(sum(start in link for link in links))

    def is_lean(self, entry: Entry) -> bool:
        """Whether other pages should go first."""
        return self._watch(self._pattern_of(entry).shape).record.is_lean or is_side_view(entry.url)

    def refusal(self, url: str, standing: Standing) -> tuple[str, str] | None:
        """The reason not to fetch a URL, and its pattern. Only the user's word keeps out a page's parts."""
        for wildcard, ruling in self._rulings.items():
            if covers(wildcard, url, self.patterns.of(url)):
                return (BLOCKED, wildcard) if ruling is Ruling.BLOCKED else None
        parked = (
            (self._overgrown(url, standing) or self._spent(url, standing)) if standing.kind in PAGES else None
        )
        if parked is None:
            return None
        parked.is_parked = True
        self._unsaved.add(parked)
        return PARKED, parked.name

    def note_maze(self, suspicion: Suspicion, how: str) -> None:
        shape, family = suspicion.shape, suspicion.family
        maze = shape if shape.record.pages >= 0.9 * family.record.pages else family
        maze.record.maze, self._has_mazes = how, True

    def release(self, watched: Watched) -> None:
        if watched.is_parked:
            watched.is_parked, self.has_second_thoughts = watched.cause is not None, True
            self._unsaved.add(watched)

    def exchange_news(self) -> None:
        """Shows the user how the patterns stand, and takes up their rulings."""
        if self._unsaved:
            self._traps.save(map(self._as_trap, self._unsaved))
            self._unsaved = set()
        if (rulings := self._traps.rulings()) != self._rulings:
            self._rulings, self.has_second_thoughts = rulings, True

    def _overgrown(self, url: str, standing: Standing) -> Watched | None:
        if (cause := overgrowth(url, standing.is_aside)) is None:
            return None
        family = self._watch(self.patterns.of(url).family)
        family.cause, family.examples = cause, [*family.examples, url][-_EXAMPLES:]
        return family

    def _spent(self, url: str, standing: Standing) -> Watched | None:
        if not (standing.is_aside or self._has_mazes):
            return None
        pattern, via = self.patterns.of(url), standing.via
        shape, family = self._watch(pattern.shape), self._watch(pattern.family)
        for watched in (shape, family):
            if watched.record.is_endless_maze and via and watched.name in self.patterns.of(via):
                return watched
        if not standing.is_aside or self.novelty.knows(pattern.shape, via):  # The next page of a good list.
            return None
        choices = choices_of(url, shape.name)
        if shape.record.is_spent(choices):
            return shape
        return family if family is not shape and family.record.drags_down(shape.record, choices) else None

    def _newness(self, entry: Entry, found: Findings, digest: str | None, shape: Watched) -> Newness:
        url, host = entry.url, voice_of(entry)
        if digest is None or (digest and not self.novelty.is_new(host, digest)):
            return Newness.NONE
        if found.substance is None:
            return Newness.MUCH
        newness = self.novelty.weigh(host, found.substance, shape.noise)
        return Newness.NONE if newness is Newness.MIXTURE and _is_filtered_list(url, found) else newness

    def _note(self, watched: Watched, entry: Entry, is_fruitful: bool) -> None:
        watched.record.note(is_fruitful, entry.standing.is_aside)
        if is_fruitful and not watched.record.maze:
            self.release(watched)
        if not is_fruitful or len(watched.examples) < _EXAMPLES:
            watched.examples = [*watched.examples, entry.url][-_EXAMPLES:]
        if watched.record.pages >= _WORTH_LISTING or watched.is_parked:
            self._unsaved.add(watched)

    def _hope(self, entry: Entry, found: Findings, shape: Watched) -> None:
        media = sum(self.novelty.is_new("", url) for url in found.links.get(Kind.ASSET, ()))
        self._hopes[entry.url] = Hope(self._pattern_of(entry), _source_of(entry), media > shape.noise.media)
        if len(self._hopes) > _MOST_HOPES:
            self._hopes.popitem(last=False)

    def _credit(self, url: str | None, steps: int = _CREDITED_STEPS) -> None:
        """To the barren pages that led to a find: lists of links have no text of their own."""
        for step in range(steps):
            if (hope := self._hopes.pop(url or "", None)) is None:
                return
            if not step:
                self.novelty.is_new(hope.pattern.shape, url)
            self._watch(hope.pattern.shape).record.credit()
            for name in hope.pattern:
                self.release(self._watch(name))
            url = hope.via

    def _suspect(self, suspicion: Suspicion, newness: Newness) -> None:
        shape, family = suspicion.shape, suspicion.family
        if shape.record.streak and not shape.was_probed_on_parking and suspicion.is_shape_spent():
            shape.was_probed_on_parking = True
            self.suspicions.append(suspicion._replace(is_spent=True))
        if suspicion.found.substance is None or newness is Newness.NONE:
            return
        if newness < Newness.MUCH:
            shape.thin_pages += 1
            # One page in a few may be thin, but a run of them that feeds itself may be noise alone.
            if shape.thin_pages in (_THIN_PAGES, _THIN_PAGES**2) and family.growth.feeds_itself:
                self.suspicions.append(suspicion)
        if family.growth.shows_no_end(family.record.pages) and not (shape.record.maze or family.record.maze):
            self.suspicions.append(suspicion._replace(may_be_a_maze=True))

    def _pattern_of(self, entry: Entry) -> Pattern:
        entry.pattern = entry.pattern or self.patterns.of(entry.url)
        return entry.pattern

    def _watch(self, name: str) -> Watched:
        if name not in self._watched:
            if len(self._watched) >= _MOST_WATCHED:
                self._watched = {
                    name: each
                    for name, each in self._watched.items()
                    if each.record.pages > 2 or each.is_parked
                }
            self._watched[name] = Watched(name)
        return self._watched[name]

    def _take_up(self, trap: Trap) -> None:
        is_own, is_parked = trap.crawl_id == self._crawl_id, trap.state is Ruling.PARKED
        if is_own or (is_parked and not trap.cause):
            self.patterns.remember(trap.pattern)
            watched = self._watch(trap.pattern)
            watched.record = trap.record if is_own else trap.record.for_a_later_crawl()
            watched.examples, watched.is_parked = trap.examples, is_parked and is_own
            watched.cause = trap.cause
            self._has_mazes |= trap.record.maze is not None

    def _as_trap(self, watched: Watched) -> Trap:
        state = Ruling.PARKED if watched.is_parked else Ruling.WATCHED
        return Trap(
            watched.name, state, watched.cause, watched.record, watched.examples, self._crawl_id, clock.now()
        )


def voice_of(entry: Entry) -> str:
    """A phone's page is no less new for saying what the desktop's has."""
    return urls.host_of(entry.url) + " to phones" * bool(entry.standing.device)


def _source_of(entry: Entry) -> str | None:
    return entry.standing.trail[-1] if entry.standing.trail else entry.standing.via


def _is_filtered_list(url: str, found: Findings) -> bool:
    """It offers many variants of itself, or its address makes several choices at once."""
    address, _, query = url.partition("?")
    choices = query.count("=") + max(address.rstrip("/").count("/") - 5, 0)
    siblings = sum(link.startswith(address + "?") for links in found.links.values() for link in links)
    return choices > _MOST_CHOICES or siblings > _MOST_SIBLINGS
