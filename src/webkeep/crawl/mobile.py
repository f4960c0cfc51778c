"""The crawl's probes for mobile versions: each seed, and a page from a few of its host's other sections."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.metadata import verdicts
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.messages import Fetched, Parsed, Probed, Ready
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.resources import Resources
from webkeep.crawl.state.facts import CrawlState, ProbeBegun, VerdictReached
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import Stop, Work
from webkeep.extract.document import Document
from webkeep.extract.response import HTML_TYPES
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import PENDING, Candidate, Discovery, Entry
from webkeep.mobile.finder import Finder, ProbeError
from webkeep.model import clock
from webkeep.model.devices import Device, phone_with, phones
from webkeep.model.exchange import Cause, Exchange, Failure, Request, Result, Zone, in_memory
from webkeep.model.links import PAGES, Kind
from webkeep.model.settings import Settings
from webkeep.model.verdict import Method, Reason, Verdict

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs

_PAGES_OF_A_HOST = 5
_AT_ONCE = 20
_PARTS_KEPT = 30
_PATIENCE = 120
_ANNOTATIONS = 1000


class Probe(NamedTuple):
    page: Entry
    annotation: str | None = None
    """The mobile URL that the page, or a sitemap, names for it."""


@dataclass(eq=False)
class CrawlWeb:
    """What the finder sees: the crawl's own captures where those will do."""

    _archive: Archive
    _fetcher: PoliteFetcher
    _resources: Resources
    _pipeline: Pipeline
    _tabs: Callable[[], Awaitable["Tabs | None"]]

    def __post_init__(self) -> None:
        self._parts: LRUCache[str, Document] = LRUCache(_PARTS_KEPT)

    async def page(self, request: Request) -> Result:
        try:
            result = await self._fetcher.fetch_if_allowed(request)
        except HostUnavailableError as error:
            return Result(None, Failure(Cause.NO_CONNECTION, str(error)))
        start = result.exchange and in_memory(result.exchange)
        if result.exchange:
            origin = Discovery(Kind.PAGE, device=request.device, hops="I")
            self._pipeline.put(Fetched(None, result, ended=clock.now(), origin=origin))
        return result._replace(exchange=start)

    async def part(self, url: str, reach: Zone) -> Document | None:
        """A site's pages share their scripts and style sheets, so the latest are kept."""
        if url not in self._parts:
            capture = await self._resources.capture_of(url, Discovery(Kind.ASSET, reach=reach), _PATIENCE)
            if capture and capture.status == 200:
                self._parts[url] = self._archive.document(capture)
        return self._parts.get(url)

    async def destination(self, url: str, device: Device | None, reach: Zone) -> str | None:
        if (tabs := await self._tabs()) is None:
            return None
        from webkeep.mobile.rendering import render

        rendering = await render(tabs, url, device, reach, self._as_captured)
        return urls.normalize(rendering.redirect or "") or url

    async def in_sitemap(self, url: str, reach: Zone) -> str | None:
        """The crawl reads the sitemaps anyway, and hands on what they say."""

    def stored(self, url: str) -> Result | None:
        if (capture := self._archive.find(url)) is None or capture.device:
            return None
        body = b"".join(self._archive.payload(capture)) if capture.size < 1 << 24 else b""
        exchange = Exchange(url, capture.time, b"", self._archive.head(capture), capture.status, body)
        return Result(exchange, zone=self._archive.zone_of(capture))

    async def _as_captured(self, request: Request) -> Result:
        """To see where a page goes, it needs only itself and its scripts."""
        if request.method != "GET" or await self.part(request.url, request.reach) is None:
            return Result(None)
        stored = self.stored(request.url)
        return stored if stored and stored.zone in (Zone.PUBLIC, request.reach) else Result(None)


@dataclass(eq=False)
class MobileProbes:
    _settings: Settings
    _seeds: Seeds
    _stores: Stores
    _state: CrawlState
    _web: CrawlWeb
    _pipeline: Pipeline
    _work: Work
    _stop: Stop

    def __post_init__(self) -> None:
        self._archive = self._stores.archive
        self._store = self._stores.store
        self._probes_pages = self._settings.mobile in ("auto", "always")
        self._seeds_by_section = {
            verdicts.section_of(url): url for url in self._seeds.urls if urls.is_http(url)
        }
        max_age = round(self._settings.mobile_max_age * clock.SECOND)
        self._fresh_since = min(self._stores.crawl.started, clock.now() - max_age)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self.unfinished = 0
        """Also those that a stop has kept from beginning."""

    def probe_seeds(self) -> None:
        """For `--mobile only`, where the probe of a seed comes first and says which phone to be."""
        for url, discovery, _ in self._seeds.candidates() if self._settings.mobile == "only" else ():
            self._begin(Entry(0, url, discovery))

    def probe_good_pages(self, host: str | None = None) -> None:
        """For those that an earlier run has fetched, or another node."""
        for page, _ in self._store.good_pages(host) if self._probes_pages else ():
            if self._choose(page):
                self._begin(page)

    def choose_among(self, batch: Sequence[Ready]) -> list[Probe]:
        """Before its commit, so that a node which follows its links knows that their section is taken."""
        parsed = [each for each in batch if isinstance(each, Parsed)] if self._probes_pages else []
        fetched = {each.fetched.entry.url for each in parsed if each.fetched.entry}
        probes = (probe for each in parsed for probe in self._pages_of(each))
        seeds_first = sorted(probes, key=lambda each: not each.page.discovery.is_seed)
        return [probe for probe in seeds_first if self._choose(*probe, fetched)]

    def begin(self, probes: Iterable[Probe]) -> None:
        """After the commit, since they read the page from the archive."""
        for probe in probes:
            self._begin(*probe)

    def catch_up(self, verdict: Verdict) -> None:
        """Another node has reached it. That may have died before it stored it, or others have not heard."""
        is_stored = verdicts.latest(self._archive, verdict.url, verdict.asked_as, verdict.time)
        self._pipeline.put(Probed(verdict, records=[] if is_stored else [verdicts.record_of(verdict)]))

    def _pages_of(self, parsed: Parsed) -> Iterator[Probe]:
        entry, result = parsed.fetched.entry, parsed.fetched.result
        found, scope = parsed.found, self._state.scope
        if entry is None or entry.discovery.device or result.status != 200 or found.redirect:
            return
        is_page = entry.discovery.kind in PAGES and parsed.media_type in HTML_TYPES
        if is_page and (entry.discovery.is_seed or scope.contains(entry.url)):
            yield Probe(entry)
        for url, mobile in islice(found.for_phones.items(), _ANNOTATIONS):
            if scope.contains(url := url or entry.url):
                depth, hops = entry.discovery.depth, entry.discovery.hops
                yield Probe(Entry(0, url, Discovery(Kind.PAGE, depth, reach=result.zone, hops=hops)), mobile)

    def _choose(self, page: Entry, annotation: str | None = None, fetched: Container[str] = ()) -> bool:
        """Unless enough is known of its part of the site. Naming a mobile version earns one more."""
        versions, is_seed = self._state.versions, page.discovery.is_seed
        host = urls.host_of(page.url)
        has_room = versions.probes_on(host) < _PAGES_OF_A_HOST
        if not (has_room or is_seed or annotation):
            return False
        section = verdicts.section_of(page.url)
        if annotation:
            is_known = (verdict := versions.verdicts.get(section)) and verdict.method is Method.SEPARATE
            section, is_wanted = f"{host} annotated", not is_known
        else:
            is_wanted = is_seed or not versions.is_on_a_mobile_site(page.url)
        if not is_wanted or versions.was_probed(section) or not urls.is_http(page.url):
            return False
        # A link from another site can overtake the seed, whose verdict alone speaks for its whole host.
        seed = None if is_seed else self._seeds_by_section.get(section)
        if (
            seed
            and seed not in fetched
            and (known := self._store.look_up(seed))
            and known[1].state in PENDING
        ):
            return False
        self._state.learn(ProbeBegun(page.url, section))
        return True

    def _begin(self, page: Entry, annotation: str | None = None) -> None:
        self.unfinished += 1
        if self._work.is_running and not self._stop.is_set:
            self._work.spawn(self._probe(page, annotation))

    async def _probe(self, page: Entry, annotation: str | None) -> None:
        agent, discovery = self._settings.mobile_user_agent, page.discovery
        verdict, records = verdicts.latest(self._archive, page.url, agent, self._fresh_since), []
        if not (verdict and verdict.method) or (annotation and verdict.method is not Method.SEPARATE):
            async with self._turns:
                verdict = await self._find(page, annotation)
            verdict.asked_as, verdict.time = agent, clock.now()
            records.append(verdicts.record_of(verdict))
        self._state.learn(VerdictReached(verdict.as_json(), discovery.is_seed))
        discovery = discovery._replace(device=phone_with(verdict.user_agent))
        url = verdict.final_url or verdict.url
        is_unqueued_seed = self._settings.mobile == "only" and discovery.is_seed
        candidates = [Candidate(page.url, discovery)] if is_unqueued_seed else []
        if verdict.method is Method.SEPARATE and verdict.mobile_url:
            # As the end of a redirect, it is saved even where it is out of scope.
            way_in = discovery._replace(is_seed=False, via=url, redirects=(url,), hops=discovery.hop("R"))
            candidates.append(Candidate(verdict.mobile_url, way_in))
        self.unfinished -= 1
        self._pipeline.put(Probed(verdict, candidates, records))

    async def _find(self, page: Entry, annotation: str | None) -> Verdict:
        devices = phones(self._settings.mobile_user_agent, self._settings.user_agent)
        first = self._web.stored(page.url) if page.id else None
        finder = Finder(self._web, None, devices, annotation)
        try:
            return await finder.find(page.url, page.discovery.reach, first)
        except ProbeError as error:
            return Verdict(page.url, Reason.ERROR, str(error), devices[0].user_agent)
