"""The crawl's probes for mobile versions: each seed, and a page from a few of its host's other sections."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.metadata import verdicts
from webkeep.crawl.messages import Visit
from webkeep.crawl.mobile.versions import Versions
from webkeep.crawl.pipeline import Pipeline
from webkeep.extract.document import Document
from webkeep.extract.response import HTML_TYPES
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import PENDING, Candidate, Discovery, Entry
from webkeep.frontier.store import Frontier
from webkeep.mobile.finder import Finder, ProbeError
from webkeep.model import clock
from webkeep.model.devices import Device, phone_with, phones
from webkeep.model.exchange import Cause, Exchange, Failure, Request, Result, Zone, in_memory
from webkeep.model.links import PAGES, Kind
from webkeep.model.settings import Settings
from webkeep.model.verdict import Method, Reason, Verdict
from webkeep.policy.scope import Scope

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs

_PAGES_OF_A_HOST = 5
_AT_ONCE = 20
_REDIRECTS, _PARTS_KEPT = 5, 30
_PATIENCE, _POLL = 120, 0.05
_ANNOTATIONS = 1000


class CrawlWeb:
    """What the finder sees: the crawl's own captures where those will do."""

    def __init__(
        self,
        archive: Archive,
        frontier: Frontier,
        fetcher: PoliteFetcher,
        pipeline: Pipeline,
        tabs: Callable[[], Awaitable["Tabs | None"]],
    ) -> None:
        self.archive = archive
        self.pipeline = pipeline
        self._frontier = frontier
        self._fetcher = fetcher
        self._tabs = tabs
        self._parts: dict[str, Document] = {}

    async def page(self, request: Request) -> Result:
        try:
            result = await self._fetcher.fetch_if_allowed(request)
        except HostUnavailableError as error:
            return Result(None, Failure(Cause.NO_CONNECTION, str(error)))
        start = result.exchange and in_memory(result.exchange)
        if result.exchange:
            self.pipeline.put(Visit(None, result))
        return result._replace(exchange=start)

    def is_pending(self, url: str) -> bool:
        known = self._frontier.look_up(url)
        return known is not None and known[1].state in PENDING

    async def part(self, url: str, reach: Zone) -> Document | None:
        """A site's pages share their scripts and style sheets, so the latest are kept."""
        if url not in self._parts and (document := await self._captured(url)):
            self._parts = dict(list(self._parts.items())[-_PARTS_KEPT:]) | {url: document}
        return self._parts.get(url)

    async def _captured(self, url: str) -> Document | None:
        for _ in range(_REDIRECTS):
            deadline = monotonic() + _PATIENCE
            while (known := self._frontier.look_up(url)) and known[1].state in PENDING:
                is_stuck = (
                    known[0].discovery.kind in PAGES or self._fetcher.host(urls.host_of(url)).unavailable
                )
                if is_stuck or monotonic() > deadline:
                    return None
                await asyncio.sleep(_POLL)
            capture = self.archive.find(url) if known and known[1].status else None
            if capture is None or not capture.location:
                return self.archive.document(capture) if capture and capture.status == 200 else None
            url = capture.location
        return None

    async def destination(self, url: str, device: Device | None, reach: Zone) -> str | None:
        if (tabs := await self._tabs()) is None:
            return None
        from webkeep.mobile.rendering import render

        rendering = await render(tabs, url, device, reach, self._as_captured)
        return urls.normalize(rendering.redirect or "") or url

    async def in_sitemap(self, url: str, reach: Zone) -> str | None:
        """The crawl reads the sitemaps anyway, and hands on what they say."""

    def stored(self, url: str) -> Result | None:
        if (capture := self.archive.find(url)) is None or capture.device:
            return None
        body = b"".join(self.archive.payload(capture)) if capture.size < 1 << 24 else b""
        exchange = Exchange(url, capture.time, b"", self.archive.head(capture), capture.status, body)
        return Result(exchange, zone=self.archive.zone_of(capture))

    async def _as_captured(self, request: Request) -> Result:
        """To see where a page goes, it needs only itself and its scripts."""
        if request.method != "GET" or await self.part(request.url, request.reach) is None:
            return Result(None)
        stored = self.stored(request.url)
        return stored if stored and stored.zone in (Zone.PUBLIC, request.reach) else Result(None)


class MobileProbes:
    """`on_verdict` is told of each, with the leads that it opens."""

    def __init__(
        self,
        web: CrawlWeb,
        seeds: Iterable[str],
        versions: Versions,
        settings: Settings,
        began: int,
        on_verdict: Callable[[Verdict, list[Candidate]], None],
    ) -> None:
        self.unfinished = 0
        self.asked: dict[str, str] = {}
        """The sections that have had a probe, and their hosts."""
        self._web = web
        self._seeds = {verdicts.section_of(url): url for url in seeds if urls.is_http(url)}
        self._versions = versions
        self._settings = settings
        self._fresh_since = min(began, clock.now() - round(settings.mobile_max_age * clock.SECOND))
        self._on_verdict = on_verdict
        self._probed: Counter[str] = Counter()
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def wants(self, page: Entry, is_annotated: bool = False) -> bool:
        """Says so only once. A page that names its own mobile version is worth one more probe."""
        host, section = urls.host_of(page.url), verdicts.section_of(page.url)
        if is_annotated:
            is_known = (verdict := self._versions.verdicts.get(section)) and verdict.method is Method.SEPARATE
            section, is_wanted = f"{host} annotated", not is_known
        else:
            is_wanted = self._probed[host] < _PAGES_OF_A_HOST and not self._versions.is_on_a_mobile_site(
                page.url
            )
            is_wanted |= page.discovery.is_seed
        if not is_wanted or section in self.asked:
            return False
        # A link from another site can overtake the seed, whose verdict alone speaks for its whole host.
        if not page.discovery.is_seed and (seed := self._seeds.get(section)) and self._web.is_pending(seed):
            return False
        self.asked[section] = host
        self._probed[host] += 1
        self.unfinished += 1
        return True

    def note_probed(self, section: str, host: str) -> None:
        """By another worker."""
        self._probed[host] += section not in self.asked
        self.asked[section] = host

    async def probe(self, page: Entry, annotation: str | None = None) -> None:
        agent = self._settings.mobile_user_agent
        verdict = verdicts.latest(self._web.archive, page.url, agent, self._fresh_since)
        if not (verdict and verdict.method) or (annotation and verdict.method is not Method.SEPARATE):
            async with self._turns:
                verdict = await self._find(page, annotation)
            verdict.asked_as, verdict.time = agent, clock.now()
            self._web.pipeline.put(Visit(None, Result(None), records=[verdicts.record_of(verdict)]))
        candidates = list(filter(None, [self._versions.adopt(verdict, page)]))
        if self._settings.mobile == "only" and page.discovery.is_seed:
            candidates.insert(
                0, Candidate(page.url, page.discovery._replace(device=phone_with(verdict.user_agent)))
            )
        self.unfinished -= 1
        self._on_verdict(verdict, candidates)

    async def _find(self, page: Entry, annotation: str | None) -> Verdict:
        devices = phones(self._settings.mobile_user_agent, self._settings.user_agent)
        first = self._web.stored(page.url) if page.id else None
        try:
            return await Finder(self._web, None, devices, annotation).find(
                page.url, page.discovery.reach, first
            )
        except ProbeError as error:
            return Verdict(page.url, Reason.ERROR, str(error), devices[0].user_agent)


def pages_to_probe(visit: Visit, scope: Scope) -> Iterator[tuple[Entry, str | None]]:
    """Each with the mobile URL that it, or a sitemap, names for it."""
    entry, found = visit.entry, visit.found
    if entry is None or entry.discovery.device or visit.result.status != 200 or found.redirect:
        return
    if (
        entry.discovery.kind in PAGES
        and visit.media_type in HTML_TYPES
        and (entry.discovery.is_seed or scope.contains(entry.url))
    ):
        yield entry, None
    for url, mobile in islice(
        ((url or entry.url, mobile) for url, mobile in found.for_phones.items()), _ANNOTATIONS
    ):
        if scope.contains(url):
            yield Entry(0, url, Discovery(Kind.PAGE, entry.discovery.depth, reach=visit.result.zone)), mobile
