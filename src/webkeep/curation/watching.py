"""How a crawl stands, and what it is doing if it runs."""

from itertools import filterfalse, islice
from typing import Literal, NamedTuple

from sqlalchemy import select

from webkeep.archive.archive import Archive
from webkeep.crawl.activity import Activity, read_activity
from webkeep.db.schema import IS_QUEUED, entries
from webkeep.frontier import log
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlRecord, CrawlStatus
from webkeep.frontier.log import LogLine
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.links import Kind
from webkeep.policy.patterns import Patterns, covers

Stage = Literal["running", "incomplete", "finished", "failed"]
_LINES, _LOOKED_AT = 15, 1000
_e = entries.c


class Watch(NamedTuple):
    tabs: list[tuple[str, int]]
    """The page that each has open, and since when."""
    waits: list[str]
    """Why it is held up."""
    notices: list[tuple[int, str]]
    queue: list[str]
    """Some of what comes next."""
    log: list[LogLine]
    """The latest lines, the last first."""


def watch(archive: Archive, crawl: CrawlRecord) -> Watch:
    is_running = crawl.state is CrawlStatus.RUNNING
    activity = read_activity(archive, crawl) if is_running else Activity([], [], [])
    of_crawl, queue = select(_e.url).where(_e.crawl_id == crawl.id).limit(_LOOKED_AT), list[str]()
    claimed = of_crawl.where(_e.state == State.CLAIMED).order_by(_e.priority, _e.id)
    rulings, naming = Traps(archive.catalog).rulings(), Patterns()

    def is_blocked(url: str) -> bool:
        """A URL of a blocked pattern stays in the queue until its turn, but will not be fetched."""
        fitting = (state for name, (state, _) in rulings.items() if covers(name, url, naming.of(url)))
        return next(fitting, None) is Ruling.BLOCKED

    with archive.catalog.read() as connection:
        for query in (claimed, of_crawl.where(IS_QUEUED).order_by(_e.host, _e.priority, _e.id)):
            if is_running and len(queue) < _LINES:
                queue += islice(filterfalse(is_blocked, connection.scalars(query).all()), _LINES)
    return Watch(*activity, queue[:_LINES], log.latest_lines(archive.catalog, crawl.id, _LINES))


def stage_of(archive: Archive, crawl: CrawlRecord) -> Stage:
    """One that has ended without capturing anything has failed, unless it was stopped before it could."""
    if crawl.state is CrawlStatus.RUNNING:
        return "running"
    of_crawl = select(_e.id).where(_e.crawl_id == crawl.id).limit(1)
    if crawl.totals:
        has_failed = not (crawl.totals["pages"] or crawl.totals["other_files"])
    else:
        with archive.catalog.read() as connection:
            has_failed = not connection.scalar(
                of_crawl.where(_e.status.between(200, 299), _e.kind != Kind.SITEMAP)
            )
            if has_failed and crawl.state is CrawlStatus.INCOMPLETE:
                has_failed = bool(connection.scalar(of_crawl.where(_e.is_seed, _e.reason.is_not(None))))
    return "failed" if has_failed else "finished" if crawl.state is CrawlStatus.FINISHED else "incomplete"
