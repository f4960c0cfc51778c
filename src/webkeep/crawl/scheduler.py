"""Decides what is fetched next. Each host with work has a task of its own, so none waits for another."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from webkeep import urls
from webkeep.crawl.admission import Admission, Moment
from webkeep.crawl.fetching.stage import FetchStage
from webkeep.crawl.messages import Skipped
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.queues import HostQueue, RequisiteBacklog
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import Stop, Work
from webkeep.fetch.host import Host
from webkeep.frontier.entry import Candidate, Entry
from webkeep.model.links import PAGES

_MOST_ACTIVE_HOSTS = 1000
_MOST_CLAIMED = 200
_CLAIMED_IN_ALL = 20_000


@dataclass(eq=False)
class Scheduler:
    """Pages are held back by the quota, by a stop, and while their requisites lag. Requisites never are."""

    _stores: Stores
    _admission: Admission
    _fetching: FetchStage
    _pipeline: Pipeline
    _work: Work
    _stop: Stop

    def __post_init__(self) -> None:
        self._store = self._stores.store
        self._hosts = self._stores.hosts
        self._quota = self._stores.quota
        self._traps = self._stores.traps
        self._backlog = RequisiteBacklog(self._stores.store)
        self._queues: dict[str, HostQueue] = {}
        self._active: set[str] = set()
        self._in_line: dict[str, None] = {}
        self._held: set[str] = set()

    def note_hosts(self, hosts: Iterable[str]) -> None:
        """They have work from an earlier run."""
        for name in hosts:
            self._queue_of(name).expect_any()
            self._wake(name)

    def note_queued(self, entries: Iterable[Entry] = (), found: Iterable[Candidate] = ()) -> None:
        """Wakes the hosts that have new work, and those whose pages were held back."""
        self._backlog.update(found)
        woken, self._held = self._held, set()
        for entry in entries:
            self._queue_of(name := urls.host_of(entry.url)).expect(entry)
            woken.add(name)
        for name in woken:
            self._wake(name)

    def stop_waiting_for_requisites(self) -> None:
        """For when nothing is being fetched, so that they will not come in this run."""
        self._backlog.clear()
        self.note_queued()

    def start_now(self, entry: Entry) -> None:
        """For a claimed page that another page needs as a part, and so cannot wait for its turn."""
        if started := self._store.start(entry):
            self._work.spawn(self._start_out_of_turn(started))

    def _queue_of(self, name: str) -> HostQueue:
        if name not in self._queues:
            self._queues[name] = HostQueue(self._store, name)
        return self._queues[name]

    def _wake(self, name: str) -> None:
        if name in self._active or self._fetching.is_unavailable(name) or not self._work.is_running:
            return
        if not self._has_work(name):
            self._rest(name)
        elif len(self._active) >= _MOST_ACTIVE_HOSTS:
            self._in_line[name] = None
        else:
            self._active.add(name)
            self._work.spawn(self._work_through(self._hosts[name]))

    def _rest(self, name: str) -> None:
        if name in self._queues and self._queues[name].pages:
            self._held.add(name)
        else:
            self._queues.pop(name, None)

    async def _work_through(self, host: Host) -> None:
        try:
            with self._fetching.giving_up_on(host):
                while self._has_work(host.name):
                    await self._pipeline.room()
                    await host.ready()  # The choice comes after the wait, when more requisites may be known.
                    if (entry := self._take(host.name)) and (entry := self._store.start(entry)):
                        await self._start(host, entry)
                self._rest(host.name)
        finally:
            self._active.remove(host.name)
        while self._in_line and len(self._active) < _MOST_ACTIVE_HOSTS:
            self._wake(self._in_line.popitem()[0])

    def _has_work(self, name: str) -> bool:
        queue = self._queues.get(name)
        return queue is not None and bool(queue.requisites or (queue.pages and self._allows_pages(name)))

    def _allows_pages(self, name: str) -> bool:
        return self._quota.allows(name) and not (self._stop.is_set or self._backlog.lags(name))

    def _take(self, name: str) -> Entry | None:
        queue, most = self._queues[name], min(_MOST_CLAIMED, _CLAIMED_IN_ALL // len(self._active))
        entry = queue.requisites.take(most) if queue.requisites else None
        if entry or not self._allows_pages(name):
            return entry
        entry = queue.pages.take(most)
        if entry and self._traps.should_wait(entry):
            entry = entry._replace(discovery=entry.discovery._replace(is_lean=True))
            self._store.release(entry)
            self._quota.give_back([entry])
            queue.expect(entry)
            return None
        return entry

    async def _start(self, host: Host, entry: Entry) -> None:
        if refusal := self._admission.refusal(Moment.TURN, entry.url, entry.discovery):
            self._pipeline.put(Skipped(entry, refusal))
            return
        if entry.discovery.kind in PAGES:
            self._quota.charge(entry)
        await self._ask_for(host, entry)

    async def _start_out_of_turn(self, entry: Entry) -> None:
        with self._fetching.giving_up_on(host := self._hosts[urls.host_of(entry.url)]):
            await self._ask_for(host, entry)

    async def _ask_for(self, host: Host, entry: Entry) -> None:
        if fetched := await self._fetching.without_asking(host, entry):
            self._pipeline.put(fetched)
            await asyncio.sleep(0)
        else:
            await host.enter()
            self._work.spawn(self._fetch(host, entry))

    async def _fetch(self, host: Host, entry: Entry) -> None:
        with self._fetching.giving_up_on(host):
            self._pipeline.put(await self._fetching.fetch(host, entry, entry.request))
