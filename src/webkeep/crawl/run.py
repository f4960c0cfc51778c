"""One run of a crawl: the parts wired together, from the first request to the last commit."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed
from webkeep.archive.writer import Writer
from webkeep.crawl.access import Access
from webkeep.crawl.blocked import BlockWatch
from webkeep.crawl.budget import PageBudget
from webkeep.crawl.courier import Courier
from webkeep.crawl.follower import Follower
from webkeep.crawl.ledger import Ledger
from webkeep.crawl.mobile import CrawlWeb, MobileProbes, pages_to_probe
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.probes import Prober
from webkeep.crawl.progress import Progress
from webkeep.crawl.revisits import Revisits
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.seeds import Seeds
from webkeep.crawl.traps import TrapWatch
from webkeep.crawl.versions import Versions
from webkeep.crawl.visit import Visit
from webkeep.crawl.worker import Worker
from webkeep.fetch.client import Client
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Entry, Lead
from webkeep.frontier.frontier import Frontier
from webkeep.frontier.history import CrawlRecord
from webkeep.frontier.renders import UNFINISHED, Renders
from webkeep.frontier.traps import Traps
from webkeep.model.errors import NoBrowserError
from webkeep.model.exchange import Exchange, Result
from webkeep.model.settings import Settings
from webkeep.model.verdict import Verdict
from webkeep.policy.scope import Scope
from webkeep.replay import proofs

if TYPE_CHECKING:
    from webkeep.browser.pool import Tabs
    from webkeep.crawl.browsing import Browsing

GRACE = 2.0
"""Seconds that a stopping crawl spends on the requisites of the pages that it has."""

_TICK, _NEWS_INTERVAL = 0.1, 0.5


class Run:
    def __init__(
        self,
        seeds: Seeds,
        settings: Settings,
        access: Access,
        archive: Archive,
        crawl: CrawlRecord,
        writer: Writer,
        workers: Sequence[Worker],
        notify: Callable[[str], None],
    ) -> None:
        self._crawl = crawl
        self._seeds = seeds
        self._settings = settings
        self._access = access
        self._archive = archive
        self._workers = workers
        self._scope = Scope(seeds.urls, settings)
        self._renders = Renders(archive.catalog, crawl.id)
        self._frontier = Frontier(archive.catalog, crawl.id, depth_matters=settings.depth is not None)
        self._client = Client(settings, seeds.credentials, writer.spool)
        self._client.has_one_jar = access.is_signed_in
        self._client.add_cookies(access.cookies)
        self.versions = Versions(self._scope, settings)
        self._fetcher = PoliteFetcher(self._client, settings, self._keep, notify)
        revisits = Revisits(archive, crawl.started, settings)
        self._courier = Courier(
            self._fetcher,
            revisits,
            BlockWatch(self._fetcher, settings.retry_wait, notify, self._disown),
            access,
        )
        self._traps = TrapWatch(Traps(archive.catalog), crawl.id)
        self._prober = Prober(
            self._traps, self._fetcher, workers[-1], lambda url: not self._frontier.look_up(url)
        )
        self._follower = Follower(
            self._scope,
            settings,
            access,
            self._traps,
            self.versions,
            revisits.skips_what_is_fresh,
            self._fetcher.sitemaps,
            notify,
        )
        stores = (archive.catalog, writer, self._frontier, self._renders)
        self._ledger = Ledger(
            *stores, self._follower, seeds, settings, access, self._traps, self.versions, revisits.is_recrawl
        )
        self._budget = PageBudget(settings, self._is_over_size)
        self._pipeline = Pipeline(
            workers, writer, self._commit, settings.keep_secrets, access, self._traps.measures
        )
        parts = (self._frontier, self._fetcher, self._pipeline, self._budget)
        self._scheduler = Scheduler(*parts, access, self._courier, self._follower, self._on_idle)
        web = CrawlWeb(archive, self._frontier, self._fetcher, self._pipeline, self._running_tabs)
        self._mobile = MobileProbes(web, self.versions, settings, crawl.started, self._on_verdict)
        self._tabs: Tabs | None = None
        self._news_due = 0.0
        self._mistaken: list[Exchange] = []
        self._changed = asyncio.Event()
        self._began = monotonic()
        self._stopped_by: str | None = None
        self._deadline = float("inf")
        self._browsing: Browsing | None = None
        self._group = asyncio.TaskGroup()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def progress(self) -> Progress:
        return Progress(
            crawl=self._crawl.name,
            seconds=monotonic() - self._began,
            pages=self._ledger.pages,
            urls=self._ledger.urls,
            rendered=self._ledger.rendered,
            pending=self._frontier.pending,
            problems=self._ledger.problems,
            bytes_received=self._client.bytes_received,
            latest_url=self._ledger.latest_url,
        )

    @property
    def reason_for_stopping(self) -> str | None:
        """None if nothing is left to do."""
        if not (
            self._frontier.pending
            or self._mobile.unfinished
            or (self._settings.browser != "never" and self._renders.count(*UNFINISHED))
        ):
            return None
        left = [f"{host} was left for later: {why}" for host, why in self._scheduler.unavailable.items()]
        left += [f"{option} was reached on {host}" for host, option in self._budget.spent_hosts.items()]
        if self._browsing and self._browsing.no_browser:
            left.insert(
                0,
                f"some pages need a browser. {self._browsing.no_browser} Or do without, with --browser never",
            )
        limit = "--max-pages was reached" if self._budget.is_spent else None
        return self._stopped_by or limit or "; ".join(left[:3]) or "some pages are still to be rendered"

    @property
    def reopens_at(self) -> float:
        return self._fetcher.reopens_at

    def stop(self, reason: str, at_once: bool = False) -> None:
        self._stopped_by = self._stopped_by or reason
        self._budget.closed = True
        self._deadline = min(self._deadline, monotonic() + (0 if at_once else GRACE))

    async def run(self, on_tick: Callable[[], None]) -> None:
        """`on_tick` is called about ten times a second."""
        hosts = self._open_frontier()
        try:
            async with self._group as group:
                storing = group.create_task(self._pipeline.run())
                self._tasks.append(group.create_task(self._scheduler.run(hosts)))
                await asyncio.sleep(0)
                self._begin_probes()
                self._ledger.has_pages_to_render = self._renders.count(*UNFINISHED) > 0
                self._wake_browser()
                while monotonic() < self._deadline and self._has_more_to_do():
                    await self._tick(on_tick)
                self._budget.closed = True
                self._record_proofs()
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks)
                while self._pipeline.uncommitted:
                    self._pipeline.hurry()
                    await self._tick(on_tick)
                storing.cancel()
                self._reconsider()
                self._traps.exchange_news()
        except ExceptionGroup as errors:
            raise _first_of(errors) from None
        finally:
            if self._tabs:
                await self._tabs.close()
            await self._client.close()

    def _open_frontier(self) -> list[str]:
        """Brings back what earlier runs learnt, and returns the hosts that have work."""
        self._frontier.reopen()
        self._renders.reopen()
        for entry in self._frontier.moved_seeds():
            self._follower.settle_seed(entry)
        for entry in self._frontier.witnesses():
            host = self._fetcher.host(urls.host_of(entry.url))
            host.known_good = entry.request
            self._courier.session.remember(host, entry.request)
            for session_id in proofs.session_ids(self._archive, entry.url, self._crawl.started):
                self._follower.session_ids.adopt(urls.origin_of(entry.url), session_id)
        if self._access.plays_on_seeds:  # The session that it made ended with the last run.
            seeds = [*self._seeds.urls, *(entry.url for entry in self._frontier.moved_seeds())]
            self._access.awaited.update(filter(self._renders.redo, seeds))
        self._add(self._seeds.leads() if self._settings.mobile != "only" else [])
        return self._frontier.hosts()

    def _begin_probes(self) -> None:
        """With `--mobile only`, the probe of a seed comes first and says which phone to be."""
        if self._settings.mobile == "only":
            for lead in self._seeds.leads():
                self._mobile.unfinished += 1
                self._scheduler.spawn(self._mobile.probe(Entry(0, lead.url, lead.standing)))
        elif self._settings.mobile != "never":
            for page, _ in self._frontier.good_pages():
                self._probe_for_phones(page)

    def _probe_for_phones(self, page: Entry, annotation: str | None = None) -> None:
        if (
            urls.is_http(page.url)
            and self._mobile.wants(page, annotation is not None)
            and not self._budget.closed
        ):
            self._scheduler.spawn(self._mobile.probe(page, annotation))

    def _on_verdict(self, verdict: Verdict, leads: list[Lead]) -> None:
        self._scheduler.note_queued(self._ledger.apply(verdict, leads))
        self._wake_browser()

    def _record_proofs(self) -> None:
        made = self._follower.searches.made.values()
        self._store([proof for search in made if (proof := proofs.prove(self._archive, search))])

    def _disown(self, exchange: Exchange) -> None:
        """For a block page that was stored before it could be known for one."""
        self._mistaken.append(exchange)
        self._store([proofs.of_block(exchange.url, exchange.time)])

    def _store(self, records: list[Packed]) -> None:
        if records:
            self._pipeline.put(Visit(None, Result(None), records=records))

    async def _tick(self, on_tick: Callable[[], None]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK):
                await self._changed.wait()
        self._changed.clear()
        if self._settings.max_time and monotonic() - self._began >= self._settings.max_time:
            self.stop("--max-time was reached")
        self._is_over_size()
        if monotonic() > self._news_due:
            self._news_due = monotonic() + _NEWS_INTERVAL
            self._traps.exchange_news()
        on_tick()

    def _is_over_size(self) -> bool:
        is_over = (
            self._settings.max_size is not None and self._client.bytes_received >= self._settings.max_size
        )
        if is_over:
            self.stop("--max-size was reached")
        return is_over

    def _is_fetching(self) -> bool:
        return not self._scheduler.is_idle or self._pipeline.uncommitted > 0

    def _has_more_to_do(self) -> bool:
        is_rendering = self._browsing is not None and not self._browsing.is_idle
        if not self._is_fetching():
            self._budget.forgive()
            queued = self._reconsider()
            if self._browsing and not is_rendering:
                queued += self._ledger.retry_denied(self._browsing.hosts_with_new_cookies)
            self._scheduler.note_queued(queued)
        return is_rendering or self._is_fetching()

    def _reconsider(self) -> list[Entry]:
        """Queues what was skipped or stored on grounds that have since given way."""
        queued = self._add(self._follower.second_thoughts(self._frontier.skipped_for))
        while self._mistaken:
            exchange = self._mistaken.pop()
            queued += self._ledger.retry(exchange.url, exchange.device)
        return queued

    def _on_idle(self) -> None:
        self._pipeline.hurry()
        self._changed.set()

    def _keep(self, exchange: Exchange) -> None:
        self._pipeline.put(Visit(None, Result(exchange)))

    def _add(self, leads: list[Lead]) -> list[Entry]:
        with self._archive.catalog.write() as connection:
            return self._frontier.add(connection, leads)

    def _commit(self, visits: list[Visit]) -> None:
        queued = self._ledger.commit(visits)
        self._scheduler.note_queued(queued)
        self._store(self._ledger.unsaved_proofs)
        self._ledger.unsaved_proofs = []
        while self._traps.suspicions and not self._budget.closed:
            self._scheduler.spawn(self._prober.look_into(self._traps.suspicions.pop()))
        for visit in visits if self._settings.mobile in ("auto", "always") else ():
            for page, annotation in pages_to_probe(visit, self._scope):
                self._probe_for_phones(page, annotation)
        self._wake_browser()
        if self._scheduler.is_idle:
            self._on_idle()

    def _the_tabs(self) -> "Tabs":
        from webkeep.browser.pool import Tabs

        settings = self._settings
        self._tabs = self._tabs or Tabs(settings.browser_path, settings.user_agent, self._access.storage)
        return self._tabs

    async def _running_tabs(self) -> "Tabs | None":
        with suppress(NoBrowserError):
            if self._settings.browser != "never":
                await self._the_tabs().start()
                return self._tabs
        return None

    def _wake_browser(self) -> None:
        """The browser starts only when a page first needs it, and only then is its code loaded."""
        if not self._ledger.has_pages_to_render or self._settings.browser == "never":
            return
        self._ledger.has_pages_to_render = False
        if self._browsing is None and not self._budget.closed:
            from webkeep.crawl.browsing import Browsing
            from webkeep.crawl.supply import Supply

            supply = Supply(
                self._archive,
                self._frontier,
                self._scope,
                self._fetcher,
                self._courier,
                self._follower,
                self._scheduler,
                self._pipeline,
                self._access,
                self._settings,
            )
            parts = (
                self._renders,
                supply,
                self._scope,
                self._client,
                self._pipeline,
                self._budget,
                self._workers,
            )
            self._browsing = Browsing(
                self._settings, self._access, *parts, self._is_fetching, self._changed.set
            )
            self._tasks.append(self._group.create_task(self._browsing.run(self._the_tabs())))
        if self._browsing:
            self._browsing.wake()


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
