"""One run of a crawl: the parts wired together, from the first request to the last commit."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

from webkeep import urls
from webkeep.archive.writer import Writer
from webkeep.crawl.budget import PageBudget
from webkeep.crawl.follower import Follower
from webkeep.crawl.outcomes import outcome_of
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.progress import Progress
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.seeds import Seeds
from webkeep.crawl.visit import Visit
from webkeep.crawl.worker import Worker
from webkeep.db.catalog import Catalog
from webkeep.fetch.client import Client
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Entry, Lead, Outcome, State
from webkeep.frontier.frontier import Frontier
from webkeep.frontier.history import CrawlRecord
from webkeep.model.exchange import Exchange, Result
from webkeep.model.links import DOCUMENTS
from webkeep.model.settings import Settings
from webkeep.policy.scope import Scope

GRACE = 2.0
"""Seconds that a stopping crawl spends on the requisites of the pages that it has."""

_TICK = 0.1


class Run:
    def __init__(
        self,
        seeds: Seeds,
        settings: Settings,
        catalog: Catalog,
        crawl: CrawlRecord,
        writer: Writer,
        workers: Sequence[Worker],
        notify: Callable[[str], None],
    ) -> None:
        self._name = crawl.name
        self._seeds = seeds
        self._settings = settings
        self._catalog = catalog
        self._writer = writer
        self._notify = notify
        self._frontier = Frontier(catalog, crawl.id, depth_matters=settings.depth is not None)
        self._client = Client(settings, seeds.credentials, writer.spool)
        self._fetcher = PoliteFetcher(self._client, settings, self._keep, notify)
        self._follower = Follower(Scope(seeds.urls, settings), settings, self._fetcher.sitemaps, notify)
        self._budget = PageBudget(settings.max_pages, self._is_over_size)
        self._pipeline = Pipeline(workers, writer, self._commit, settings.keep_secrets)
        self._scheduler = Scheduler(
            self._frontier, self._fetcher, self._pipeline, self._budget, self._follower.veto, self._on_idle
        )
        self._changed = asyncio.Event()
        self._began = monotonic()
        self._stopped_by: str | None = None
        self._deadline = float("inf")
        self._pages = self._urls = self._problems = 0
        self._latest_url = ""

    @property
    def progress(self) -> Progress:
        return Progress(
            crawl=self._name,
            seconds=monotonic() - self._began,
            pages=self._pages,
            urls=self._urls,
            pending=self._frontier.pending,
            problems=self._problems,
            bytes_received=self._client.bytes_received,
            latest_url=self._latest_url,
        )

    @property
    def reason_for_stopping(self) -> str | None:
        """None if nothing is left to do."""
        if not self._frontier.pending:
            return None
        left = [f"{host} was left for later: {why}" for host, why in self._scheduler.unavailable.items()]
        limit = "--max-pages was reached" if self._budget.is_spent else None
        return self._stopped_by or limit or "; ".join(left[:3])

    def stop(self, reason: str, at_once: bool = False) -> None:
        self._stopped_by = self._stopped_by or reason
        self._budget.closed = True
        self._deadline = min(self._deadline, monotonic() + (0 if at_once else GRACE))

    async def run(self, on_tick: Callable[[], None]) -> None:
        """`on_tick` is called about ten times a second."""
        hosts = self._open_frontier()
        try:
            async with asyncio.TaskGroup() as group:
                storing = group.create_task(self._pipeline.run())
                fetching = group.create_task(self._scheduler.run(hosts))
                await asyncio.sleep(0)
                while monotonic() < self._deadline and self._has_more_to_do():
                    await self._tick(on_tick)
                fetching.cancel()
                await asyncio.wait([fetching])
                while self._pipeline.uncommitted:
                    self._pipeline.hurry()
                    await self._tick(on_tick)
                storing.cancel()
        except ExceptionGroup as errors:
            raise _first_of(errors) from None
        finally:
            await self._client.close()

    def _open_frontier(self) -> list[str]:
        """Brings back what earlier runs learnt, and returns the hosts that have work."""
        self._frontier.reopen()
        for entry in self._frontier.moved_seeds():
            self._follower.settle_seed(entry)
        for entry in self._frontier.witnesses():
            self._fetcher.host(urls.host_of(entry.url)).known_good = entry.request
        self._add(self._seeds.leads())
        return self._frontier.hosts()

    async def _tick(self, on_tick: Callable[[], None]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK):
                await self._changed.wait()
        self._changed.clear()
        if self._settings.max_time and monotonic() - self._began >= self._settings.max_time:
            self.stop("--max-time was reached")
        self._is_over_size()
        on_tick()

    def _is_over_size(self) -> bool:
        is_over = (
            self._settings.max_size is not None and self._client.bytes_received >= self._settings.max_size
        )
        if is_over:
            self.stop("--max-size was reached")
        return is_over

    def _has_more_to_do(self) -> bool:
        if self._scheduler.is_idle and not self._pipeline.uncommitted:
            self._budget.forgive()
            self._scheduler.note_queued(self._add(self._follower.second_thoughts(self._frontier.skipped_for)))
        return not self._scheduler.is_idle or self._pipeline.uncommitted > 0

    def _on_idle(self) -> None:
        self._pipeline.hurry()
        self._changed.set()

    def _keep(self, exchange: Exchange) -> None:
        self._pipeline.put(Visit(None, Result(exchange)))

    def _add(self, leads: list[Lead]) -> list[Entry]:
        with self._catalog.write() as connection:
            return self._frontier.add(connection, leads)

    def _commit(self, visits: list[Visit]) -> None:
        """Marks URLs done in the one transaction that also saves their captures and their links."""
        finished: list[tuple[Entry, Outcome]] = []
        leads: list[Lead] = []
        for visit in visits:
            if entry := visit.entry:
                outcome = outcome_of(entry, visit)
                if visit.packed is None and (other_scheme := self._seeds.fall_back(entry, visit.result)):
                    leads.append(other_scheme)
                    outcome = Outcome(State.DONE)
                finished.append((entry, outcome))
                leads += self._follower.leads(entry, visit, outcome)
        with self._catalog.write() as connection:
            self._writer.commit(connection)
            self._frontier.finish(connection, finished)
            queued = self._frontier.add(connection, leads)
        self._count(finished)
        self._scheduler.note_queued(queued)
        if self._scheduler.is_idle:
            self._on_idle()

    def _count(self, finished: list[tuple[Entry, Outcome]]) -> None:
        for entry, outcome in finished:
            self._problems += outcome.state in (State.DEAD, State.FAILED)
            if outcome.status:
                self._urls += 1
                self._pages += bool(
                    outcome.is_html and outcome.status < 300 and entry.standing.kind in DOCUMENTS
                )
                self._latest_url = entry.url


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
