"""A job while a worker has it: the right to claim work in a span of keys, for a while."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from webkeep import urls
from webkeep.cluster.allowance import Allowance
from webkeep.cluster.division import ByHost, Span
from webkeep.cluster.frontier import SharedFrontier
from webkeep.cluster.steward import BATCH, gate_of
from webkeep.crawl.crawler import Crawler
from webkeep.frontier.entry import Entry
from webkeep.frontier.runs import RunRecord
from webkeep.model.links import REQUISITES

LONGEST_TURN = 30
_LARGEST_BATCH = 200
_SUSPECTS_AT_ONCE = {1: 32, 2: 1}
"""By the workers that have died with them. The last try is made alone, so that the blame is clear."""
_BACK_IN_LINE = 10


@dataclass(eq=False)
class Turn:
    span: Span
    is_over: asyncio.Future[None]
    deadline: float = field(default_factory=lambda: monotonic() + LONGEST_TURN)
    entries: list[Entry] = field(default_factory=list)
    batch: int = BATCH
    may_have_more: bool = True


class FetchTurns:
    """Keeps the scheduler supplied. `on_claim` is told the hosts before their entries are dealt."""

    def __init__(
        self,
        crawler: Crawler,
        frontier: SharedFrontier,
        division: ByHost,
        allowance: Allowance,
        on_claim: Callable[[set[str]], object],
    ) -> None:
        self.turns: list[Turn] = []
        self._crawler = crawler
        self._frontier = frontier
        self._division = division
        self._allowance = allowance
        self._on_claim = on_claim
        self._suspects: dict[Entry, int] = {}
        self._on_trial: dict[Entry, int] = {}

    def tend(self, run: RunRecord) -> bool:
        """Says whether there may be work that no job has."""
        news, self._frontier.keys_with_news = self._frontier.keys_with_news, set()
        self._set_aside_what_is_unavailable()
        unclaimed, ended = set(news), []
        for turn in self.turns:
            is_open = self._division.is_exclusive
            own = {turn.span.start} & news if turn.span.is_one_key else set(filter(turn.span.holds, news))
            unclaimed -= own if is_open else set()
            turn.entries = [entry for entry in turn.entries if self._frontier.in_hand.get(entry.id) is entry]
            turn.may_have_more |= is_open and bool(own)
            if turn.may_have_more and monotonic() < turn.deadline and not turn.is_over.done():
                self._refill(turn, run, has_news=bool(own))
            if self._has_ended(turn):
                ended.append(turn)
        for turn in ended:
            self.end(turn)
        self._try_suspects()
        return bool(unclaimed or ended)

    def end(self, turn: Turn) -> None:
        """What it has started goes on."""
        waiting = {
            entry for entry in turn.entries if not entry.is_started and entry.id in self._frontier.in_hand
        }
        self._crawler.scheduler.withdraw(waiting)
        for entry in waiting & self._on_trial.keys():
            self._frontier.strike([entry], self._on_trial.pop(entry))
        # In one queue, a slow host's pages would otherwise stay in front of all others.
        self._frontier.release(waiting, delay=0 if self._division.is_exclusive else _BACK_IN_LINE)
        self.turns.remove(turn)
        if not turn.is_over.done():
            turn.is_over.set_result(None)

    def _refill(self, turn: Turn, run: RunRecord, has_news: bool) -> None:
        waiting = sum(not entry.is_started for entry in turn.entries)
        if waiting <= turn.batch // 2:
            with self._frontier.transaction() as connection:
                turn.span = self._division.narrowed(connection, turn.span)
            taken = self._frontier.take(turn.span, gate_of(run), turn.batch)
            turn.may_have_more = self._division.is_exclusive and len(taken) == turn.batch
            turn.batch = min(turn.batch * (1 + turn.may_have_more), _LARGEST_BATCH)
        elif has_news and waiting < 2 * _LARGEST_BATCH:  # A page's requisites go before the pages in hand.
            taken = self._frontier.take(turn.span, "priority = 0", _LARGEST_BATCH)
        else:
            return
        for why, beyond in self._allowance.pay_for([entry for entry, _ in taken]).items():
            self._frontier.release(beyond, why)
            turn.may_have_more &= why is not None
        taken = [(entry, strikes) for entry, strikes in taken if entry.id in self._frontier.in_hand]
        if taken:
            self._on_claim({urls.host_of(entry.url) for entry, _ in taken})
        turn.entries += [entry for entry, _ in taken]
        self._suspects.update((entry, min(strikes, 2)) for entry, strikes in taken if strikes)
        self._deal([entry for entry, strikes in taken if not strikes])

    def _has_ended(self, turn: Turn) -> bool:
        now = monotonic()
        if turn.is_over.done() or now >= turn.deadline or not (turn.entries or turn.may_have_more):
            return True
        if self._crawler.ground.budget.closed:
            return not any(entry.is_started or entry.standing.kind in REQUISITES for entry in turn.entries)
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
        in_hand = self._frontier.in_hand
        cleared = [entry for entry in self._on_trial if in_hand.get(entry.id) is not entry]
        self._frontier.strike(cleared, 0)
        self._on_trial = {entry: strikes for entry, strikes in self._on_trial.items() if entry not in cleared}
        self._suspects = {entry: n for entry, n in self._suspects.items() if in_hand.get(entry.id) is entry}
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
