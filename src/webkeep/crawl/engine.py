"""Makes the parts of a crawl, runs them and shuts them down. Its owner says how to begin and when to end."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from time import monotonic

from webkeep.crawl.admission import Admission
from webkeep.crawl.candidates import Candidates, reads_sitemaps
from webkeep.crawl.disposition import Disposition, counts_of
from webkeep.crawl.events import Committed, Committing, Events
from webkeep.crawl.fetching.block_pages import BlockWatch
from webkeep.crawl.fetching.revisits import Revisits
from webkeep.crawl.fetching.stage import FetchStage
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Fetched, Records
from webkeep.crawl.mobile import CrawlWeb, MobileProbes
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.tier import BrowserTier
from webkeep.crawl.resources import Resources
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.state.facts import CrawlState, SessionIdFound
from webkeep.crawl.stores import Stores
from webkeep.crawl.traps.probes import TrapProber
from webkeep.crawl.videos.players import Players
from webkeep.crawl.work import Stop, Work, wait_for_a_while
from webkeep.fetch.client import Client
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Discovery, Entry
from webkeep.frontier.store import Batch, Receipt
from webkeep.model.exchange import Exchange, Result
from webkeep.model.links import Kind
from webkeep.model.settings import Settings
from webkeep.replay import rules

_TICK, _LAST_COMMITS = 0.1, 3
_PREREQUISITE = Discovery(Kind.ASSET, hops="P")


class Engine:
    def __init__(
        self,
        seeds: Seeds,
        settings: Settings,
        sign_in: SignIn,
        stores: Stores,
        parsers: Sequence[ParserProcess],
        events: Events,
    ) -> None:
        self._seeds, self._settings, self._stores = seeds, settings, stores
        self._parsers, self._events = parsers, events
        self._changed = changed = asyncio.Event()
        most_bytes, notify = settings.max_size or math.inf, events.notify

        self.client = client = Client(settings, seeds.credentials, stores.spool)
        self.state = state = CrawlState(settings, stores.scope, sign_in, client, stores.hosts, events)
        self.stop = stop = Stop(lambda: client.bytes_received >= most_bytes)
        self._pipeline = pipeline = Pipeline(stores, state, settings.keep_secrets)
        self._work = work = Work(pipeline.hurry, changed.set)

        def keep_robots(exchange: Exchange) -> None:
            pipeline.put(Fetched(None, Result(exchange), origin=_PREREQUISITE))

        self.fetcher = fetcher = PoliteFetcher(
            client, settings, keep_robots, notify, stores.hosts, sign_in.revealed
        )
        revisits = Revisits(stores.archive, stores.crawl.started, settings)
        blocks = BlockWatch(fetcher, settings.retry_wait, notify, pipeline.put)
        self._fetching = fetching = FetchStage(fetcher, revisits, blocks, state)
        awaits_sitemaps = revisits.skips_what_is_fresh and reads_sitemaps(settings)
        self.admission = admission = Admission(state, stores.traps, awaits_sitemaps)
        self.scheduler = scheduler = Scheduler(stores, admission, fetching, pipeline, work, stop)

        self._candidates = candidates = Candidates(
            settings, state, admission, stores.traps, fetcher.sitemaps, notify
        )
        self._disposition = Disposition(
            settings, seeds, stores, state, admission, candidates, revisits.is_recrawl
        )

        resources = Resources(
            stores,
            state,
            admission,
            candidates,
            fetcher,
            fetching,
            scheduler,
            pipeline,
            work,
            settings.allow_private,
        )
        expects_pages = stores.expects_pages or (lambda: not (work.is_idle and pipeline.is_empty))
        parts = RenderParts(
            settings,
            stores,
            state,
            resources,
            candidates,
            revisits,
            pipeline,
            parsers,
            stop,
            expects_pages,
            changed.set,
        )
        self.browser = BrowserTier(parts)
        web = CrawlWeb(stores.archive, fetcher, resources, pipeline, self.browser.running_tabs)
        self.mobile = MobileProbes(settings, seeds, stores, state, web, pipeline, work, stop)
        self.players = Players(stores, resources, parsers[-1], pipeline, work, stop)
        self._prober = TrapProber(stores.traps, fetcher, parsers[-1], stores.store)

    @property
    def is_fetching(self) -> bool:
        return not (self._work.is_idle and self._pipeline.is_empty)

    @property
    def has_loose_ends(self) -> bool:
        """Whether it was shut down with work that the store does not know of."""
        return bool(self.mobile.unfinished or self.players.unfinished) or not self._pipeline.is_empty

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, requests are cut off and their answers committed."""
        try:
            async with asyncio.TaskGroup() as group:
                storing = [group.create_task(self._pipeline.parse_with(parser)) for parser in self._parsers]
                storing.append(group.create_task(self._commit_batches()))
                asking = [group.create_task(self._work.run()), group.create_task(self.browser.run())]
                await asyncio.sleep(0)
                yield
                while running := [task for task in asking if task.cancel()]:
                    await asyncio.wait(running, timeout=_TICK)
                # After a stop, what a stalled parser still holds stays pending, and is fetched on resuming.
                deadline = monotonic() + _LAST_COMMITS
                while not self._pipeline.is_empty and not (self.stop.is_set and monotonic() > deadline):
                    await self._pipeline.next_commit()
                for task in storing:
                    task.cancel()
        except ExceptionGroup as errors:
            raise _first_of(errors) from None
        finally:
            await self.browser.close()
            await self.client.close()

    async def tick(self) -> None:
        """Returns when something has been committed or has run dry, or else in a moment."""
        await wait_for_a_while(self._changed, _TICK)
        self._changed.clear()
        self.scheduler.note_queued()

    def end_tick(self) -> None:
        self._changed.set()

    def reopen(self) -> None:
        """Queues the seeds, and what earlier runs left undone."""
        store, sign_in = self._stores.store, self.state.sign_in
        store.reopen()
        if self._settings.browser != "never":
            store.renders.reconsider_look_alikes(opens_them=self._settings.browser != "sample")
        if sign_in.plays_on_seeds:  # The session that it made ended with the last run.
            seeds = [*self._seeds.urls, *(each.url for each in store.moved_seeds())]
            for seed in filter(store.renders.redo, seeds):
                sign_in.await_flow_on(seed)
        if self._settings.mobile != "only":  # There, a seed's probe comes first and says which phone to be.
            self._commit_now(Batch(candidates=self._seeds.candidates()))

    def follow_moved_seeds(self) -> None:
        for entry in self._stores.store.moved_seeds():
            self._candidates.follow_seed(entry)

    def recall(self, canary: Entry) -> None:
        """Brings back what was learnt of a host that answered this entry well."""
        self._fetching.recall(canary)
        found = rules.session_ids(self._stores.archive, canary.url, self._stores.crawl.started)
        self.state.adopt(SessionIdFound(canary.url, *session_id) for session_id in found)

    def requeue_skipped(self) -> None:
        """Queues the URLs whose reason for being skipped has lapsed. For when nothing is being fetched."""
        self._commit_now(Batch(candidates=self._candidates.reconsidered(self._stores.store.skipped_for)))

    def retry_block_pages(self) -> None:
        self._commit_now(self._disposition.block_page_retries())

    def retry_denials(self) -> None:
        self._commit_now(self._disposition.denial_retries())

    def record_search_rules(self) -> None:
        """Replay may answer any words at a search page that has proved to ignore them."""
        proved = (rules.prove(self._stores.archive, search) for search in self.state.searches.made.values())
        if records := list(filter(None, proved)):
            self._pipeline.put(Records(records))

    async def _commit_batches(self) -> None:
        """The disk and the database are waited for in a thread, while the fetching goes on."""
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1) as disk:
            async for messages in self._pipeline.batches():
                batch = self._disposition.batch_of(messages)
                probes = self.mobile.choose_among(messages)
                self._events.emit(Committing(messages))
                self._follow_up(batch, await loop.run_in_executor(disk, self._stores.store.commit, batch))
                for suspicion in self._stores.traps.take_suspicions():
                    if self._work.is_running and not self.stop.is_set:
                        self._work.spawn(self._prober.look_into(suspicion))
                self.mobile.begin(probes)
                self.players.look_among(messages)

    def _commit_now(self, batch: Batch) -> None:
        """On the loop's own thread, for a batch without records."""
        if batch.candidates or batch.retries:
            self._events.emit(Committing(()))
            self._follow_up(batch, self._stores.store.commit(batch))

    def _follow_up(self, batch: Batch, receipt: Receipt) -> None:
        self._stores.quota.settle(batch.finished)
        self.scheduler.note_queued(receipt.queued, batch.candidates)
        if receipt.has_renders:
            self.browser.wake()
        self._events.emit(Committed(receipt.log, counts_of(batch)))
        if self._work.is_idle:
            self._pipeline.hurry()
        self._changed.set()


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
