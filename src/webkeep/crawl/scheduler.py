"""Decides what is fetched next. Each host with work has a task of its own, so none waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from webkeep import urls
from webkeep.crawl.candidates import Follower
from webkeep.crawl.fetching import Courier
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Visit
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.quota import PageBudget
from webkeep.fetch.host import Host, HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import REQUISITE_PRIORITY, Entry
from webkeep.frontier.lane import Lane
from webkeep.frontier.store import Frontier
from webkeep.model.exchange import Result
from webkeep.model.links import PAGES, REQUISITES

_MOST_ACTIVE_HOSTS = 1000
_MOST_CLAIMED = 200
_CLAIMED_IN_ALL = 20_000

T = TypeVar("T")


@dataclass
class _Queue:
    requisites: Lane = field(default_factory=lambda: Lane(REQUISITE_PRIORITY, REQUISITE_PRIORITY))
    pages: Lane = field(default_factory=lambda: Lane(REQUISITE_PRIORITY + 1, 2**31 - 1))


class Scheduler:
    """`on_idle` is told when no task is left."""

    def __init__(
        self,
        frontier: Frontier,
        fetcher: PoliteFetcher,
        pipeline: Pipeline,
        budget: PageBudget,
        sign_in: SignIn,
        courier: Courier,
        follower: Follower,
        on_idle: Callable[[], None],
    ) -> None:
        self.unavailable: dict[str, str] = {}
        """The hosts that were left for a later run, and why."""
        self._frontier = frontier
        self._fetcher = fetcher
        self._pipeline = pipeline
        self._budget = budget
        self._sign_in = sign_in
        self._courier = courier
        self._follower = follower
        self._on_idle = on_idle
        self._queues: dict[str, _Queue] = {}
        self._active: set[str] = set()
        self._in_line: dict[str, None] = {}
        self._held: set[str] = set()
        self._group = asyncio.TaskGroup()
        self._tasks = 0
        self._running = False

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    async def run(self, hosts: Iterable[str]) -> None:
        """Runs until it is cancelled."""
        async with self._group:
            self._running = True
            try:
                for name in hosts:
                    queue = self._queues[name] = _Queue()
                    queue.requisites.expect()
                    queue.pages.expect()
                    self._wake(name)
                await asyncio.Future()
            finally:
                self._running = False

    def note_queued(self, entries: Iterable[Entry]) -> None:
        """Wakes the hosts that have new work, and those whose pages were held back."""
        woken, self._held = self._held, set()
        for entry in entries:
            name, discovery = urls.host_of(entry.url), entry.discovery
            queue = self._queues.get(name) or self._queues.setdefault(name, _Queue())
            lane = queue.requisites if discovery.kind in REQUISITES else queue.pages
            lane.expect(entry)
            if entry.id and lane is queue.requisites and entry in queue.pages.claimed:  # Now a requisite too.
                queue.pages.claimed.remove(entry)
                lane.claimed.append(entry)
            self._budget.note_queued(name, discovery)
            woken.add(name)
        for name in woken:
            self._wake(name)

    def withdraw(self, entries: set[Entry]) -> None:
        """Those that were claimed and not yet started, so that another may have them."""
        for name in {urls.host_of(entry.url) for entry in entries} & self._queues.keys():
            for lane in (self._queues[name].requisites, self._queues[name].pages):
                lane.claimed = deque(entry for entry in lane.claimed if entry not in entries)

    def _wake(self, name: str) -> None:
        if name in self._active or name in self.unavailable or not self._running:
            return
        if not self._has_work(name):
            self._rest(name)
        elif len(self._active) >= _MOST_ACTIVE_HOSTS:
            self._in_line[name] = None
        else:
            self._active.add(name)
            self.spawn(self._work_through(self._fetcher.host(name)))

    def _rest(self, name: str) -> None:
        if name in self._queues and self._queues[name].pages:
            self._held.add(name)
        else:
            self._queues.pop(name, None)

    async def _work_through(self, host: Host) -> None:
        try:
            while self._has_work(host.name):
                await self._pipeline.room()
                await host.ready()  # The choice comes after the wait, when more requisites may be known.
                if (entry := self._take(host.name)) and not entry.is_started:
                    await self._start(host, entry)
            self._rest(host.name)
        except HostUnavailableError as error:
            self.give_up(host, error)
        finally:
            self._active.remove(host.name)
        while self._in_line and len(self._active) < _MOST_ACTIVE_HOSTS:
            self._wake(self._in_line.popitem()[0])

    async def _start(self, host: Host, entry: Entry) -> None:
        self.take_over(entry)
        if veto := self._follower.veto(entry):
            self._pipeline.put(Visit(entry, Result(None), veto))
            return
        is_page = entry.discovery.kind in PAGES
        if is_page:
            self._budget.spend(host.name)
        await self._ask_for(host, entry, is_page)

    async def _ask_for(self, host: Host, entry: Entry, is_page: bool) -> None:
        if failure := await self._fetcher.refusal(host, entry.request):
            self._hand_on(Visit(entry, Result(None, failure)), is_page)
        elif visit := self._courier.revisits.unless_due(entry):
            self._hand_on(visit, is_page)
            await asyncio.sleep(0)
        else:
            await host.enter()
            self.spawn(self._fetch(host, entry, is_page))

    async def _fetch(self, host: Host, entry: Entry, is_page: bool) -> None:
        try:
            visit = await self._courier.fetch(host, entry, entry.request)
        except HostUnavailableError as error:
            self.give_up(host, error)
        else:
            self._hand_on(visit, is_page)

    def _hand_on(self, visit: Visit, is_page: bool) -> None:
        was_not_asked = visit.held is not None and visit.held.confirmation is None
        if is_page and (was_not_asked or not 200 <= visit.result.status < 300):
            self._budget.refund()
        self._pipeline.put(visit)

    def give_up(self, host: Host, error: HostUnavailableError) -> None:
        """The host's entries stay pending, for the next run."""
        self.unavailable.setdefault(error.host, str(error))
        self.unavailable.setdefault(host.name, f"its robots.txt is on {error.host}, and {error}")

    def _has_work(self, name: str) -> bool:
        queue = self._queues.get(name)
        return queue is not None and bool(queue.requisites or (queue.pages and self._allows_pages(name)))

    def _allows_pages(self, name: str) -> bool:
        return not self._sign_in.awaited and self._budget.allows(name)

    def _take(self, name: str) -> Entry | None:
        queue, most = self._queues[name], min(_MOST_CLAIMED, _CLAIMED_IN_ALL // len(self._active))
        entry = queue.requisites.take(self._frontier, name, most) if queue.requisites else None
        if entry or not self._allows_pages(name):
            return entry
        entry = queue.pages.take(self._frontier, name, most)
        if entry and self._follower.should_wait(entry):
            entry.discovery = entry.discovery._replace(is_lean=True)
            self._frontier.put_back(entry)
            queue.pages.expect(entry)
            return None
        return entry

    def take_over(self, entry: Entry) -> None:
        """Whoever calls this fetches the entry. That is the browser, if it needs it before its turn."""
        entry.is_started = True
        self._budget.note_taken(urls.host_of(entry.url), entry.discovery)

    def start_now(self, entry: Entry) -> None:
        """For a claimed page that another page needs as a part, and so cannot wait for its turn."""
        self.take_over(entry)
        self.spawn(self._start_out_of_turn(self._fetcher.host(urls.host_of(entry.url)), entry))

    async def _start_out_of_turn(self, host: Host, entry: Entry) -> None:
        try:
            await self._ask_for(host, entry, is_page=False)
        except HostUnavailableError as error:
            self.give_up(host, error)

    def spawn(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        """The crawl does not end before the work does, and stopping the crawl cancels it."""
        if not self._running:
            work.close()
            raise asyncio.CancelledError
        self._tasks += 1
        task = self._group.create_task(work)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, _task: object) -> None:
        self._tasks -= 1
        if not self._tasks:
            self._on_idle()
