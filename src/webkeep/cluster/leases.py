"""A job while a worker has it: the right to claim work in a span of keys, for a while."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from webkeep import urls
from webkeep.cluster.coordinator import BATCH, gate_of
from webkeep.cluster.partitioner import ByHost, Span
from webkeep.cluster.quota import Allowance
from webkeep.cluster.runs import RunRecord
from webkeep.cluster.store import SharedFrontier
from webkeep.crawl.engine import Crawler
from webkeep.frontier.entry import Entry
from webkeep.model.links import REQUISITES

LONGEST_TURN = 30
_LARGEST_BATCH = 200
_SUSPECTS_AT_ONCE = {1: 32, 2: 1}
"""By the workers that have died with them. The last try is made alone, so that the blame is clear."""
_BACK_IN_LINE = 10


@dataclass(eq=False)
class Lease:
    span: Span
    is_over: asyncio.Future[None]
    deadline: float = field(default_factory=lambda: monotonic() + LONGEST_TURN)
    entries: list[Entry] = field(default_factory=list)
    batch: int = BATCH
    may_have_more: bool = True

    def finish(self) -> None:
        """Unless its job has been cancelled."""
        if not self.is_over.done():
            self.is_over.set_result(None)


class FetchTurns:
    """Keeps the scheduler supplied. `on_claim` is told the hosts before their entries are dealt."""

    def __init__(
        self,
        crawler: Crawler,
        frontier: SharedFrontier,
        partitioner: ByHost,
        allowance: Allowance,
        on_claim: Callable[[set[str]], object],
    ) -> None:
        self.leases: list[Lease] = []
        self._crawler = crawler
        self._frontier = frontier
        self._partitioner = partitioner
        self._allowance = allowance
        self._on_claim = on_claim
        self._suspects: dict[Entry, int] = {}
        self._on_trial: dict[Entry, int] = {}

    def tend(self, run: RunRecord) -> bool:
        """Says whether there may be work that no job has."""
        news, self._frontier.keys_with_news = self._frontier.keys_with_news, set()
        self._set_aside_what_is_unavailable()
        unclaimed, taken = set(news), dict[Lease, list[tuple[Entry, int]]]()
        for turn in self.leases:
            is_open = self._partitioner.is_exclusive or turn.batch > 0
            own = {turn.span.start} & news if turn.span.is_one_key else set(filter(turn.span.holds, news))
            unclaimed -= own if is_open else set()
            turn.entries = [entry for entry in turn.entries if self._is_in_hand(entry)]
            turn.may_have_more |= is_open and bool(own)
            if turn.may_have_more and monotonic() < turn.deadline and not turn.is_over.done():
                taken[turn] = self._take_more(turn, run, has_news=bool(own))
        self._take_on(taken)
        ended = list(filter(self._has_ended, self.leases))
        for turn in ended:
            self.end(turn)
        self._try_suspects()
        return bool(unclaimed or ended)

    def end(self, turn: Lease) -> None:
        """What it has started goes on."""
        waiting = {
            entry for entry in turn.entries if not entry.is_started and entry.id in self._frontier.in_hand
        }
        self._crawler.scheduler.withdraw(waiting)
        for entry in waiting & self._on_trial.keys():
            self._frontier.strike([entry], self._on_trial.pop(entry))
        # In one queue, a slow host's pages would otherwise stay in front of all others.
        self._frontier.release(waiting, delay=0 if self._partitioner.is_exclusive else _BACK_IN_LINE)
        self.leases.remove(turn)
        turn.finish()

    def _take_more(self, turn: Lease, run: RunRecord, has_news: bool) -> list[tuple[Entry, int]]:
        waiting, taken = sum(not entry.is_started for entry in turn.entries), []
        if not self._partitioner.is_exclusive:  # It takes one batch, but may fill that with what it finds.
            taken = self._frontier.take(turn.span, gate_of(run), turn.batch)
            turn.batch, turn.may_have_more = turn.batch - len(taken), False
        elif waiting <= turn.batch // 3:
            with self._frontier.transaction() as connection:
                turn.span = self._partitioner.narrowed(connection, turn.span)
            taken = self._frontier.take(turn.span, gate_of(run), turn.batch)
            turn.may_have_more = len(taken) == turn.batch
            turn.batch = min(turn.batch * (1 + turn.may_have_more), _LARGEST_BATCH)
        elif has_news and self._frontier.has_new_requisites and waiting < 2 * _LARGEST_BATCH:
            taken = self._frontier.take(turn.span, "priority = 0", _LARGEST_BATCH)
        return taken

    def _take_on(self, taken: dict[Lease, list[tuple[Entry, int]]]) -> None:
        """All turns' at once, since each step is a trip to the database."""
        self._frontier.has_new_requisites = False
        strikes = {entry: count for each in taken.values() for entry, count in each}
        beyond = self._allowance.pay_for(list(strikes))
        for why, entries in beyond.items():
            self._frontier.release(entries, why)
        kept = list(filter(self._is_in_hand, strikes))
        if kept:
            self._on_claim({urls.host_of(entry.url) for entry in kept})
        for turn, each in taken.items():
            turn.entries += [entry for entry, _ in each if self._is_in_hand(entry)]
            turn.may_have_more &= None not in beyond
        self._suspects.update((entry, min(strikes[entry], 2)) for entry in kept if strikes[entry])
        self._deal([entry for entry in kept if not strikes[entry]])

    def _is_in_hand(self, entry: Entry) -> bool:
        return self._frontier.in_hand.get(entry.id) is entry

    def _has_ended(self, turn: Lease) -> bool:
        now = monotonic()
        if turn.is_over.done() or now >= turn.deadline or not (turn.entries or turn.may_have_more):
            return True
        if self._crawler.ground.budget.closed:
            return not any(entry.is_started or entry.discovery.kind in REQUISITES for entry in turn.entries)
        hosts = map(
            self._crawler.fetcher.host, {urls.host_of(entry.url) for entry in turn.entries[:: BATCH // 5]}
        )
        return bool(turn.entries) and all(
            host.pace.rest(now) > turn.deadline - now > host.pace.delay for host in hosts
        )

    def _set_aside_what_is_unavailable(self) -> None:
        unavailable, left = self._crawler.scheduler.unavailable, dict[str, list[Entry]]()
        for entry in self._frontier.in_hand.values() if unavailable else ():
            if (host := urls.host_of(entry.url)) in unavailable:
                left.setdefault(host, []).append(entry)
        for host, entries in left.items():
            self._crawler.scheduler.withdraw(set(entries))
            self._frontier.release(entries, f"{host} was left for later: {unavailable[host]}")

    def _try_suspects(self) -> None:
        cleared = [entry for entry in self._on_trial if not self._is_in_hand(entry)]
        self._frontier.strike(cleared, 0)
        self._on_trial = {entry: strikes for entry, strikes in self._on_trial.items() if entry not in cleared}
        self._suspects = {entry: n for entry, n in self._suspects.items() if self._is_in_hand(entry)}
        for strikes, most in _SUSPECTS_AT_ONCE.items():
            room = most - sum(each == strikes for each in self._on_trial.values())
            chosen = [entry for entry, each in self._suspects.items() if each == strikes][:room]
            self._frontier.strike(chosen, strikes + 1)
            self._on_trial.update((entry, self._suspects.pop(entry)) for entry in chosen)
            self._deal(chosen)

    def _deal(self, entries: list[Entry]) -> None:
        if entries:
            self._frontier.deal(entries)
            self._crawler.scheduler.note_queued(entries)
