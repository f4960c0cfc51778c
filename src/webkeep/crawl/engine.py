"""The parts of a crawl, wired together. What to start with and when to stop is for its owner to say."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING

from webkeep import urls
from webkeep.archive.packing import Packed
from webkeep.crawl.block_pages import BlockWatch
from webkeep.crawl.candidates import Follower
from webkeep.crawl.disposition import Ledger
from webkeep.crawl.fetching import Courier
from webkeep.crawl.ground import Ground
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Visit
from webkeep.crawl.mobile.probes import CrawlWeb, MobileProbes, pages_to_probe
from webkeep.crawl.mobile.versions import Versions
from webkeep.crawl.parser_process import ParserProcess
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.recrawl.revisits import Revisits
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.traps.probes import TrapProber
from webkeep.fetch.client import Client
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Candidate, Entry
from webkeep.model.devices import Device, mark_of
from webkeep.model.errors import NoBrowserError
from webkeep.model.exchange import Exchange, Result
from webkeep.model.settings import Settings
from webkeep.model.verdict import Verdict
from webkeep.replay import rules

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs
    from webkeep.crawl.render.renderer import Renderer

_TICK, _LAST_COMMITS = 0.1, 3


class Crawler:
    def __init__(
        self,
        seeds: Seeds,
        settings: Settings,
        sign_in: SignIn,
        ground: Ground,
        workers: Sequence[ParserProcess],
        notify: Callable[[str], None],
    ) -> None:
        self.seeds, self.settings, self.sign_in, self.ground = seeds, settings, sign_in, ground
        self.workers = workers
        self.client = Client(settings, seeds.credentials, ground.writer.spool)
        self.client.has_one_jar = sign_in.is_signed_in
        self.client.add_cookies(sign_in.cookies)
        self.fetcher = fetcher = PoliteFetcher(
            self.client, settings, self._keep, notify, ground.hosts, sign_in.revealed
        )
        revisits = Revisits(ground.archive, ground.crawl.started, settings)
        blocks = BlockWatch(fetcher, settings.retry_wait, notify, self._disown)
        self.courier = Courier(fetcher, revisits, blocks, sign_in)
        self.versions = Versions(ground.scope, settings)
        self.follower = Follower(
            *(ground.scope, settings, sign_in, ground.traps, self.versions),
            awaits_sitemaps=revisits.skips_what_is_fresh,
            named_sitemaps=fetcher.sitemaps,
            notify=notify,
        )
        self.ledger = Ledger(
            ground, self.follower, seeds, settings, sign_in, self.versions, revisits.is_recrawl
        )
        self.pipeline = Pipeline(
            workers, ground.writer, self._commit, settings.keep_secrets, sign_in, ground.traps.measures
        )
        self.scheduler = Scheduler(
            ground.frontier,
            fetcher,
            self.pipeline,
            ground.budget,
            sign_in,
            self.courier,
            self.follower,
            self._on_idle,
        )
        web = CrawlWeb(ground.archive, ground.frontier, fetcher, self.pipeline, self._running_tabs)
        self.mobile = MobileProbes(web, seeds.urls, self.versions, settings, ground.crawl.started, self.apply)
        self.browsing: Renderer | None = None
        self.changed = asyncio.Event()
        self.may_bring_pages: Callable[[], bool] = lambda: self.is_fetching
        """Until it says no, the browser does not wind up."""
        self._prober = TrapProber(
            ground.traps, fetcher, workers[-1], lambda url: not ground.frontier.look_up(url)
        )
        self._tabs: Tabs | None = None
        self._mistaken: list[tuple[str, str | None]] = []
        self._group = asyncio.TaskGroup()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def is_fetching(self) -> bool:
        return not self.scheduler.is_idle or self.pipeline.uncommitted > 0

    @property
    def is_rendering(self) -> bool:
        return self.browsing is not None and not self.browsing.is_idle

    @asynccontextmanager
    async def running(self, hosts: Iterable[str] = ()) -> AsyncIterator[None]:
        """`hosts` have work waiting. On leaving, requests are cut off and their answers committed."""
        try:
            async with self._group as group:
                storing = group.create_task(self.pipeline.run())
                self._tasks.append(group.create_task(self.scheduler.run(hosts)))
                await asyncio.sleep(0)
                yield
                was_stopped, self.ground.budget.closed = self.ground.budget.closed, True
                while running := [task for task in self._tasks if task.cancel()]:
                    await asyncio.wait(running, timeout=_TICK)
                # What a stalled parser holds past this stays pending, and is fetched again on resuming.
                deadline = monotonic() + (_LAST_COMMITS if was_stopped else math.inf)
                while self.pipeline.uncommitted and monotonic() < deadline:
                    await self.pipeline.next_commit()
                storing.cancel()
        except ExceptionGroup as errors:
            raise _first_of(errors) from None
        finally:
            if self._tabs:
                await self._tabs.close()
            await self.client.close()

    async def tick(self) -> None:
        """Returns when something has run dry, or else in a moment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK):
                await self.changed.wait()
        self.changed.clear()

    def reopen(self) -> None:
        """Queues the seeds, and what earlier runs left undone."""
        frontier, renders = self.ground.frontier, self.ground.renders
        frontier.reopen()
        renders.reopen()
        if self.sign_in.plays_on_seeds:  # The session that it made ended with the last run.
            seeds = [*self.seeds.urls, *(entry.url for entry in frontier.moved_seeds())]
            self.sign_in.awaited.update(filter(renders.redo, seeds))
        self._add(self.seeds.candidates() if self.settings.mobile != "only" else [])

    def recall(self, canary: Entry) -> None:
        """Brings back what was learnt of a host that answered this entry well."""
        host, url = self.fetcher.host(urls.host_of(canary.url)), canary.url
        host.known_good = canary.request
        self.courier.session.remember(host, canary.request)
        for session_id in rules.session_ids(self.ground.archive, url, self.ground.crawl.started):
            self.follower.session_ids.adopt(urls.origin_of(url), session_id)

    def probe_seeds(self) -> None:
        """For `--mobile only`, where the probe of a seed comes first and says which phone to be."""
        for candidate in self.seeds.candidates():
            self.mobile.unfinished += 1
            self.scheduler.spawn(self.mobile.probe(Entry(0, candidate.url, candidate.discovery)))

    def probe(self, page: Entry, annotation: str | None = None) -> None:
        """For a mobile version, unless enough is known of its part of the site."""
        is_wanted = urls.is_http(page.url) and self.mobile.wants(page, annotation is not None)
        if is_wanted and not self.ground.budget.closed:
            self.scheduler.spawn(self.mobile.probe(page, annotation))

    def apply(self, verdict: Verdict, candidates: list[Candidate]) -> None:
        self.scheduler.note_queued(self.ledger.apply(verdict, candidates))
        self.wake_browser()

    def think_again(self) -> list[Entry]:
        """Queues what was skipped on grounds that have since given way."""
        return self._add(self.follower.second_thoughts(self.ground.frontier.skipped_for))

    def try_again(self) -> list[Entry]:
        """Queues what was stored with a block page."""
        queued = []
        while self._mistaken:
            queued += self.ledger.retry(*self._mistaken.pop())
        return queued

    def record_proofs(self) -> None:
        made = self.follower.searches.made.values()
        self.store([proof for search in made if (proof := rules.prove(self.ground.archive, search))])

    def store(self, records: list[Packed]) -> None:
        if records:
            self.pipeline.put(Visit(None, Result(None), records=records))

    def wake_browser(self) -> None:
        """The browser starts only when a page first needs it, and only then is its code loaded."""
        if not self.ground.renders.has_news or self.settings.browser == "never":
            return
        self.ground.renders.has_news = False
        if self.browsing is None and not self.ground.budget.closed:
            from webkeep.crawl.render.renderer import Renderer

            self.browsing = Renderer(self)
            self._tasks.append(self._group.create_task(self.browsing.run(self._the_tabs())))
        if self.browsing:
            self.browsing.wake()

    def _commit(self, visits: list[Visit]) -> None:
        self.scheduler.note_queued(self.ledger.commit(visits))
        self.store(self.ledger.unsaved_proofs)
        self.ledger.unsaved_proofs = []
        suspicions = self.ground.traps.suspicions
        while suspicions and not self.ground.budget.closed:
            self.scheduler.spawn(self._prober.look_into(suspicions.pop()))
        if self.settings.mobile in ("auto", "always"):
            pages = (each for visit in visits for each in pages_to_probe(visit, self.ground.scope))
            for page, annotation in sorted(pages, key=lambda each: not each[0].discovery.is_seed):
                self.probe(page, annotation)
        self.wake_browser()
        if self.scheduler.is_idle:
            self._on_idle()

    def _on_idle(self) -> None:
        self.pipeline.hurry()
        self.changed.set()

    def _keep(self, exchange: Exchange) -> None:
        self.pipeline.put(Visit(None, Result(exchange)))

    def _disown(self, url: str, time: int, device: Device | None) -> None:
        """For a block page that was stored before it could be known for one."""
        self._mistaken.append((url, mark_of(device)))
        self.store([rules.of_block(url, time)])

    def _add(self, candidates: list[Candidate]) -> list[Entry]:
        with self.ground.frontier.transaction() as connection:
            return self.ground.frontier.add(connection, candidates)

    def _the_tabs(self) -> "Tabs":
        from webkeep.browser.pool import Tabs

        settings = self.settings
        self._tabs = self._tabs or Tabs(settings.browser_path, settings.user_agent, self.sign_in.storage)
        return self._tabs

    async def _running_tabs(self) -> "Tabs | None":
        with suppress(NoBrowserError):
            if self.settings.browser != "never":
                await self._the_tabs().start()
                return self._tabs
        return None


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
