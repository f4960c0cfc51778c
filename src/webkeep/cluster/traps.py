"""A watch on traps that adds what each worker has seen to what the others have."""

from collections.abc import Iterable
from dataclasses import replace
from time import monotonic

from sqlalchemy import text

from webkeep.cluster.rows import as_json, given
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.crawl.traps.patterns import Duplicate
from webkeep.db.catalog import Catalog
from webkeep.db.schema import patterns
from webkeep.frontier.entry import Entry
from webkeep.frontier.traps import IS_RULED, STORED, Ruling, Trap, Traps, row_of, trap_of
from webkeep.model.links import Findings
from webkeep.policy.yields import Yield

_READ_INTERVAL = 0.5
_OF_HOSTS = text(
    """SELECT patterns.* FROM unnest(CAST(:hosts AS text[])) AS host, LATERAL
    (SELECT * FROM patterns WHERE pattern >= host || '/' AND pattern < host || '0' OFFSET 0) AS patterns"""
).columns(*patterns.c)
_SAVE = text(
    f"""INSERT INTO patterns SELECT * FROM {given("patterns")} ORDER BY pattern
    ON CONFLICT (pattern) DO UPDATE SET crawl_id = excluded.crawl_id, """
    + ", ".join(
        f"{name} = CASE WHEN {IS_RULED} THEN patterns.{name} ELSE excluded.{name} END"
        for name in ("state", "cause", "record", "examples", "time")
    )
)


class _ByHost(Traps):
    def stored(self) -> list[Trap]:
        """None at first. They are read host by host."""
        return []

    def save(self, traps: Iterable[Trap]) -> None:
        with self._catalog.read() as connection:
            connection.execute(_SAVE, {"rows": as_json(map(row_of, traps))})


class SharedTrapWatch(TrapDetector):
    def __init__(self, catalog: Catalog, crawl_id: int) -> None:
        super().__init__(_ByHost(catalog), crawl_id)
        self._catalog = catalog
        self._shared: dict[str, Yield] = {}
        """Each record as the catalog had it when this worker last looked."""
        self._read_at: dict[str, float] = {}

    def read_up_on(self, hosts: Iterable[str]) -> None:
        now = monotonic()
        if due := [host for host in hosts if now > self._read_at.get(host, 0) + _READ_INTERVAL]:
            recent = {host: at for host, at in self._read_at.items() if now <= at + _READ_INTERVAL}
            self._read_at = recent | dict.fromkeys(due, now)
            with self._catalog.read() as connection:
                for row in connection.execute(_OF_HOSTS, {"hosts": due}):
                    self._absorb(trap_of(row))

    def exchange_news(self) -> None:
        """Two workers that save at the same moment lose a few counts, which only delays a verdict."""
        saved = {watched.name: watched for watched in self._unsaved}
        if saved:
            with self._catalog.read() as connection:
                for row in connection.execute(STORED.where(patterns.c.pattern.in_(saved))):
                    self._absorb(trap_of(row))
        super().exchange_news()
        self._shared |= {name: replace(watched.record) for name, watched in saved.items()}
        if len(self._shared) > 2 * len(self._watched):
            self._shared = {name: record for name, record in self._shared.items() if name in self._watched}

    def weigh(self, entry: Entry, found: Findings, digest: str | None) -> bool:
        via = entry.discovery.via
        if via and entry.discovery.is_aside and via not in self._duplicates:
            # Another worker read the barren page that led here, which still earns credit for a find.
            pattern = self.patterns.of(via)
            if not self.novelty.knows(pattern.shape, via):
                self._duplicates[via] = Duplicate(pattern, None, has_new_media=False)
        return super().weigh(entry, found, digest)

    def _absorb(self, trap: Trap) -> None:
        if trap.pattern not in self._watched:
            self._take_up(trap)
        elif trap.crawl_id == self._crawl_id:
            watched = self._watched[trap.pattern]
            watched.record = watched.record.merged(trap.record, self._shared.get(trap.pattern, Yield()))
            watched.cause = watched.cause or trap.cause
            watched.is_parked |= trap.state is Ruling.PARKED and watched.record.streak >= trap.record.streak
            self._has_mazes |= trap.record.maze is not None
        if trap.crawl_id == self._crawl_id:
            self._shared[trap.pattern] = replace(trap.record)
