"""Questions that the crawl puts to a suspect pattern. The answers are evidence, and are not archived."""

from dataclasses import dataclass

from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.parsing.tasks import examine
from webkeep.crawl.traps.detector import TrapDetector, corpus_of
from webkeep.crawl.traps.patterns import Suspicion
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.store import CrawlStore
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.policy.arguments import arguments_of
from webkeep.policy.novelty import Newness
from webkeep.policy.patterns import holds_date, made_up

_NOT_FOUND = (404, 410)
_TRIES = 4
"""A maze's page may happen to have no links."""


@dataclass(eq=False)
class TrapProber:
    _traps: TrapDetector
    _fetcher: PoliteFetcher
    _parser: ParserProcess
    _store: CrawlStore

    async def look_into(self, suspicion: Suspicion) -> None:
        try:
            if suspicion.is_spent:
                await self._before_parking(suspicion)
            else:
                again = await self._learn_noise(suspicion)
                if suspicion.may_be_a_maze and (how := await self._as_a_maze(suspicion, again)):
                    self._traps.note_maze(suspicion, how)
        except HostUnavailableError:
            pass  # The scheduler will find that out too.

    async def _before_parking(self, suspicion: Suspicion) -> None:
        """Looks for a reason to go on. A calendar may know where it ends, but that is centuries away."""
        shape, url = suspicion.shape, suspicion.entry.url
        if noise := shape.noise.lines:
            await self._learn_noise(suspicion)
            if shape.noise.lines < noise:
                shape.record.streak = 0
        if shape.name.count("*") <= 1 + ("?" not in url) and "**" not in shape.name and not holds_date(url):
            shape.record.is_finite = (await self._ask(suspicion, made_up(url)))[0] in _NOT_FOUND
        if not suspicion.is_shape_spent():
            self._traps.release(shape)

    async def _learn_noise(self, suspicion: Suspicion) -> Findings:
        url, first = suspicion.entry.url, suspicion.found
        _, again = await self._ask(suspicion, url)
        if first.fingerprint is not None and again.fingerprint is not None:
            corpus = corpus_of(suspicion.entry)
            noise = self._traps.novelty.noise_between(corpus, first.fingerprint, again.fingerprint)
            noise.media = len({*again.links.get(Kind.ASSET, ())} - {*first.links.get(Kind.ASSET, ())})
            noise.labels |= suspicion.shape.noise.labels
            suspicion.family.noise.labels |= noise.labels  # A footer's stopwatch is in every view.
            suspicion.shape.noise = noise
        return again

    async def _as_a_maze(self, suspicion: Suspicion, again: Findings) -> str | None:
        """Honest sites answer any address, or show random links. They do not invent pages that lead on."""
        if await self._changes_its_links(suspicion, again):
            return "a second fetch of a page gave other links"
        if await self._invents_pages(suspicion):
            return "it answered a made-up address with new text and new links"
        return None

    async def _changes_its_links(self, suspicion: Suspicion, again: Findings) -> bool:
        growth = suspicion.family.growth
        if not growth.is_tree:
            return False
        fixed = {*growth.menu, suspicion.entry.url, suspicion.entry.discovery.via}
        before = self._own_links(suspicion, suspicion.found) - fixed
        after = self._own_links(suspicion, again) - fixed
        for _ in range(_TRIES):
            if not after:
                _, again = await self._ask(suspicion, suspicion.entry.url)
                after = self._own_links(suspicion, again) - fixed
        changed, has_lost_most = after - before, len(before - after) > len(before) / 2
        return has_lost_most and bool(changed) and not any(map(self._store.look_up, changed))

    async def _invents_pages(self, suspicion: Suspicion) -> bool:
        url, known = suspicion.entry.url, self._own_links(suspicion, suspicion.found)
        for _ in range(_TRIES):
            _, invented = await self._ask(suspicion, url := made_up(url))
            if invented.fingerprint is None:
                return False
            corpus = corpus_of(suspicion.entry)
            weight = self._traps.novelty.weigh(corpus, invented.fingerprint, suspicion.shape.noise)
            if weight.newness <= Newness.MIXTURE:
                return False
            if onward := self._own_links(suspicion, invented) - known - {url}:
                # A list takes any value for a filter, and offers its other views with that value.
                value = arguments_of(url) - arguments_of(suspicion.entry.url)
                views = sum(not value.isdisjoint(arguments_of(link)) for link in onward)
                return views < len(onward) / 2 and not any(map(self._store.look_up, onward))
        return False

    def _own_links(self, suspicion: Suspicion, found: Findings) -> set[str]:
        links = (link for kind in PAGES for link in found.links.get(kind, ()))
        return {link for link in links if self._traps.patterns.of(link).family == suspicion.family.name}

    async def _ask(self, suspicion: Suspicion, url: str) -> tuple[int, Findings]:
        result = await self._fetcher.fetch_if_allowed(suspicion.entry.request._replace(url=url))
        try:
            found = await self._parser.call(examine, result.exchange) if result.exchange else None
        finally:
            result.discard()
        return result.status, found or Findings()
