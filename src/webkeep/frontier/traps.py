"""The archive's list of patterns: those that crawls have parked, and those that the user has ruled on."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    text,
    update,
)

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
    most: int | None = None
    """Of its pages, how many one run may fetch, if the user has allowed it with a bound."""
    before: Ruling | None = None
    """How it stood before the user ruled on it."""

    @property
    def evidence(self) -> str:
        record = self.record
        if not (record.pages or self.cause):
            return "you added this pattern"
        found = f"{record.fruitful:,} of {count_of(record.pages, 'page')} brought something new"
        if record.maze:
            return f"it kept growing, and {record.maze}"
        if self.cause:
            return f"it has a URL that seems to be generated: {self.cause}"
        if record.ignores_return_address:
            return f"{record.alike:,} of its pages were the same, apart from a return address in the URL"
        if record.barren_combinations > max(record.streak, 9):
            return f"{found}, and new combinations of its parameters bring nothing more"
        return f"{found}, but none of the last {record.streak:,} did" if record.streak > 9 else found


_COLUMNS = Trap._fields[: Trap._fields.index("waiting")]
_REOPENED = "a pattern was allowed after it ended"
_UNLESS_RULED = (
    f"{name} = CASE WHEN {IS_RULED} THEN patterns.{name} ELSE excluded.{name} END"
    for name in ("state", "cause", "record", "examples", "time")
)
_SAVE = text(
    f"""INSERT INTO patterns ({", ".join(_COLUMNS)}) VALUES (:{", :".join(_COLUMNS)})
    ON CONFLICT (pattern) DO UPDATE SET crawl_id = excluded.crawl_id, {", ".join(_UNLESS_RULED)}"""
).bindparams(bindparam("record", type_=sa.JSON), bindparam("examples", type_=sa.JSON))


def _row_of(trap: Trap) -> dict[str, Any]:
    ruling = {name: value for name, value in (("most", trap.most), ("before", trap.before)) if value}
    return dict(zip(_COLUMNS, trap, strict=False)) | {"record": asdict(trap.record) | ruling}


def _trap_of(row: Row[Any]) -> Trap:
    record = dict(row.record)
    most, before = record.pop("most", None), record.pop("before", None)
    trap = Trap._make([*row, 0, most, before and Ruling(before)])
    return trap._replace(state=Ruling(row.state), record=Yield(**record))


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
        return list(map(_trap_of, rows))

    def named(self, names: Collection[str]) -> list[Trap]:
        return self.stored(_p.pattern.in_(names))

    def on_hosts(self, hosts: Collection[str]) -> list[Trap]:
        return self.stored(or_(*((_p.pattern >= f"{host}/") & (_p.pattern < f"{host}0") for host in hosts)))

    def rulings(self) -> dict[str, tuple[Ruling, int | None]]:
        """The user's, each with its bound, the latest first."""
        ruled = sorted(self.stored(sa.and_(IS_RULED)), key=lambda trap: -trap.time)
        return {trap.pattern: (trap.state, trap.most) for trap in ruled}

    def save(self, traps: Iterable[Trap]) -> None:
        """What a crawl has seen. It never overrules the user."""
        rows = [_row_of(trap) for trap in sorted(traps, key=lambda trap: trap.pattern)]
        with self._catalog.read() as connection:
            connection.execute(_SAVE, rows)

    def rule(self, wildcard: str, ruling: Ruling | None, most: int | None = None) -> int:
        """None takes a pattern off the list. Returns how many URLs a resumed crawl will now fetch."""
        name = _checked(wildcard)
        known = next((trap for trap in self.stored() if trap.pattern == name), None)
        if ruling is None and known is None:
            raise UsageError(f"There is no pattern '{name}'. List them with 'webkeep traps'.")
        if most is not None and most < 1:
            raise UsageError("The number of pages to allow must be more than zero.")
        before = known and (known.state if known.state in (Ruling.WATCHED, Ruling.PARKED) else known.before)
        with self._catalog.write() as connection:
            connection.execute(delete(patterns).where(_p.pattern == name))
            if ruling:
                trap = known or Trap(name, ruling, None, Yield(), [], None, 0)
                connection.execute(
                    insert(patterns),
                    _row_of(trap._replace(state=ruling, time=clock.now(), most=most, before=before)),
                )
            return 0 if ruling is Ruling.BLOCKED else _reopen_crawls(connection, name)

    def undo(self, wildcard: str) -> int:
        """Makes it what it was before the user's ruling. Returns as `rule` does."""
        known = next(iter(self.named([_checked(wildcard)])), None)
        if known is None or known.state not in (Ruling.ALLOWED, Ruling.BLOCKED):
            raise UsageError(f"You have neither allowed nor blocked '{wildcard}'.")
        if known.before is None:
            return self.rule(wildcard, None)
        with self._catalog.write() as connection:
            restored = _row_of(known._replace(state=known.before, most=None, before=None))
            connection.execute(update(patterns).where(_p.pattern == known.pattern).values(restored))
            if known.before is not Ruling.PARKED:
                return _reopen_crawls(connection, known.pattern) if known.state is Ruling.BLOCKED else 0
            reopened = update(crawls).where(crawls.c.reason == _REOPENED)
            connection.execute(reopened.values(state=CrawlStatus.FINISHED, reason=None))
            for allowed in connection.scalars(select(_p.pattern).where(_p.state == Ruling.ALLOWED)).all():
                _reopen_crawls(connection, allowed)
        return 0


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
    connection.execute(finished.values(state=CrawlStatus.INCOMPLETE, reason=_REOPENED))
    return len(freed)
