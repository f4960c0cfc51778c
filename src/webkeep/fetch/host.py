"""What is known of one host, and the line in which its requests wait for their turn."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import NamedTuple
from weakref import WeakValueDictionary

from webkeep.fetch.connections import Connections
from webkeep.model import clock
from webkeep.model.exchange import Failure, Request, Result, Zone
from webkeep.model.settings import Settings
from webkeep.model.units import format_duration
from webkeep.policy import retry
from webkeep.policy.pace import Pace
from webkeep.policy.robots import LIFETIME, Rules

MOST_IDLE_HOSTS = 2500
LONGEST_WAIT = 900
"""Seconds. A host that asks for a longer pause is left for a later run."""


class HostUnavailableError(Exception):
    """The host cannot be asked again in this run. The message says why."""

    def __init__(self, host: str, why: str) -> None:
        super().__init__(why)
        self.host = host


class KnownRobots(NamedTuple):
    rules: Rules | Failure
    expires: float


class Host:
    def __init__(self, name: str, pace: Pace, connections: Connections) -> None:
        self.name = name
        self.pace = pace
        self.robots: dict[str, KnownRobots] = {}
        """By origin, since http and https each have their own."""
        self.robots_lock = asyncio.Lock()
        self.outage_lock = asyncio.Lock()
        self.zone: Zone | None = None
        """Where its first answer came from."""
        self.known_good: Request | None = None
        """A request that it has answered well, by which to tell an outage from a broken page."""
        self.answered_at = self.troubled_at = -math.inf
        self.is_failing = False
        """Whether its last answer showed strain."""
        self.unavailable: str | None = None
        self.unblocked_at = 0
        self._connections = connections
        self._address, self._server = "", connections.to("")
        self._taken_from: list[asyncio.Semaphore] = []
        self._line = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        """Whether forgetting it would break no promise of a pause or a slower pace."""
        is_held = self.pace.in_flight or self.unavailable or self.unblocked_at
        return not (is_held or self.pace.wait(monotonic()))

    async def ready(self) -> None:
        """Returns when a request could start."""
        while not self.unavailable and (wait := self.pace.wait(monotonic())):
            if wait == math.inf:
                self._freed.clear()
                await self._freed.wait()
            elif wait > LONGEST_WAIT:
                self.unavailable = f"it asks for a pause of {format_duration(wait)}"
            else:
                await asyncio.sleep(wait)
        if self.unavailable:
            raise HostUnavailableError(self.name, self.unavailable)

    async def enter(self) -> None:
        """Takes a turn, which `leave` must give back."""
        async with self._line:
            while True:
                await self.ready()
                await self._connections.take(server := self._server)
                now = monotonic()
                # A pause may have begun during the wait for a connection.
                if not self.pace.wait(now) and self._is_granted():
                    self.pace.start(now)
                    self._taken_from.append(server)
                    return
                self._connections.give_back(server)

    def leave(self) -> None:
        self.pace.end(monotonic())
        self._connections.give_back(self._taken_from.pop(0))
        self._freed.set()

    async def find_robots(self, origin: str, fetch: Callable[[], Awaitable[Rules | Failure]]) -> KnownRobots:
        return KnownRobots(await fetch(), monotonic() + LIFETIME)

    def _is_granted(self) -> bool:
        """In a cluster, the other nodes' requests to this host count too."""
        return True

    def note_block_lifted(self) -> None:
        """The pace that drew a block would draw the next."""
        self.unblocked_at = clock.now()
        self.pace.halve()

    def learn(self, request: Request, result: Result, started: float) -> None:
        now = monotonic()
        if result.exchange:
            self.zone = self.zone or result.zone
            if (address := result.exchange.address) != self._address:
                self._address, self._server = address, self._connections.to(address)
            if result.status >= 300 and (pause := retry.retry_after(result.exchange)):
                self.pace.pause(now + pause)
        self.is_failing = retry.shows_strain(result)
        if self.is_failing:
            self.pace.note_strain(started, now)
            self.troubled_at = now
        elif result.failure or result.status >= 400:
            self.pace.note_error(started)
        else:
            self.pace.note_answer(started, result.first_byte, now)
            # A page is the better canary: static files outlive the application behind them.
            is_good = (result.status < 300 or result.status == 304) and request.method in ("GET", "HEAD")
            if is_good and not (request.requisite and self.known_good):
                self.known_good, self.answered_at = request._replace(conditions=()), now


class Hosts(dict[str, Host]):
    """Makes each when it is first asked for, and lets idle ones go when there are many."""

    def __init__(self, settings: Settings, connections: Connections | None = None) -> None:
        self._settings = settings
        self._connections = connections or Connections()
        self._let_go: WeakValueDictionary[str, Host] = WeakValueDictionary()
        """One that a task still holds is taken up again, so that no host has two paces."""
        self._crowded_at = MOST_IDLE_HOSTS

    def __missing__(self, name: str) -> Host:
        if len(self) >= self._crowded_at:
            self._let_idle_go()
        s = self._settings
        pace = Pace(s.connections, s.max_rate, s.delay, most_caution=4 * s.retry_wait)
        self[name] = self._let_go.get(name) or self._new(name, pace)
        return self[name]

    def _let_idle_go(self) -> None:
        """The half that has been quiet for longest. They cost a new robots.txt if they are needed again."""
        idle = sorted((host for host in self.values() if host.is_idle), key=lambda host: host.answered_at)
        for host in idle[: len(idle) // 2]:
            self._let_go[host.name] = self.pop(host.name)
        self._crowded_at = max(MOST_IDLE_HOSTS, len(self) + MOST_IDLE_HOSTS // 4)

    def _new(self, name: str, pace: Pace) -> Host:
        return Host(name, pace, self._connections)
