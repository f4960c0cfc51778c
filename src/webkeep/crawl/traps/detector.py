"""Watches what each pattern of URLs yields, and parks those that have stopped."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from heapq import nlargest

from cachetools import FIFOCache

from webkeep import urls
from webkeep.crawl.traps.patterns import Duplicate, PatternStats, Suspicion
from webkeep.frontier.entry import Discovery, Entry
from webkeep.frontier.traps import BLOCKED, PARKED, Ruling, Trap, Traps
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.policy.arguments import (
    Choices,
    has_return_address,
    keeps_choices,
    narrows,
    resource_of,
    turns_the_page,
)
from webkeep.policy.growth import overgrowth
from webkeep.policy.novelty import Newness, Novelty, Weight, listing_of
from webkeep.policy.patterns import Patterns, choices_of, covers, is_side_view
from webkeep.policy.return_addresses import ReturnAddress, ReturnAddresses

_MEASURED_AT_FIRST, _SAMPLED, _LARGE_PAGE = 8, 24, 60_000
_DOUBT = 12
"""So many pages of a host are measured after a duplicate."""
_ends_in_a_number = re.compile(r"\d[^/]*/?$").search
_THIN_PAGES = 12
_SLIGHT_VIEWS = (1, 8, 64)
_WORTH_LISTING = 20
_EXAMPLES = 3
_MOST_WATCHED, _MOST_DUPLICATES, _MOST_DOUBTED = 100_000, 20_000, 10_000
_CREDITED_STEPS = 3
_URLS_IN_HAND = 4096


class TrapDetector:
    """With `is_shared`, other detectors read some of the crawl's pages and save what they have seen too."""

    def __init__(self, traps: Traps, crawl_id: int, is_shared: bool = False) -> None:
        self.novelty = Novelty()
        self.patterns = Patterns()
        self._traps = traps
        self._crawl_id = crawl_id
        self._is_shared = is_shared
        self._pattern_of = lru_cache(_URLS_IN_HAND)(self.patterns.of)
        self._watched: dict[str, PatternStats] = {}
        self._unsaved: set[PatternStats] = set()
        self._suspicions: list[Suspicion] = []
        self._duplicates: FIFOCache[str, Duplicate] = FIFOCache(_MOST_DUPLICATES)
        self._choices = Choices()
        self._return_addresses = ReturnAddresses()
        self._doubt: FIFOCache[str, int] = FIFOCache(_MOST_DOUBTED)
        self._rulings = traps.rulings()
        self._allowed: defaultdict[str, set[str]] = defaultdict(set)
        self._has_mazes = False
        self._has_freed = True

    def merge(self, stored: Iterable[Trap]) -> None:
        """Takes up what an earlier run or another detector has saved."""
        for trap in stored:
            is_own, watched = trap.crawl_id == self._crawl_id, self._watched.get(trap.pattern)
            if watched and is_own:
                watched.merge(trap)
            elif not watched and (is_own or (trap.state is Ruling.PARKED and not trap.cause)):
                self.patterns.remember(trap.pattern)
                self._watch(trap.pattern).take_up(trap, is_own)
            else:
                continue
            self._has_mazes |= trap.record.maze is not None

    def take_suspicions(self) -> list[Suspicion]:
        """Those that no probe has looked into."""
        taken, self._suspicions = self._suspicions, []
        return taken

    def take_return_addresses(self) -> list[tuple[str, ReturnAddress]]:
        """Those that were proved since the last call, each with its origin."""
        unsaved = self._return_addresses.unsaved
        return [unsaved.pop() for _ in range(len(unsaved))]

    def has_freed_any(self) -> bool:
        """Whether something that was parked or blocked may have been freed since the last call."""
        has_freed, self._has_freed = self._has_freed, False
        return has_freed

    def measures(self, entry: Entry, size: int) -> bool:
        """Reading a page's text costs more than finding its links, so what seems sound is only sampled."""
        pattern, url = self._pattern_of(entry.url), entry.url
        shape = self._watch(pattern.shape)
        shape.asked += 1
        is_doubted = self._doubt.get(urls.host_of(url)) or shape.record.streak or entry.discovery.is_aside
        if is_doubted or "?" in url or pattern.shape == pattern.family:
            return True
        family = self._watch(pattern.family)
        if family.growth.is_due(family.record.pages) and family.growth.feeds_itself:
            return True  # The check for a maze needs a page's text.
        # A small page makes as good a sample, so one is waited for.
        if shape.asked < shape.next_sample + _SAMPLED * (size > _LARGE_PAGE):
            return False
        is_early = shape.asked < _MEASURED_AT_FIRST and _ends_in_a_number(url)
        shape.next_sample = shape.asked + (1 if is_early else max(_SAMPLED, shape.asked // 4))
        return True

    def weigh(self, entry: Entry, found: Findings, digest: str | None) -> bool:
        """Says whether a page is a duplicate, with nothing new. An error or a redirect has no `digest`."""
        host, pattern, via = urls.host_of(entry.url), self._pattern_of(entry.url), entry.discovery.via
        if self._is_shared and via and entry.discovery.is_aside and via not in self._duplicates:
            source = self.patterns.of(via)  # Another node read it, and it still earns credit for a find.
            if not self.novelty.knows(source.shape, via):
                self._duplicates[via] = Duplicate(source, None, has_new_media=False)
        shape, family = self._watch(pattern.shape), self._watch(pattern.family)
        newness, is_rearranged, may_be_noise = self._weight(entry, found, digest)
        is_fruitful = newness > Newness.NONE
        is_combination = self._note_arguments(entry, found, newness)
        # A node's first sight of a template must not end the streak by way of the page before, either.
        is_credited = is_fruitful and not shape.awaits_its_template
        for watched in {shape, family}:
            is_find = newness > (Newness.NONE if watched is shape else Newness.MIXTURE)
            self._note(watched, entry, is_find and not watched.awaits_its_template)
            watched.has_been_read |= digest is not None
        if is_credited:
            self._credit(_source_of(entry), steps=_CREDITED_STEPS if newness > Newness.MIXTURE else 1)
        elif not is_fruitful and (digest or found.redirect):
            self._note_duplicate(entry, found, is_combination, is_rearranged)
        if digest:
            self._note_doubt(host, is_fruitful)
            self._suspect(Suspicion(entry, found, shape, family), newness, may_be_noise)
        return newness <= Newness.MIXTURE

    def weigh_rendering(self, entry: Entry, found: Findings) -> bool:
        """Says whether a page is a duplicate even once its scripts have run."""
        if "#" in entry.url:
            return self.weigh(entry, found, entry.url)
        if self._weight(entry, found, "").newness > Newness.MIXTURE:
            self._credit(entry.url)
        return self.is_duplicate(entry.url)

    def is_duplicate(self, url: str) -> bool:
        """Whether a page that was lately weighed has brought nothing so far."""
        return url in self._duplicates

    def weigh_media(self, entry: Entry, digest: str) -> None:
        """Pages may differ in nothing but a picture."""
        duplicate = self._duplicates.get(entry.discovery.via or "")
        if self.novelty.is_new("", digest) and duplicate and duplicate.has_new_media:
            self._credit(entry.discovery.via)

    def note_links(self, entry: Entry, found: Findings, new: list[str]) -> None:
        """`new` are the links of a page that the crawl had not met."""
        family = self._watch(self._pattern_of(entry.url).family)
        start = family.prefix
        family.growth.note(sum(start in link for link in new))
        if family.growth.tracks_repeats:
            family.growth.note_repeats(family.links_among(found) - {*new, entry.url, entry.discovery.via})

    def should_wait(self, entry: Entry) -> bool:
        """Whether other pages should go first after all. A list is read to its end before it is narrowed."""
        url, discovery, via = entry.url, entry.discovery, entry.discovery.via
        if discovery.is_lean or discovery.is_seed or discovery.kind is not Kind.PAGE:
            return False
        is_lean = self._watch(self._pattern_of(url).shape).record.is_lean
        return is_lean or is_side_view(url) or narrows(url, via) or has_return_address(url, via)

    def is_view(self, url: str) -> bool:
        """Whether a page that was fetched should leave the browser to others first."""
        return is_side_view(url) or ("?" in url and self.is_duplicate(url))

    def is_rearranged(self, url: str) -> bool:
        """Whether a page only listed known records, so that its controls would only arrange them again."""
        return url in self._duplicates and self._duplicates[url].is_rearranged

    def refusal(self, url: str, discovery: Discovery) -> tuple[str, str] | None:
        """Why not to fetch a URL, and its pattern. A requisite is refused only if the user blocks it."""
        for wildcard, (ruling, most) in self._rulings.items():
            if covers(wildcard, url, self.patterns.of(url)):
                if ruling is Ruling.BLOCKED:
                    return BLOCKED, wildcard
                return (
                    None
                    if discovery.kind not in PAGES or self._has_room(wildcard, most, url)
                    else (PARKED, wildcard)
                )
        if discovery.kind not in PAGES:
            return None
        parked = self._overgrown(url, discovery) or self._spent(url, discovery)
        if parked is None:
            return None
        parked.is_parked = True
        self._unsaved.add(parked)
        return PARKED, parked.name

    def note_maze(self, suspicion: Suspicion, how: str) -> None:
        shape, family = suspicion.shape, suspicion.family
        maze = shape if shape.record.pages >= 0.9 * family.record.pages else family
        maze.record.maze, self._has_mazes = how, True

    def release(self, watched: PatternStats) -> None:
        if watched.is_parked:
            watched.is_parked, self._has_freed = watched.cause is not None, True
            self._unsaved.add(watched)

    def exchange_news(self) -> None:
        """Shows the user how the patterns stand, and takes up their rulings."""
        if self._unsaved:
            # Two that save at the same moment lose a few counts, which only delays a verdict.
            if self._is_shared:
                self.merge(self._traps.named([each.name for each in self._unsaved]))
            self._traps.save([each.to_be_saved(self._crawl_id) for each in self._unsaved])
            self._unsaved = set()
        if (rulings := self._traps.rulings()) != self._rulings:
            self._rulings, self._has_freed = rulings, True

    def _has_room(self, wildcard: str, most: int | None, url: str) -> bool:
        allowed = self._allowed[wildcard]
        if most and len(allowed) < most:
            allowed.add(url)
        return not most or url in allowed

    def _overgrown(self, url: str, discovery: Discovery) -> PatternStats | None:
        if (cause := overgrowth(url, discovery.is_aside)) is None:
            return None
        family = self._watch(self.patterns.of(url).family)
        family.cause, family.examples = cause, [*family.examples, url][-_EXAMPLES:]
        return family

    def _spent(self, url: str, discovery: Discovery) -> PatternStats | None:
        if not (discovery.is_aside or self._has_mazes or self._return_addresses.has_rule):
            return None
        pattern, via = self.patterns.of(url), discovery.via
        shape, family = self._watch(pattern.shape), self._watch(pattern.family)
        for watched in (shape, family):
            if watched.record.is_endless_maze and via and watched.name in self.patterns.of(via):
                return watched
        if self._return_addresses.is_duplicate(url, via, shape.record):
            return shape
        if not discovery.is_aside or self.novelty.knows(pattern.shape, via):  # The next page of a good list.
            return None
        choices = choices_of(url, shape.name)
        if shape.record.is_spent(choices):
            return shape
        if self._choices.is_second_step(url, via, shape.name):
            return None
        if via and "?" in url and not self.novelty.knows(self.patterns.of(via).shape, via):
            if shape.record.only_leads_back and self._leads_back(url, via):
                return shape
            has_enough = family.record.has_combined_enough(shape.record, choices)
            is_paging = shape.record.has_proved_itself(choices) and turns_the_page(url, via)
            if has_enough and not is_paging and self._choices.is_combination(url, via, family.name):
                return family
        return family if family is not shape and family.record.drags_down(shape.record, choices) else None

    def _leads_back(self, url: str, via: str) -> bool:
        duplicate = self._duplicates.get(via)
        return bool(duplicate and duplicate.is_sign_in) or has_return_address(url, via)

    def _weight(self, entry: Entry, found: Findings, digest: str | None) -> Weight:
        url, host, via = entry.url, corpus_of(entry), entry.discovery.via or ""
        if digest is None or (digest and not self.novelty.is_new(host, digest)):
            return Weight(Newness.NONE)
        if found.fingerprint is None:
            return Weight(Newness.MUCH)
        if not found.fingerprint.is_markup and self._is_export(url, via):
            return Weight(Newness.NONE)
        if listing := listing_of(url, found):
            self.novelty.is_new(url.partition("?")[0], "is a list")
        shape, family = map(self._watch, self._pattern_of(entry.url))
        noise = replace(shape.noise, labels=shape.noise.labels | family.noise.labels)
        return self.novelty.weigh(host, found.fingerprint, noise, listing)

    def _is_export(self, url: str, via: str) -> bool:
        """Whether a file holds a list's records in another format, by its extension or by its link."""
        address, _, query = url.partition("?")
        has_other_extension = bool(query) and not self.novelty.knows(address, "is a list")
        if has_other_extension and self.novelty.lists_records(resource_of(url)):
            return True
        return self.is_rearranged(via) and keeps_choices(url, via)

    def _note_arguments(self, entry: Entry, found: Findings, newness: Newness) -> bool:
        """Says whether the page only combines known ones, and was reached through a duplicate."""
        url, discovery = entry.url, entry.discovery
        if "?" not in url:
            return False
        shape, family = map(self._watch, self._pattern_of(entry.url))
        is_combination = discovery.is_aside and self._choices.is_combination(url, discovery.via, family.name)
        if is_combination:
            family.record.note_combination(newness > Newness.NONE, newness > Newness.MIXTURE)
        self._choices.note(url, family.name, shape.name)
        if found.fingerprint and not discovery.device:
            self._return_addresses.compare(url, discovery.via, _content_of(found), shape.name, shape.record)
        return is_combination

    def _note(self, watched: PatternStats, entry: Entry, is_fruitful: bool) -> None:
        watched.record.note(is_fruitful, entry.discovery.is_aside)
        if is_fruitful and not watched.record.maze:
            self.release(watched)
        if not is_fruitful or len(watched.examples) < _EXAMPLES:
            watched.examples = [*watched.examples, entry.url][-_EXAMPLES:]
        if watched.record.pages >= _WORTH_LISTING or watched.is_parked:
            self._unsaved.add(watched)

    def _note_doubt(self, host: str, is_fruitful: bool) -> None:
        left = self._doubt.pop(host, 0) - 1
        if not is_fruitful or left > 0:
            self._doubt[host] = left if is_fruitful else _DOUBT

    def _note_duplicate(
        self, entry: Entry, found: Findings, is_combination: bool, is_rearranged: bool
    ) -> None:
        pattern = self._pattern_of(entry.url)
        media = sum(self.novelty.is_new("", url) for url in found.links.get(Kind.ASSET, ()))
        has_new_media = media > self._watch(pattern.shape).noise.media
        asks_for_password = found.fingerprint is not None and found.fingerprint.asks_for_password
        is_sign_in = asks_for_password and not self.novelty.is_new(corpus_of(entry), _content_of(found))
        self._duplicates[entry.url] = Duplicate(
            pattern, _source_of(entry), has_new_media, is_combination, is_rearranged, is_sign_in
        )

    def _credit(self, url: str | None, steps: int = _CREDITED_STEPS) -> None:
        """Credits the duplicates that led to new content, since lists of links have no text of their own."""
        for step in range(steps):
            if (duplicate := self._duplicates.pop(url or "", None)) is None:
                return
            if not step:
                self.novelty.is_new(duplicate.pattern.shape, url)
            self._watch(duplicate.pattern.shape).record.credit()
            if duplicate.is_combination:
                self._watch(duplicate.pattern.family).record.note_combination(True, not step and steps > 1)
            for name in duplicate.pattern:
                self.release(self._watch(name))
            url = duplicate.via

    def _suspect(self, suspicion: Suspicion, newness: Newness, may_be_noise: bool) -> None:
        shape, family = suspicion.shape, suspicion.family
        if shape.record.streak and not shape.was_probed_on_parking and suspicion.is_shape_spent():
            shape.was_probed_on_parking = True
            self._suspicions.append(suspicion._replace(is_spent=True))
        if suspicion.found.fingerprint is None or newness is Newness.NONE:
            return
        if may_be_noise:  # Each view that is taken for content costs all of its links, so this cannot wait.
            family.slight_views += 1
            if family.slight_views in _SLIGHT_VIEWS:
                self._suspicions.append(suspicion)
        if newness < Newness.MUCH:
            shape.thin_pages += 1
            # One page in a few may be thin, but a run of them that feeds itself may be noise alone.
            if shape.thin_pages in (_THIN_PAGES, _THIN_PAGES**2) and family.growth.feeds_itself:
                self._suspicions.append(suspicion)
        growth, pages = family.growth, family.record.pages
        if not (growth.is_due(pages) and growth.is_typical(family.links_among(suspicion.found))):
            return
        # A maze's pages look like content. Duplicates that multiply are views, with records among them.
        is_suspect = growth.shows_no_end(pages) and not family.record.is_lean
        if is_suspect and not (shape.record.maze or family.record.maze):
            self._suspicions.append(suspicion._replace(may_be_a_maze=True))

    def _watch(self, name: str) -> PatternStats:
        if name not in self._watched:
            if len(self._watched) >= _MOST_WATCHED:
                kept = nlargest(_MOST_WATCHED // 2, self._watched.values(), key=PatternStats.importance)
                self._watched = {each.name: each for each in kept}
            self._watched[name] = PatternStats(name)
        return self._watched[name]


def corpus_of(entry: Entry) -> str:
    """Names the pages that it is compared with. A phone's page is no duplicate of the desktop's."""
    return urls.host_of(entry.url) + " to phones" * bool(entry.discovery.device)


def _source_of(entry: Entry) -> str | None:
    return entry.discovery.redirects[-1] if entry.discovery.redirects else entry.discovery.via


def _content_of(found: Findings) -> int:
    """Its text and all that it embeds."""
    parts = (link for kind in (Kind.ASSET, Kind.FRAME) for link in found.links.get(kind, ()))
    return hash((found.fingerprint and found.fingerprint.checksum, *parts))
