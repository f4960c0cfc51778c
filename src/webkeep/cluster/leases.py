"""A job while a node has it: the right to take work from a span of keys, for a while."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from time import monotonic

from webkeep import urls
from webkeep.cluster.coordinator import BATCH, gate_of
from webkeep.cluster.partitioner import ByHost, Span
from webkeep.cluster.quota import SharedQuota
from webkeep.cluster.renders import PostgresRenders
from webkeep.cluster.runs import RunRecord
from webkeep.cluster.store import PostgresStore
from webkeep.crawl.engine import Engine
from webkeep.frontier.entry import Entry
from webkeep.model.errors import NoBrowserError
from webkeep.model.links import REQUISITES

LONGEST_LEASE = 30
_LARGEST_BATCH = 200
_SUSPECTS_AT_ONCE = {1: 32, 2: 1}
"""By the number of nodes that have died holding a URL. Its last try is alone, so the blame is clear."""
_BACK_IN_LINE = 10


@dataclass(eq=False)
class Lease:
    span: Span
    is_over: asyncio.Future[None]
    deadline: float = field(default_factory=lambda: monotonic() + LONGEST_LEASE)
    entries: list[Entry] = field(default_factory=list)
    batch: int = BATCH
    may_have_more: bool = True

    def finish(self) -> None:
        """Unless its job has been cancelled."""
        if not self.is_over.done():
            self.is_over.set_result(None)


class RenderLeases(list[Lease]):
    """A lease ends when the browser is idle, or after its deadline if its span has work for a new job."""

    def __init__(self, engine: Engine, renders: PostgresRenders) -> None:
        self._browser, self._stop = engine.browser, engine.stop
        self._renders = renders

    def tend(self) -> bool:
        """Says whether one has ended."""
        if self._browser.missing:
            raise NoBrowserError(self._browser.missing)
        for lease in (ended := list(filter(self._has_ended, self))):
            self.remove(lease)
            lease.finish()
        self._renders.confine_to([lease.span for lease in self])
        for lease in self:
            if lease.may_have_more:
                self._browser.wake()
            lease.may_have_more = False
        return bool(ended)

    def _has_ended(self, lease: Lease) -> bool:
        if lease.is_over.done() or ((self._stop.is_set or self._browser.is_idle) and not lease.may_have_more):
            return True
        return monotonic() > lease.deadline and self._renders.has_more_in(lease.span)


class FetchLeases(list[Lease]):
    """Keeps the scheduler supplied. `on_lease` is told the hosts before their entries are offered."""

    def __init__(
        self,
        engine: Engine,
        store: PostgresStore,
        partitioner: ByHost,
        quota: SharedQuota,
        on_lease: Callable[[set[str]], None],
    ) -> None:
        self._scheduler, self._state, self._stop = engine.scheduler, engine.state, engine.stop
        self._store = store
        self._partitioner = partitioner
        self._quota = quota
        self._on_lease = on_lease
        self._suspects: dict[Entry, int] = {}
        self._on_trial: dict[Entry, int] = {}

    def tend(self, run: RunRecord) -> bool:
        """Says whether there may be work that no job has."""
        news = self._store.take_news()
        keys = {each.key for each in news}
        keys_of_requisites = {each.key for each in news if each.is_requisite}
        self._set_aside_what_is_unavailable()
        unclaimed, taken = set(keys), dict[Lease, list[tuple[Entry, int]]]()
        for lease in self:
            is_open = self._partitioner.is_exclusive or lease.batch > 0
            own = {lease.span.start} & keys if lease.span.is_one_key else set(filter(lease.span.holds, keys))
            unclaimed -= own if is_open else set()
            lease.entries = list(filter(self._store.holds, lease.entries))
            lease.may_have_more |= is_open and bool(own)
            if lease.may_have_more and monotonic() < lease.deadline and not lease.is_over.done():
                taken[lease] = self._take_more(lease, run, not own.isdisjoint(keys_of_requisites))
        self._take_on(taken)
        for lease in (ended := list(filter(self._has_ended, self))):
            self.end(lease)
        self._try_suspects()
        return bool(unclaimed or ended)

    def end(self, lease: Lease) -> None:
        """Gives back the entries that it has not started. The others go on."""
        waiting = set(filter(self._store.is_waiting, lease.entries))
        for entry in waiting & self._on_trial.keys():
            self._store.strike([entry], self._on_trial.pop(entry))
        # In one queue, a slow host's pages would otherwise stay in front of all others.
        self.release(waiting, delay=0 if self._partitioner.is_exclusive else _BACK_IN_LINE)
        self.remove(lease)
        lease.finish()

    def release(self, entries: Collection[Entry], why: str | None = None, delay: int = 0) -> None:
        self._store.release_all(entries, why, delay)
        self._quota.give_back(entries)

    def _take_more(self, lease: Lease, run: RunRecord, has_new_requisites: bool) -> list[tuple[Entry, int]]:
        waiting, taken = sum(map(self._store.is_waiting, lease.entries)), []
        if not self._partitioner.is_exclusive:  # It takes one batch, but may fill that with what it finds.
            taken = self._store.lease(lease.span, gate_of(run), lease.batch)
            lease.batch, lease.may_have_more = lease.batch - len(taken), False
        elif waiting <= lease.batch // 3:
            lease.span = self._partitioner.narrowed(lease.span)
            taken = self._store.lease(lease.span, gate_of(run), lease.batch)
            lease.may_have_more = len(taken) == lease.batch
            lease.batch = min(lease.batch * (1 + lease.may_have_more), _LARGEST_BATCH)
        elif has_new_requisites and waiting < 2 * _LARGEST_BATCH:
            taken = self._store.lease(lease.span, "priority = 0", _LARGEST_BATCH)
        return taken

    def _take_on(self, taken: dict[Lease, list[tuple[Entry, int]]]) -> None:
        """All leases' at once, since each step is a trip to the database."""
        strikes = {entry: count for each in taken.values() for entry, count in each}
        beyond = self._quota.charge_leased(list(strikes))
        for why, entries in beyond.items():
            self.release(entries, why)
        if kept := list(filter(self._store.holds, strikes)):
            self._on_lease({urls.host_of(entry.url) for entry in kept})
        for lease, each in taken.items():
            lease.entries += [entry for entry, _ in each if self._store.holds(entry)]
            lease.may_have_more &= None not in beyond
        self._suspects.update((entry, min(strikes[entry], 2)) for entry in kept if strikes[entry])
        self._offer([entry for entry in kept if not strikes[entry]])

    def _has_ended(self, lease: Lease) -> bool:
        now, entries = monotonic(), lease.entries
        if lease.is_over.done() or now >= lease.deadline or not (entries or lease.may_have_more):
            return True
        if self._stop.is_set:
            is_waiting = self._store.is_waiting
            return all(is_waiting(each) and each.discovery.kind not in REQUISITES for each in entries)
        hosts = {urls.host_of(each.url) for each in entries[:: BATCH // 5]}
        paces = (self._state.hosts[name].pace for name in hosts)
        return bool(entries) and all(pace.rest(now) > lease.deadline - now > pace.delay for pace in paces)

    def _set_aside_what_is_unavailable(self) -> None:
        unavailable, left = self._state.unavailable_hosts, dict[str, list[Entry]]()
        for entry in self._store.in_hand if unavailable else ():
            if (host := urls.host_of(entry.url)) in unavailable:
                left.setdefault(host, []).append(entry)
        for host, entries in left.items():
            self.release(entries, f"{host} was left for later: {unavailable[host]}")

    def _try_suspects(self) -> None:
        self._store.strike([entry for entry in self._on_trial if not self._store.holds(entry)], 0)
        self._on_trial = {entry: count for entry, count in self._on_trial.items() if self._store.holds(entry)}
        self._suspects = {entry: count for entry, count in self._suspects.items() if self._store.holds(entry)}
        for strikes, most in _SUSPECTS_AT_ONCE.items():
            room = most - sum(each == strikes for each in self._on_trial.values())
            chosen = [entry for entry, each in self._suspects.items() if each == strikes][:room]
            self._store.strike(chosen, strikes + 1)
            self._on_trial.update((entry, self._suspects.pop(entry)) for entry in chosen)
            self._offer(chosen)

    def _offer(self, entries: list[Entry]) -> None:
        if entries:
            self._store.offer(entries)
            self._scheduler.note_queued(entries)
