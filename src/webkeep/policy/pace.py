"""How hard one host is pressed.

The number of connections follows the time to first byte. After each round of good answers it grows
by one if their median held steady, and halves if it rose. Errors are no evidence of health: they
only ever slow the pace.
"""

import math
from statistics import median_low

_ROUND = 5
_RISE = 1.4
_JITTER = 0.03
"""Seconds of difference that our own event loop can cause, and that so say nothing of the server."""
_CALM_ROUNDS = 4


class Pace:
    """Times are seconds on any steady clock."""

    def __init__(self, most_connections: int, max_rate: float, delay: float, most_caution: float = 2) -> None:
        self.connections = min(2, most_connections)
        self.in_flight = 0
        self.delay = delay
        """A pause after each answer. With one, requests go one at a time."""
        self._most_connections = most_connections
        self._interval = 1 / max_rate if max_rate else 0.0
        self._most_caution = most_caution
        self._caution = 0.0
        """A gap between requests that doubles with each sign of strain, and fades with each good answer."""
        self._last_start = self._last_end = self._paused_until = self._round_began = -math.inf
        self._round: list[float] = []
        self._baseline: float | None = None
        self._typical = 0.0
        self._calm_rounds_due = 0

    @property
    def most_in_flight(self) -> int:
        return 1 if self.delay else self.connections

    @property
    def gap(self) -> float:
        """Between the starts of two requests."""
        return max(self._interval, self._caution)

    def rest(self, now: float) -> float:
        """Seconds for which the host is to be left alone, after an answer that came just now."""
        return max(self.delay, self._paused_until - now)

    def wait(self, now: float) -> float:
        """Seconds until the next request may start. Infinite while all connections are busy."""
        if self.in_flight >= self.most_in_flight:
            return math.inf
        return self.pause_left(now)

    def pause_left(self, now: float) -> float:
        return max(self._last_start + self.gap, self._last_end + self.delay, self._paused_until, now) - now

    def silence(self, now: float) -> float:
        """Seconds for which requests have been out, and none has begun or ended."""
        return now - max(self._last_start, self._last_end) if self.in_flight else 0

    def pause(self, until: float) -> None:
        self._paused_until = max(self._paused_until, until)

    def start(self, now: float) -> None:
        self.in_flight += 1
        self._last_start = now

    def end(self, now: float) -> None:
        self.in_flight -= 1
        self._last_end = now

    def note_answer(self, started: float, first_byte: float, now: float) -> None:
        self._caution = self._caution * 0.8 if self._caution > 0.005 else 0.0
        self._typical += (first_byte - self._typical) * (0.3 if self._typical else 1)
        if started >= self._round_began:  # Earlier requests met another load.
            self._round.append(first_byte)
            if len(self._round) >= max(_ROUND, self.connections):
                self._judge_round(median_low(self._round), now)

    def note_error(self, started: float) -> None:
        """An error page takes as much of the host's time as a good answer would have."""
        self.pause(max(started, self._paused_until) + self._typical / self.connections)

    def note_strain(self, started: float, now: float) -> None:
        self.note_error(started)
        if started >= self._round_began:
            self._caution = min(max(self._caution * 2, self._most_caution / 32), self._most_caution)
            self._back_off(now)

    def halve(self) -> None:
        """Halves the connections and the rate for the rest of the run."""
        self._most_connections = self.connections = max(self.connections // 2, 1)
        self._interval = min(max(2 * self._interval, self._most_caution / 20), max(self._interval, 5.0))

    def reassure(self) -> None:
        """The strain turned out to be that of single pages."""
        self._caution = 0.0

    def _judge_round(self, latency: float, now: float) -> None:
        baseline = latency if self._baseline is None else self._baseline
        rose = latency > baseline * _RISE + _JITTER
        if rose and self.connections > 1:
            self._back_off(now)
            return
        # What a lone connection sees is the host's true speed, however slow.
        self._baseline = latency if self.connections == 1 else min(baseline, latency)
        if self._calm_rounds_due:
            self._calm_rounds_due -= 1
        elif not rose:
            self.connections = min(self.connections + 1, self._most_connections)
        self._begin_round(now)

    def _back_off(self, now: float) -> None:
        self.connections = max(self.connections // 2, 1)
        self._calm_rounds_due = _CALM_ROUNDS
        self._begin_round(now)

    def _begin_round(self, now: float) -> None:
        self._round.clear()
        self._round_began = now
