"""Questions that the crawl puts to a suspect pattern. The answers are evidence, and are not archived."""

import math
from collections.abc import Callable

from webkeep import urls
from webkeep.crawl.prepare import examine
from webkeep.crawl.traps import Suspicion, TrapWatch, voice_of
from webkeep.crawl.worker import Worker
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.policy.novelty import Newness
from webkeep.policy.patterns import holds_date, made_up

_NOT_FOUND = (404, 410)


class Prober:
    """`is_unknown` says whether the crawl has never met a URL."""

    def __init__(
        self, watch: TrapWatch, fetcher: PoliteFetcher, worker: Worker, is_unknown: Callable[[str], bool]
    ) -> None:
        self._watch = watch
        self._fetcher = fetcher
        self._worker = worker
        self._is_unknown = is_unknown

    async def look_into(self, suspicion: Suspicion) -> None:
        try:
            if suspicion.is_spent:
                await self._before_parking(suspicion)
            else:
                again = await self._learn_noise(suspicion)
                if suspicion.may_be_a_maze and (how := await self._as_a_maze(suspicion, again)):
                    self._watch.note_maze(suspicion, how)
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
            self._watch.release(shape)

    async def _learn_noise(self, suspicion: Suspicion) -> Findings:
        url, first = suspicion.entry.url, suspicion.found
        _, again = await self._ask(suspicion, url)
        if first.substance is not None and again.substance is not None:
            noise = self._watch.novelty.noise_between(
                voice_of(suspicion.entry), first.substance, again.substance
            )
            noise.media = len({*again.links.get(Kind.ASSET, ())} - {*first.links.get(Kind.ASSET, ())})
            noise.labels |= suspicion.shape.noise.labels
            suspicion.shape.noise = noise
        return again

    async def _as_a_maze(self, suspicion: Suspicion, again: Findings) -> str | None:
        """Honest sites answer any address, or show random links. They do not invent pages that lead on."""
        before, after = self._own_links(suspicion, suspicion.found), self._own_links(suspicion, again)
        changed = after - before
        if (
            len(changed) > len(after) / 2
            and all(map(self._is_unknown, changed))
            and self._is_tree(suspicion, changed)
        ):
            return "a second fetch of a page gave other links"
        url = made_up(suspicion.entry.url)
        _, invented = await self._ask(suspicion, url)
        newness = self._watch.novelty.weigh(
            voice_of(suspicion.entry), invented.substance or [], suspicion.shape.noise
        )
        onward = self._own_links(suspicion, invented) - before - {url}
        if newness > Newness.MIXTURE and onward and all(map(self._is_unknown, onward)):
            return "it answered a made-up address with new text and new links"
        return None

    def _is_tree(self, suspicion: Suspicion, changed: set[str]) -> bool:
        """Random links into a finite site would now and then lead to a page that was known."""
        return math.isclose(suspicion.family.growth.latest_rate, len(changed), rel_tol=0.0005)

    def _own_links(self, suspicion: Suspicion, found: Findings) -> set[str]:
        links = (link for kind in PAGES for link in found.links.get(kind, ()))
        return {link for link in links if self._watch.patterns.of(link).family == suspicion.family.name}

    async def _ask(self, suspicion: Suspicion, url: str) -> tuple[int, Findings]:
        host, request = self._fetcher.host(urls.host_of(url)), suspicion.entry.request._replace(url=url)
        if await self._fetcher.refusal(host, request):
            return 0, Findings()
        result = await self._fetcher.fetch(host, request)
        try:
            found = await self._worker.call(examine, result.exchange) if result.exchange else None
        finally:
            result.discard()
        return result.status, found or Findings()
