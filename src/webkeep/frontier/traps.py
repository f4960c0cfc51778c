"""The archive's list of patterns: those that crawls have parked, and those that the user has ruled on."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, or_, select, text, update

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, entries, patterns
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlStatus
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of
from webkeep.policy.patterns import Patterns, covers
from webkeep.policy.yields import Yield

PARKED = "parked as a trap"
BLOCKED = "in a pattern that you blocked"
IS_RULED = text("patterns.state IN ('allowed', 'blocked')")
_MAX_WILDCARD = 2000
_p, _e = patterns.c, entries.c


class Ruling(StrEnum):
    WATCHED = "watched"
    PARKED = "parked"
    ALLOWED = "allowed"
    BLOCKED = "blocked"


class Trap(NamedTuple):
    pattern: str
    state: Ruling
    cause: str | None
    """Why it was parked, if not for its yield."""
    record: Yield
    examples: list[str]
    crawl_id: int | None
    time: int
    waiting: int = 0
    """The URLs that its crawl has left unfetched."""

    @property
    def evidence(self) -> str:
        record = self.record
        if not (record.pages or self.cause):
            return "you named it"
        found = f"{record.fruitful:,} of {count_of(record.pages, 'page')} brought something new"
        if record.maze:
            return f"it kept growing, and {record.maze}"
        if self.cause:
            return f"an address in it has grown by itself: {self.cause}"
        if record.ignores_return_address:
            return f"{record.alike:,} of its pages were the same whichever page they were to lead back to"
        if record.barren_combinations > max(record.streak, 9):
            return f"{found}, and combining known arguments has stopped paying"
        return f"{found}, and none of the last {record.streak:,}" if record.streak > 9 else found


_COLUMNS = Trap._fields[:-1]
_UNLESS_RULED = (
    f"{name} = CASE WHEN {IS_RULED} THEN patterns.{name} ELSE excluded.{name} END"
    for name in ("state", "cause", "record", "examples", "time")
)
_SAVE = text(
    f"""INSERT INTO patterns ({", ".join(_COLUMNS)}) VALUES (:{", :".join(_COLUMNS)})
    ON CONFLICT (pattern) DO UPDATE SET crawl_id = excluded.crawl_id, {", ".join(_UNLESS_RULED)}"""
).bindparams(bindparam("record", type_=sa.JSON), bindparam("examples", type_=sa.JSON))


def _row_of(trap: Trap) -> dict[str, Any]:
    return dict(zip(_COLUMNS, trap, strict=False)) | {"record": asdict(trap.record)}


class Traps:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self) -> list[Trap]:
        """The most URLs waiting first."""
        waiting = select(_e.crawl_id, _e.detail, func.count()).where(
            _e.crawl_id.in_(select(_p.crawl_id).where(_p.state != Ruling.WATCHED)),
            _e.reason.in_([PARKED, BLOCKED]),
        )
        with self._catalog.read() as connection:
            rows = connection.execute(waiting.group_by(_e.crawl_id, _e.detail))
            counts = {(crawl_id, pattern): count for crawl_id, pattern, count in rows}
        listed = [
            each._replace(waiting=counts.get((each.crawl_id, each.pattern), 0)) for each in self.stored()
        ]
        return sorted(listed, key=lambda trap: (-trap.waiting, -trap.record.pages, trap.pattern))

    def stored(self, *conditions: ColumnElement[bool]) -> list[Trap]:
        with self._catalog.read() as connection:
            rows = connection.execute(select(*(_p[name] for name in _COLUMNS)).where(*conditions)).all()
        return [Trap(*row)._replace(state=Ruling(row.state), record=Yield(**row.record)) for row in rows]

    def named(self, names: Collection[str]) -> list[Trap]:
        return self.stored(_p.pattern.in_(names))

    def on_hosts(self, hosts: Collection[str]) -> list[Trap]:
        return self.stored(or_(*((_p.pattern >= f"{host}/") & (_p.pattern < f"{host}0") for host in hosts)))

    def rulings(self) -> dict[str, Ruling]:
        """The user's, the latest first."""
        ruled = select(_p.pattern, _p.state).where(IS_RULED)
        with self._catalog.read() as connection:
            return {name: Ruling(state) for name, state in connection.execute(ruled.order_by(_p.time.desc()))}

    def save(self, traps: Iterable[Trap]) -> None:
        """What a crawl has seen. It never overrules the user."""
        rows = [_row_of(trap) for trap in sorted(traps, key=lambda trap: trap.pattern)]
        with self._catalog.read() as connection:
            connection.execute(_SAVE, rows)

    def rule(self, wildcard: str, ruling: Ruling | None) -> int:
        """None takes a pattern off the list. Returns how many URLs a resumed crawl will now fetch."""
        name = _checked(wildcard)
        known = next((trap for trap in self.stored() if trap.pattern == name), None)
        if ruling is None and known is None:
            raise UsageError(f"There is no pattern '{name}'. List them with 'webkeep traps'.")
        with self._catalog.write() as connection:
            connection.execute(delete(patterns).where(_p.pattern == name))
            if ruling:
                trap = known or Trap(name, ruling, None, Yield(), [], None, 0)
                connection.execute(insert(patterns), _row_of(trap._replace(state=ruling, time=clock.now())))
            return 0 if ruling is Ruling.BLOCKED else _reopen_crawls(connection, name)


def _checked(wildcard: str) -> str:
    name = wildcard.strip()
    name = name.partition("://")[2] if "://" in name.partition("?")[0] else name
    if not name.isprintable() or len(name) > _MAX_WILDCARD or not ("/" in name[1:] or name.startswith("*")):
        raise UsageError("A pattern is a host and a path, with * for anything: 'example.org/calendar/*'.")
    return name


def _reopen_crawls(connection: Connection, wildcard: str) -> int:
    """A finished crawl that left such URLs becomes one that its command resumes."""
    latest = select(func.max(crawls.c.id)).group_by(crawls.c.identity)
    left = select(_e.crawl_id, _e.url, _e.detail).where(
        _e.crawl_id.in_(latest), _e.state == State.SKIPPED, _e.reason.in_([PARKED, BLOCKED])
    )
    naming = Patterns()
    freed = [
        crawl_id
        for crawl_id, url, name in connection.execute(left)
        if name == wildcard or covers(wildcard, url, naming.of(url))
    ]
    finished = update(crawls).where(crawls.c.id.in_(set(freed)), crawls.c.state == CrawlStatus.FINISHED)
    reason = "a pattern was allowed after it ended"
    connection.execute(finished.values(state=CrawlStatus.INCOMPLETE, reason=reason))
    return len(freed)
