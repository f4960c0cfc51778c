"""One worker's part in one run: a crawler on shared ground, and the turns that feed it."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from time import monotonic

from sqlalchemy import Connection

from webkeep import urls
from webkeep.archive.shared import SharedArchive
from webkeep.cluster.coordinator import is_over
from webkeep.cluster.leases import FetchTurns, Lease
from webkeep.cluster.membership import Membership
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.notes import FOR_THE_USER, Note, Notes
from webkeep.cluster.orders import Order
from webkeep.cluster.paces import Paces
from webkeep.cluster.partitioner import partitioner_of
from webkeep.cluster.politeness import SharedHosts
from webkeep.cluster.quota import Allowance, PrepaidBudget
from webkeep.cluster.renders import SharedRenders
from webkeep.cluster.runs import Counts, RunRecord, Runs, Stage
from webkeep.cluster.sealing import SealingWriter
from webkeep.cluster.shared_state import SCRIPTED_COOKIES, Lore
from webkeep.cluster.store import SharedFrontier
from webkeep.cluster.traps import SharedTrapWatch
from webkeep.crawl.engine import Crawler
from webkeep.crawl.ground import Ground
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.parser_process import ParserProcess
from webkeep.frontier.history import History
from webkeep.frontier.renders import PageToRender
from webkeep.model.errors import NoBrowserError
from webkeep.model.verdict import Verdict
from webkeep.policy.scope import Scope

_NEWS_INTERVAL = 0.5
_IDLE_BEFORE_SEALING, _IDLE_BEFORE_LEAVING = 0.2, 120
_MOST_HOSTS = 2000
"""Then another stint takes the new turns, which keeps a worker's memory flat."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Station:
    """What all the stints of a worker use."""

    archive: SharedArchive
    member: Membership
    paces: Paces
    connections: asyncio.Semaphore
    parsers: Sequence[ParserProcess]
    metrics: Metrics
    has_browser: bool
    call_steward: Callable[[], object]


class Stint:
    def __init__(self, station: Station, run: RunRecord, order: Order, scope: Scope) -> None:
        archive, me, settings = station.archive, station.member.id, order.settings
        catalog, crawl = archive.catalog, History(archive.catalog).numbered(run.crawl_id)
        sign_in = SignIn(settings, order.seeds, archive.folder.mask_key, order.login)
        self.run = run
        self.is_review = run.stage is Stage.REVIEW
        self.is_closing = False
        self._station = station
        self._runs = Runs(catalog)
        self._notes = Notes(catalog, run.id, archive.folder.cluster_key)
        self._partitioner = partitioner = partitioner_of(run)
        self._allowance = Allowance(catalog, run.id, settings)
        self.frontier = SharedFrontier(
            catalog, crawl.id, settings.depth is not None, me, partitioner, self._allowance
        )
        self._renders = SharedRenders(catalog, crawl.id, me, partitioner)
        self._hosts = SharedHosts(settings, station.connections, station.paces, catalog, run.id, me)
        self._traps = SharedTrapWatch(catalog, crawl.id)
        self._writer = SealingWriter(
            archive, station.member, crawl.name, settings.for_warcinfo(), settings.warc_size
        )
        budget = PrepaidBudget(settings, self._allowance)
        ground = Ground(
            self._writer.archive,
            crawl,
            self._writer,
            scope,
            self.frontier,
            self._renders,
            self._traps,
            budget,
            self._hosts,
        )
        here = settings if station.has_browser else replace(settings, browser="never", flows=(), flow_on=())
        self.crawler = crawler = Crawler(order.seeds, here, sign_in, ground, station.parsers, self._notify)
        crawler.ledger.renders_all = settings.browser == "always"
        crawler.may_bring_pages = lambda: bool(self._renders.in_hand)
        self._lore = Lore(crawler, self._hosts, self._notes, trusts_probes=not self.is_review)
        self._fetching = FetchTurns(crawler, self.frontier, partitioner, self._allowance, self.learn)
        self._rendering: list[Lease] = []
        self.frontier.before_adding = self._before_adding
        self._renders.on_claim = self._before_rendering
        self._hosts.on_meeting = self._meet
        self._sealing: asyncio.Task[None] | None = None
        self._counted = Counts()
        self._news_due = 0.0
        self._busy_at = monotonic()

    @property
    def takes_turns(self) -> bool:
        return not self.is_closing and len(self._hosts) < _MOST_HOSTS

    async def take_turn(self, task: str, start: str, run: RunRecord) -> None:
        """Returns when the turn is over. What it has fetched may not be stored yet."""
        self._station.member.note_busy(self, run.id)
        self._take_up(run)
        with self.frontier.transaction() as connection:
            turn = Lease(
                self._partitioner.span_of(connection, start), asyncio.get_running_loop().create_future()
            )
        (self._fetching.leases if task == "fetch" else self._rendering).append(turn)
        self._busy_at = monotonic()
        self.crawler.changed.set()
        await turn.is_over

    async def work(self) -> None:
        async with self.open():
            while not self.is_closing:
                await self.step()
                is_idle = monotonic() - self._busy_at > (_IDLE_BEFORE_LEAVING if self.takes_turns else 1)
                self.is_closing |= is_idle or (is_over(self.run) and self.run.stage is not Stage.REVIEW)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """After an error the worker leaves the cluster, and that frees all that it held."""
        with closing(self._writer):
            try:
                async with self.crawler.running():
                    yield
                    self.is_closing = True
                    for turn in list(self._fetching.leases):
                        self._fetching.end(turn)
                self.frontier.release(list(self.frontier.in_hand.values()))
                self._renders.give_back(list(self._renders.in_hand.values()))
                self._traps.exchange_news()
                if self._sealing:
                    await self._sealing
                await self._seal()
                self._station.member.note_busy(self, None)
                self._station.call_steward()
            finally:
                self.is_closing = True
                self._writer.is_abandoned.set()
                if self._sealing:
                    await asyncio.gather(self._sealing, return_exceptions=True)
                for turn in (*self._fetching.leases, *self._rendering):
                    turn.finish()

    async def step(self) -> None:
        crawler, station = self.crawler, self._station
        await crawler.tick()
        self._lore.tell()
        if monotonic() > self._news_due:
            self._exchange_news()
        if crawler.sign_in.awaited:
            # Only those whose flow is played here. The run's stage holds back the rest.
            crawler.sign_in.awaited &= {page.url for page in self._renders.in_hand.values()}
            crawler.scheduler.note_queued([])
        if self._fetching.tend(self.run) | self._tend_rendering():
            station.call_steward()
        crawler.try_again()
        if (
            self._fetching.leases
            or self._rendering
            or self.frontier.in_hand
            or crawler.is_fetching
            or self._renders.in_hand
        ):
            self._busy_at = monotonic()
        self._seal_if_due()

    def learn(self, hosts: Iterable[str]) -> list[Verdict]:
        hosts = set(hosts)
        self._traps.read_up_on(hosts)
        return self._lore.learn(hosts)

    def hosts_to_try_again(self) -> list[str]:
        """Those on which a script has set a cookie since they were last given."""
        notes = [note for note in self._notes.news([SCRIPTED_COOKIES]) if not note.value]
        self._notes.put(note._replace(value="tried again") for note in notes)
        return [note.key for note in notes]

    def _take_up(self, run: RunRecord) -> None:
        self.run = run
        self.crawler.ground.budget.closed |= run.stopped_by is not None
        self.crawler.follower.awaits_sitemaps &= run.reviews < 2

    def _exchange_news(self) -> None:
        self._news_due = monotonic() + _NEWS_INTERVAL
        self._traps.exchange_news()
        self._lore.learn(
            {urls.host_of(turn.entries[0].url) for turn in self._fetching.leases if turn.entries}
        )
        self._count()
        self._take_up(self._runs.numbered(self.run.id) or self.run._replace(stage=Stage.ENDED))
        if (throttle := self.crawler.client.throttle) and (most := self.crawler.settings.limit_rate):
            throttle.rate = most / max(sum(each.health == "working" for each in self._runs.members()), 1)

    def _count(self) -> None:
        crawler, ledger = self.crawler, self.crawler.ledger
        now = Counts(
            ledger.pages,
            ledger.urls,
            ledger.rendered,
            self.frontier.pending - len(self.frontier.finished),
            ledger.problems,
            crawler.client.bytes_received,
        )
        if now != self._counted:
            more, self._counted = Counts(*(a - b for a, b in zip(now, self._counted, strict=True))), now
            reopens_in = crawler.fetcher.reopens_at - monotonic()
            self._runs.count(
                self.run.id, more, ledger.latest_url, reopens_in if reopens_in < math.inf else None
            )
            self._station.metrics.count(more)

    def _tend_rendering(self) -> bool:
        """Says whether a turn has ended. It lasts until the browser has wound up, or more will follow."""
        renders, browsing = self._renders, self.crawler.browsing
        if browsing and browsing.no_browser:
            raise NoBrowserError(browsing.no_browser)
        is_idle = self.crawler.ground.budget.closed or (browsing is not None and browsing.is_idle)
        ended = [
            turn
            for turn in self._rendering
            if (is_idle and not turn.may_have_more)
            or turn.is_over.done()
            or (monotonic() > turn.deadline and renders.has_more_in(turn.span))
        ]
        for turn in ended:
            self._rendering.remove(turn)
            turn.finish()
        renders.spans = [turn.span for turn in self._rendering]
        for turn in self._rendering:
            renders.has_news |= turn.may_have_more
            turn.may_have_more = False
        self.crawler.wake_browser()
        return bool(ended)

    def _seal_if_due(self) -> None:
        writer, frontier, renders = self._writer, self.frontier, self._renders
        if self._sealing and self._sealing.done():
            self._sealing.result()
            self._sealing = None
        is_late = self._sealing is not None and (writer.fullness >= 1 or self._station.member.trouble)
        (self._hosts.has_room.clear if is_late else self._hosts.has_room.set)()
        if self._sealing:
            return
        is_idle = monotonic() - self._busy_at > _IDLE_BEFORE_SEALING
        if frontier.finished or frontier.repeats or renders.unsealed or renders.dropped:
            writer.append([])
        if writer.is_empty:
            if is_idle and self._station.member.note_busy(self, None):
                self._station.call_steward()
        # With nothing of its own to do, it may be waiting for another worker, and that one for this.
        elif writer.fullness >= 1 or (not self._fetching.leases and writer.is_quiet) or is_idle:
            self._sealing = asyncio.create_task(self._seal())
            self._sealing.add_done_callback(lambda _: self.crawler.changed.set())

    async def _seal(self) -> None:
        frontier, renders = self.frontier, self._renders
        self._lore.tell()
        self._count()
        finished, marked = list(frontier.finished.values()), dict(renders.unsealed)
        repeats, dropped, robots = frontier.repeats, renders.dropped, self._hosts.unsealed_robots
        frontier.repeats, renders.dropped, self._hosts.unsealed_robots = [], [], []
        batch, more_pending = self._writer.take(), 0

        def settle(connection: Connection) -> None:
            nonlocal more_pending
            more_pending = frontier.settle(connection, finished, repeats)
            renders.settle(connection, marked, dropped)
            self._hosts.settle(connection, robots)

        with self._station.metrics.sealing():
            await asyncio.to_thread(self._writer.seal, batch, settle)
        self._writer.let_go(batch)
        self._allowance.settle(finished)
        frontier.pending += more_pending
        for each in finished:
            if frontier.finished.get(each.entry.id) is each:
                del frontier.finished[each.entry.id]
        renders.unsealed = dict(renders.unsealed.items() - marked.items())
        self._count()
        self._station.call_steward()
        if batch:
            _log.info("Stored %d records.", len(batch), extra={"records": len(batch), "run": self.run.id})

    def _before_adding(self) -> None:
        self._hosts.has_new_cookies |= bool(self._renders.in_hand or self._rendering)
        self._lore.tell()
        self.crawler.changed.set()

    def _before_rendering(self, pages: list[PageToRender]) -> None:
        self.learn(urls.host_of(page.url) for page in pages)
        for page in pages if self.run.stage is Stage.SEEDS else ():
            if (known := self.frontier.look_up(page.url, page.fetched_as)) and known[0].discovery.is_seed:
                self.crawler.sign_in.awaited.add(page.url)

    def _meet(self, host: str) -> None:
        self.learn([host])
        if self.crawler.settings.robots == "pages":  # Then its requisites alone never lead to its robots.txt.
            self._hosts.adopt_delay(host)
        if canary := self.frontier.canary(host):
            self.crawler.recall(canary)

    def _notify(self, notice: str) -> None:
        _log.info("%s", notice)
        self._notes.put([Note(FOR_THE_USER, "notice", notice)])
