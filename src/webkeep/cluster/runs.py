"""The runs of crawls that a cluster has been given, and the nodes that it has."""

from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from webkeep.crawl.progress import Counts
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW, allowances, members, notes, orders, ranges, robots, runs
from webkeep.db.schema import entries
from webkeep.frontier.entry import PENDING
from webkeep.frontier.history import CrawlStatus, History
from webkeep.frontier.renders import count_unfinished
from webkeep.model import clock
from webkeep.model.settings import Division, Settings

_SILENT = 10
_c = runs.c


class Stage(StrEnum):
    REVIEW = "review"
    """One node looks over the whole crawl: at first, and whenever all else is done."""
    SEEDS = "seeds"
    """The other pages wait for the seeds' flows, which may sign in."""
    CRAWL = "crawl"
    ENDING = "ending"
    ENDED = "ended"


class Limits(NamedTuple):
    """The settings that a node must know without opening the order."""

    max_pages: int | None
    max_time: float | None
    max_size: int | None
    every: float | None
    renders: bool
    connections: int

    @classmethod
    def of(cls, s: Settings) -> "Limits":
        return cls(s.max_pages, s.max_time, s.max_size, s.every, s.browser != "never", s.connections)


class RunRecord(NamedTuple):
    id: int
    identity: str
    crawl_id: int
    divide: Division
    stage: Stage
    limits: Limits
    counts: Counts
    latest_url: str
    seconds: float
    reviews: int
    reviewed_at: int
    stopped_by: str | None
    stopped_for: float | None
    next_round_in: float | None
    """None unless it is to be repeated."""
    pages_drawn: int
    cursors: dict[str, str]

    @property
    def work_done(self) -> int:
        """Another review is due only after more."""
        return self.counts.urls + self.counts.rendered

    @property
    def is_spent(self) -> bool:
        return self.limits.max_pages is not None and self.pages_drawn >= self.limits.max_pages


class Member(NamedTuple):
    name: str
    health: str
    has_browser: bool
    last_seen: float
    """Seconds ago."""
    jobs: int = 0
    urls: int = 0
    urls_per_second: float = 0
    bytes_per_second: float = 0


class Runs:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self, *conditions: ColumnElement[bool]) -> list[RunRecord]:
        is_ordered = select(orders).where(orders.c.identity == _c.identity).exists()
        drawn = select(allowances.c.drawn).where(allowances.c.run_id == _c.id, allowances.c.host == "")
        more = (NOW.label("now"), is_ordered.label("is_ordered"), drawn.scalar_subquery().label("drawn"))
        query = select(runs, *more).where(*conditions).order_by(_c.id)
        with self._catalog.read() as connection:
            return list(map(_record, connection.execute(query)))

    def numbered(self, run_id: int) -> RunRecord | None:
        return next(iter(self.all(_c.id == run_id)), None)

    def of(self, identity: str) -> RunRecord | None:
        return next(iter(self.all(_c.identity == identity)), None)

    def begin(
        self, identity: str, crawl_id: int, divide: Division, limits: Limits, order: bytes | None
    ) -> None:
        """Without an order, the one of the run before still stands."""
        row = {"identity": identity, "crawl_id": crawl_id, "divide": divide, "limits": limits, "cursors": {}}
        with self._catalog.write() as connection:
            if order is not None:
                connection.execute(delete(orders).where(orders.c.identity == identity))
                connection.execute(insert(orders).values(identity=identity, sealed=order))
            connection.execute(delete(runs).where(_c.identity == identity))
            connection.execute(insert(runs).values(**row, stage=Stage.REVIEW, began=NOW))

    def order_of(self, run: RunRecord) -> bytes | None:
        query = select(orders.c.sealed).where(orders.c.identity == run.identity)
        with self._catalog.read() as connection:
            box: bytes | None = connection.scalar(query)
        return box

    def change(self, run: RunRecord, **values: object) -> None:
        """Unless it has moved on to another stage meanwhile."""
        with self._catalog.read() as connection:
            connection.execute(update(runs).where(_c.id == run.id, _c.stage == run.stage).values(values))

    def count(self, run_id: int, more: Counts, latest_url: str, reopens_in: float | None) -> None:
        values: dict[str, Any] = {name: _c[name] + value for name, value in more._asdict().items()}
        values |= {"latest_url": latest_url} if latest_url else {}
        values |= {"reopens_at": func.least(_c.reopens_at, NOW + reopens_in)} if reopens_in else {}
        with self._catalog.read() as connection:
            connection.execute(update(runs).where(_c.id == run_id).values(values))

    def stop(self, run: RunRecord, reason: str) -> None:
        going = update(runs).where(_c.id == run.id, _c.stopped_by.is_(None))
        with self._catalog.read() as connection:
            connection.execute(going.values(stopped_by=reason, stopped_at=NOW))

    def cancel_later_rounds(self, run: RunRecord) -> None:
        only_once = run.limits._replace(every=None)
        with self._catalog.write() as connection:
            connection.execute(update(runs).where(_c.id == run.id).values(limits=only_once))
            _withdraw_order(connection, run.id)

    def dismiss_silent_members(self) -> None:
        """None of them can commit after this."""
        with self._catalog.read() as connection:
            connection.execute(delete(members).where(members.c.seen < NOW - _SILENT))

    def end(self, run: RunRecord) -> str | None:
        """Records how its crawl went. Returns why that is incomplete, if it is."""
        history = History(self._catalog)
        crawl = history.numbered(run.crawl_id)
        reason = self._why_unfinished(run) or history.outage(crawl)
        state = CrawlStatus.INCOMPLETE if reason else CrawlStatus.FINISHED
        crawl = crawl._replace(state=state, reason=reason, ended=clock.now())
        # A node that froze here may wake to find the run ended by another, and the crawl resumed.
        is_open = select(runs).where(_c.id == run.id, _c.stage != Stage.ENDED).exists()
        if history.end(crawl, is_open) and reason is None:
            history.succeed(crawl)
        with self._catalog.write() as connection:
            for table in (notes, ranges, allowances, robots):
                connection.execute(delete(table).where(table.c.run_id == run.id))
            connection.execute(update(runs).where(_c.id == run.id).values(stage=Stage.ENDED, latest_url=""))
            _withdraw_order(connection, run.id)
        return reason

    def _why_unfinished(self, run: RunRecord) -> str | None:
        e = entries.c
        queued = select(e.detail).where(e.crawl_id == run.crawl_id, e.state.in_(PENDING))
        with self._catalog.read() as connection:
            is_pending = connection.execute(queued.limit(1)).first() is not None
            left = connection.scalars(queued.where(e.part.is_(None)).distinct().limit(3)).all()
        # Only a review knows that no probe was cut off, and that nothing is to be queued again.
        lacks_review = run.stopped_by and run.reviewed_at != run.work_done
        is_unfinished = is_pending or lacks_review
        if not (is_unfinished or (run.limits.renders and count_unfinished(self._catalog, run.crawl_id))):
            return None
        limit = "--max-pages was reached" if run.is_spent else None
        lesser_reasons = "; ".join(filter(None, left)) or "some pages are still to be rendered"
        return run.stopped_by or limit or lesser_reasons

    def members(self) -> list[Member]:
        m = members.c
        query = select(m.name, m.has_browser, NOW - m.seen, m.runs, m.figures).order_by(m.name, m.id)
        with self._catalog.read() as connection:
            return [_member(*row) for row in connection.execute(query)]


def _member(name: str, has_browser: bool, ago: float, busy: list[int], figures: dict[str, Any]) -> Member:
    if ago > _SILENT:
        return Member(name, "silent", has_browser, ago, urls=figures.get("urls", 0))
    health = figures.pop("trouble", None) or ("working" if busy else "idle")
    return Member(name, health, has_browser, ago, **figures)


def _withdraw_order(connection: Connection, run_id: int) -> None:
    """A login is kept no longer than a run needs it."""
    run = connection.execute(select(runs).where(_c.id == run_id)).first()
    if run and run.stage == Stage.ENDED and Limits(*run.limits).every is None:
        connection.execute(delete(orders).where(orders.c.identity == run.identity))


def _record(row: Any) -> RunRecord:
    limits = Limits(*row.limits)
    is_repeated = limits.every is not None and row.is_ordered
    next_round = min(row.began + (limits.every or 0), row.reopens_at or float("inf"))
    return RunRecord(
        *(row.id, row.identity, row.crawl_id, row.divide, Stage(row.stage), limits),
        counts=Counts(*(getattr(row, name) for name in Counts._fields)),
        latest_url=row.latest_url,
        seconds=row.now - row.began,
        reviews=row.reviews,
        reviewed_at=row.reviewed_at,
        stopped_by=row.stopped_by,
        stopped_for=row.stopped_at and row.now - row.stopped_at,
        next_round_in=max(next_round - row.now, 0) if is_repeated else None,
        pages_drawn=row.drawn or 0,
        cursors=row.cursors,
    )
