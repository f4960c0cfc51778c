"""Hosts that other nodes ask too: each request needs a grant, and robots.txt is fetched once for all."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from sqlalchemy import Row, and_, delete, select, text, update

from webkeep.cluster.paces import Paces
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW, robots
from webkeep.fetch.connections import Connections
from webkeep.fetch.host import Host, Hosts, KnownRobots
from webkeep.model.errors import OutageError
from webkeep.model.exchange import Failure
from webkeep.model.settings import Settings
from webkeep.policy.pace import Pace
from webkeep.policy.robots import LIFETIME, Rules

_POLL, _STARVING, _ROBOTS_POLL = 0.02, 0.5, 0.1
_UNTIL_STORED = 1
"""Seconds between looks at a robots.txt that is not stored yet. If its node dies, it is fetched anew."""
_RESERVE = text(
    f"""INSERT INTO robots (run_id, origin, holder) VALUES (:run, :origin, :me) ON CONFLICT (run_id, origin)
    DO UPDATE SET holder = :me, url = NULL, expires = NULL WHERE robots.expires < {NOW.name} RETURNING 1"""
)
_r = robots.c


@dataclass(eq=False)
class SharedRobots:
    _catalog: Catalog
    _run_id: int
    _me: int
    _user_agent: str

    def __post_init__(self) -> None:
        self._fetched: list[str] = []
        self._of_this_run = _r.run_id == self._run_id

    async def find(self, origin: str, fetch: Callable[[], Awaitable[Rules | Failure]]) -> KnownRobots:
        this = and_(self._of_this_run, _r.origin == origin)
        while row := self._reserve(origin):
            if row.url:
                lifetime = _UNTIL_STORED if row.holder else row.lifetime
                return KnownRobots(Rules(row.url, row.content, self._user_agent), monotonic() + lifetime)
            await asyncio.sleep(_ROBOTS_POLL)
        rules = None
        try:
            rules = await fetch()
        finally:
            with suppress(OutageError), self._catalog.read() as connection:
                if isinstance(rules, Rules):
                    found = {"url": rules.url, "content": rules.content, "expires": NOW + LIFETIME}
                    connection.execute(update(robots).where(this, _r.holder == self._me).values(found))
                    self._fetched.append(origin)
                else:
                    connection.execute(delete(robots).where(this, _r.holder == self._me))
        return KnownRobots(rules, monotonic() + LIFETIME)

    def delay_of(self, host: str) -> float:
        origins = [f"{scheme}://{host}" for scheme in ("http", "https")]
        known = select(_r.url, _r.content).where(self._of_this_run, _r.origin.in_(origins))
        with self._catalog.read() as connection:
            files = connection.execute(known.where(_r.url.is_not(None))).all()
        return max((Rules(url, content, self._user_agent).delay for url, content in files), default=0)

    def take_fetched(self) -> list[str]:
        """The origins whose robots.txt this node has fetched since the last call."""
        origins, self._fetched = self._fetched, []
        return origins

    def note_stored(self, origins: list[str]) -> None:
        own = update(robots).where(self._of_this_run, _r.origin.in_(origins), _r.holder == self._me)
        with self._catalog.read() as connection:
            connection.execute(own.values(holder=None))

    def _reserve(self, origin: str) -> "Row[tuple[object, ...]] | None":
        """None if this node is now to fetch it. Otherwise the row of the node that was first."""
        known = select(robots, (_r.expires - NOW).label("lifetime")).where(
            self._of_this_run, _r.origin == origin
        )
        with self._catalog.read() as connection:
            while not connection.scalar(_RESERVE, {"run": self._run_id, "origin": origin, "me": self._me}):
                if row := connection.execute(known).first():
                    return row
        return None


class SharedHosts(Hosts):
    """`on_meeting` is told of each new host before it is used."""

    def __init__(
        self,
        settings: Settings,
        connections: Connections,
        paces: Paces,
        robots: SharedRobots,
        on_meeting: Callable[[str], None],
    ) -> None:
        super().__init__(settings, connections)
        self._paces = paces
        self._robots = robots
        self._on_meeting = on_meeting
        self._has_room = asyncio.Event()
        self._has_room.set()

    def __missing__(self, name: str) -> Host:
        host = super().__missing__(name)
        if self._settings.robots == "pages":  # Fetching only requisites would never adopt its delay.
            host.pace.delay = max(host.pace.delay, self._robots.delay_of(name))
        self._on_meeting(name)
        return host

    def hold_requests(self, are_held: bool) -> None:
        (self._has_room.clear if are_held else self._has_room.set)()

    def _new(self, name: str, pace: Pace) -> Host:
        return _SharedHost(name, pace, self._connections, self._paces, self._robots, self._has_room)


class _SharedHost(Host):
    def __init__(
        self,
        name: str,
        pace: Pace,
        connections: Connections,
        paces: Paces,
        robots: SharedRobots,
        has_room: asyncio.Event,
    ) -> None:
        super().__init__(name, pace, connections)
        self._paces = paces
        self._robots = robots
        self._has_room = has_room
        self._not_before = 0.0
        self._refused_since: float | None = None

    async def ready(self) -> None:
        await self._has_room.wait()
        if (wait := self._not_before - monotonic()) > 0:
            await asyncio.sleep(wait)
        await super().ready()

    def leave(self) -> None:
        self._paces.release_soon(self.name, self.pace)
        super().leave()

    async def find_robots(self, origin: str, fetch: Callable[[], Awaitable[Rules | Failure]]) -> KnownRobots:
        return await self._robots.find(origin, fetch)

    def _is_granted(self) -> bool:
        now = monotonic()
        self._refused_since = self._refused_since or now
        wait = self._paces.ask(self.name, self.pace, is_starving=now - self._refused_since > _STARVING)
        if wait is None:
            self._refused_since = None
        elif wait > 1:
            self.pace.pause(now + wait)
        else:
            self._not_before = now + (wait if wait > 0 else _POLL)
        return wait is None
