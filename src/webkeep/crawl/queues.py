"""What the scheduler keeps in memory of each host's work."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from cachetools import LRUCache

from webkeep import urls
from webkeep.frontier.entry import REQUISITE_PRIORITY, Candidate, Entry, State
from webkeep.frontier.store import CrawlStore
from webkeep.model.devices import Device
from webkeep.model.links import REQUISITES

MOST_AWAITED = 200
_MOST_HOSTS = 1000
_AHEAD = 3
_HOSTS_LOOKED_AT, _LOOKED_UP = 10, 1000


@dataclass(eq=False)
class Lane:
    """Entries of some priorities. It claims them in batches, and better ones that turn up still go first."""

    _store: CrawlStore
    _host: str
    _first: int
    _last: int

    def __post_init__(self) -> None:
        self._claimed: deque[Entry] = deque()
        self._best_unclaimed: int | None = None
        self._is_in_order = True
        self._is_long = False

    def __bool__(self) -> bool:
        return self._best_unclaimed is not None or bool(self._claimed)

    def expect(self, entry: Entry | None = None) -> None:
        """Says that an entry has joined the queue or moved in it, or else that any may have."""
        priority = entry.discovery.priority if entry else self._first
        if self._best_unclaimed is None or priority < self._best_unclaimed:
            self._best_unclaimed = priority
        self._is_in_order &= not (entry and entry.discovery.hint)

    def add(self, claimed: Entry) -> None:
        self._claimed.append(claimed)

    def take(self, most: int) -> Entry | None:
        """It passes over those that were started or released meanwhile."""
        store = self._store
        while self._claimed and not store.is_waiting(self._claimed[0]):
            self._claimed.popleft()
        if not self._is_in_order:
            self._claimed = deque(sorted(map(store.current, self._claimed), key=_priority))
            self._is_in_order = True
        last = _priority(self._claimed[0]) - 1 if self._claimed else self._last
        if self._best_unclaimed is not None and self._best_unclaimed <= last:
            better = store.claim(self._host, self._first, last, most)
            rest = last + 1 if self._claimed else None
            self._is_long = len(better) == most
            self._best_unclaimed = _priority(better[-1]) if self._is_long else rest
            self._claimed.extendleft(reversed(better))
        elif self._is_long and self._is_running_low(most) and store.may_claim_ahead:
            more = store.claim(self._host, self._first, self._last, most * _AHEAD)
            self._is_long = len(more) == most * _AHEAD
            self._best_unclaimed = _priority(more[-1]) if self._is_long else None
            self._claimed += more
        entry = self._claimed.popleft() if self._claimed else None
        return store.current(entry) if entry and store.is_waiting(entry) else None

    def _is_running_low(self, most: int) -> bool:
        """A claim that has to wait for a commit holds up the whole loop, so a long lane claims sooner."""
        if self._best_unclaimed is None or not 0 < len(self._claimed) < most * _AHEAD:
            return False
        return self._best_unclaimed >= _priority(self._claimed[-1])


class HostQueue:
    def __init__(self, store: CrawlStore, host: str) -> None:
        self.requisites = Lane(store, host, REQUISITE_PRIORITY, REQUISITE_PRIORITY)
        self.pages = Lane(store, host, REQUISITE_PRIORITY + 1, 2**31 - 1)
        self._store = store

    def expect(self, entry: Entry) -> None:
        is_requisite = entry.discovery.kind in REQUISITES
        (self.requisites if is_requisite else self.pages).expect(entry)
        if is_requisite and self._store.is_waiting(entry):  # It may have been claimed as a page.
            self.requisites.add(entry)

    def expect_any(self) -> None:
        self.requisites.expect()
        self.pages.expect()


class RequisiteBacklog:
    """What each host's pages need from other hosts. A host's own requisites go first anyway.

    It asks the store which have been started, since in a cluster another node may do that.
    """

    def __init__(self, store: CrawlStore) -> None:
        self._store = store
        self._awaited: LRUCache[str, deque[tuple[str, Device | None]]] = LRUCache(_MOST_HOSTS)
        self._lagging: dict[str, deque[tuple[str, Device | None]]] = {}

    def lags(self, host: str) -> bool:
        return host in self._lagging

    def update(self, found: Iterable[Candidate]) -> None:
        for url, discovery, refusal in found:
            is_awaited = discovery.kind in REQUISITES and discovery.via and not refusal
            if is_awaited and (host := urls.host_of(discovery.via or "")) != urls.host_of(url):
                (awaited := self._awaited.setdefault(host, deque())).append((url, discovery.device))
                if len(awaited) > MOST_AWAITED:
                    self._lagging[host] = awaited
        # A few at a time and in turn, so that this costs the same however many lag.
        for host in (hosts := list(islice(self._lagging, _HOSTS_LOOKED_AT))):
            awaited = self._lagging.pop(host)
            oldest = [awaited.popleft() for _ in range(min(len(awaited), _LOOKED_UP // len(hosts)))]
            awaited.extend(
                (entry.url, entry.discovery.device)
                for entry, outcome in self._store.look_up_all(oldest).values()
                if outcome.state is State.QUEUED or self._store.is_waiting(entry)
            )
            if len(awaited) > MOST_AWAITED:
                self._lagging[host] = awaited

    def clear(self) -> None:
        self._awaited.clear()
        self._lagging.clear()


def _priority(entry: Entry) -> int:
    return entry.discovery.priority
