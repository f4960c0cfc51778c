"""One node's part in one run: an engine on shared stores, and the leases that feed it."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache

from webkeep import urls
from webkeep.archive.metadata.verdicts import section_of
from webkeep.cluster.archive import BufferedArchive, SharedArchive
from webkeep.cluster.coordinator import is_over
from webkeep.cluster.leases import FetchLeases, Lease, RenderLeases
from webkeep.cluster.membership import Membership
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.notes import FOR_THE_USER, Note, Notes
from webkeep.cluster.orders import Order
from webkeep.cluster.paces import Paces
from webkeep.cluster.partitioner import partitioner_of
from webkeep.cluster.politeness import SharedHosts, SharedRobots
from webkeep.cluster.quota import SharedQuota
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.cluster.shared_state import SharedState
from webkeep.cluster.store import PostgresStore
from webkeep.cluster.uploads import Uploader
from webkeep.crawl.engine import Engine
from webkeep.crawl.events import Committed, Events, Notice
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.progress import Counts, latest_url
from webkeep.crawl.state.facts import EVERYONE, Fact, ProbeBegun, VerdictReached, site_topic
from webkeep.crawl.stores import Stores
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch.connections import Connections
from webkeep.frontier.history import History
from webkeep.frontier.traps import Traps
from webkeep.policy.scope import Scope

_NEWS_INTERVAL = 0.5
_IDLE_BEFORE_FLUSHING, _QUIET_BEFORE_FLUSHING, _IDLE_BEFORE_LEAVING = 0.2, 1, 120
_MOST_HOSTS = 2000
"""For one engine. A new one then takes further leases, which keeps a node's memory flat."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodeParts:
    """What all the runs on a node use."""

    archive: SharedArchive
    member: Membership
    paces: Paces
    connections: Connections
    parsers: Sequence[ParserProcess]
    metrics: Metrics
    has_browser: bool
    call_coordinator: Callable[[], object]


class _HostsInUse(NamedTuple):
    """This node is about to work on them, and needs what the others know."""

    hosts: set[str]


class _HostMet(NamedTuple):
    host: str


class NodeRun:
    def __init__(self, node: NodeParts, run: RunRecord, order: Order, scope: Scope) -> None:
        archive, catalog, me, settings = node.archive, node.archive.catalog, node.member.id, order.settings
        crawl, events = History(catalog).numbered(run.crawl_id), Events()
        self.run, self.settings, self.is_review = run, settings, run.stage is Stage.REVIEW
        self._node, self._runs, self._patterns = node, Runs(catalog), Traps(catalog)
        self._notes = Notes(catalog, run.id, archive.folder.cluster_key)
        self._partitioner = partitioner = partitioner_of(catalog, run)

        def before_using(hosts: set[str]) -> None:
            events.emit(_HostsInUse(hosts))

        sign_in = SignIn(settings, order.seeds, archive.folder.mask_key, order.login)
        self._archive = BufferedArchive(archive, crawl.name, settings.warc_size)
        self._uploader = uploader = Uploader(archive, node.member, crawl.name, settings)
        self._store = store = PostgresStore(
            self._archive, uploader, crawl.id, settings.depth is not None, me, partitioner, before_using
        )
        self._traps = TrapDetector(self._patterns, crawl.id, is_shared=True)
        self._quota = SharedQuota(settings, catalog, run.id)
        self._robots = SharedRobots(catalog, run.id, me, settings.user_agent)
        self._hosts = SharedHosts(
            settings, node.connections, node.paces, self._robots, lambda host: events.emit(_HostMet(host))
        )
        has_browser = node.has_browser and settings.browser != "never"
        shared = (self._traps, self._quota, self._hosts, has_browser, store.renders.has_claims)
        stores = Stores(self._archive, crawl, store, uploader.spool, scope, *shared)
        self.engine = engine = Engine(sign_in.seeds, settings, sign_in, stores, node.parsers, events)
        self.shared_state = SharedState(engine.state, self._notes, events)
        self._fetching = FetchLeases(engine, store, partitioner, self._quota, before_using)
        self._rendering = RenderLeases(engine, store.renders)

        self._flushing: asyncio.Task[None] | None = None
        self._uncounted, self._counted, self._latest_url = Counts(), Counts(), ""
        self._patterns_read: TTLCache[str, bool] = TTLCache(_MOST_HOSTS, _NEWS_INTERVAL)
        self._news_due = 0.0
        self._busy_at = monotonic()
        self._is_closing = False
        events.on(_HostsInUse, lambda event: self.read_up_on(event.hosts))
        events.on(_HostMet, self._meet)
        events.on(Notice, self._pass_on)
        events.on(Committed, self._count)
        events.on(Committed, lambda committed: node.metrics.count(committed.counts))

    @property
    def takes_leases(self) -> bool:
        return not self._is_closing and len(self._hosts) < _MOST_HOSTS

    def close_soon(self) -> None:
        self._is_closing = True

    async def lease(self, task: str, start: str, run: RunRecord) -> None:
        """Returns when the lease is over. What it has fetched may not be stored yet."""
        self._node.member.note_busy(self, run.id)
        self._take_up(run)
        lease = Lease(self._partitioner.span_of(start), asyncio.get_running_loop().create_future())
        (self._fetching if task == "fetch" else self._rendering).append(lease)
        self._busy_at = monotonic()
        self.engine.end_tick()
        await lease.is_over

    async def work(self) -> None:
        async with self.open():
            while not self._is_closing:
                await self.step()
                is_idle = monotonic() - self._busy_at > (_IDLE_BEFORE_LEAVING if self.takes_leases else 1)
                self._is_closing |= is_idle or (is_over(self.run) and self.run.stage is not Stage.REVIEW)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """After an error the node leaves the cluster, and that frees all that it held."""
        with closing(self._uploader):
            try:
                async with self.engine.running():
                    yield
                    self._is_closing = True
                    for lease in list(self._fetching):
                        self._fetching.end(lease)
                self.engine.retry_block_pages()
                self._fetching.release(self._store.in_hand)
                self._store.renders.give_back_all()
                self._traps.exchange_news()
                if self._flushing:
                    await self._flushing
                await self._flush()
                self._node.member.note_busy(self, None)
                self._node.call_coordinator()
            finally:
                self._is_closing = True
                self._uploader.abandon()
                if self._flushing:
                    await asyncio.gather(self._flushing, return_exceptions=True)
                for lease in (*self._fetching, *self._rendering):
                    lease.finish()

    async def step(self) -> None:
        await self.engine.tick()
        self.shared_state.publish()
        if monotonic() > self._news_due:
            self._exchange_news()
        if self._fetching.tend(self.run) | self._rendering.tend():
            self._node.call_coordinator()
        self.engine.retry_block_pages()
        has_claims = self._store.in_hand or self._store.renders.has_claims()
        if self._fetching or self._rendering or has_claims or self.engine.is_fetching:
            self._busy_at = monotonic()
        self._flush_if_due()

    def read_up_on(self, hosts: Collection[str]) -> list[Fact]:
        """Adopts what other nodes know of them, and returns the facts that were new."""
        if due := [host for host in hosts if host not in self._patterns_read]:
            self._patterns_read.update(dict.fromkeys(due, True))
            self._traps.merge(self._patterns.on_hosts(due))
        return self._adopt_news_of(hosts)

    def _adopt_news_of(self, hosts: Collection[str]) -> list[Fact]:
        facts = self.shared_state.news({EVERYONE, *hosts, *map(site_topic, hosts)})
        if self.is_review:  # A probe counts only if it led to a verdict, since its node may have died.
            probed = (fact.verdict.url for fact in facts if isinstance(fact, VerdictReached))
            made = [ProbeBegun(url, section_of(url)) for url in probed]
            facts = [*(fact for fact in facts if not isinstance(fact, ProbeBegun)), *made]
        self.shared_state.adopt(facts)
        return facts

    def _meet(self, met: _HostMet) -> None:
        self.read_up_on([met.host])
        if canary := self._store.canary(met.host):
            self.engine.recall(canary)

    def _take_up(self, run: RunRecord) -> None:
        self.run = run
        if run.stopped_by:
            self.engine.stop.set(run.stopped_by)
        if run.reviews > 1:
            self.engine.admission.stop_awaiting_sitemaps()

    def _exchange_news(self) -> None:
        self._news_due = monotonic() + _NEWS_INTERVAL
        self.engine.state.sign_in.take_late_tokens()  # The notes have them, for when the run ends.
        self._traps.exchange_news()
        self._adopt_news_of({urls.host_of(lease.entries[0].url) for lease in self._fetching if lease.entries})
        self._report_counts()
        self._take_up(self._runs.numbered(self.run.id) or self.run._replace(stage=Stage.ENDED))
        if throttle := self.engine.client.throttle:
            throttle.share_among(sum(each.health == "working" for each in self._runs.members()))

    def _count(self, committed: Committed) -> None:
        self._uncounted = self._uncounted.plus(committed.counts)
        self._latest_url = latest_url(committed.log) or self._latest_url

    def _report_counts(self) -> None:
        now = Counts(pending=self._store.pending, bytes_received=self.engine.client.bytes_received)
        if any(more := self._uncounted.plus(now).plus(self._counted, -1)):
            self._uncounted, self._counted = Counts(), now
            wait = self.engine.fetcher.reopens_at - monotonic()
            self._runs.count(self.run.id, more, self._latest_url, wait if wait < math.inf else None)
            self._node.metrics.count(Counts(bytes_received=more.bytes_received))

    def _flush_if_due(self) -> None:
        store, member = self._store, self._node.member
        if self._flushing and self._flushing.done():
            self._flushing.result()
            self._flushing = None
        self._hosts.hold_requests(self._flushing is not None and (store.is_full or member.is_in_trouble))
        if self._flushing:
            return
        is_idle = monotonic() - self._busy_at > _IDLE_BEFORE_FLUSHING
        # With nothing of its own to do, it may be waiting for another node, and that one for this.
        is_waiting = not self._fetching and monotonic() - self._archive.held_at > _QUIET_BEFORE_FLUSHING
        if store.is_flushed:
            if is_idle and member.note_busy(self, None):
                self._node.call_coordinator()
        elif store.is_full or is_waiting or is_idle:
            self._flushing = asyncio.create_task(self._flush())
            self._flushing.add_done_callback(lambda _: self.engine.end_tick())

    async def _flush(self) -> None:
        self.shared_state.publish()
        self._report_counts()
        robots = self._robots.take_fetched()
        with self._node.metrics.flushing():
            stored = await asyncio.to_thread(self._store.flush)
        self._robots.note_stored(robots)
        self._quota.flush()
        self._report_counts()
        self._node.call_coordinator()
        if stored:
            _log.info("Stored %d records.", stored, extra={"records": stored, "run": self.run.id})

    def _pass_on(self, notice: Notice) -> None:
        _log.info("%s", notice.text)
        self._notes.put([Note(FOR_THE_USER, "notice", notice.text)])
