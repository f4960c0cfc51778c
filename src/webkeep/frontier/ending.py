"""Ends a cluster's run, and records how it went."""

from sqlalchemy import select

from webkeep.cluster.runs import RunRecord, Runs, Stage, is_open
from webkeep.db.catalog import Catalog
from webkeep.db.schema import entries
from webkeep.frontier.entry import PENDING
from webkeep.frontier.history import CrawlStatus, History
from webkeep.frontier.renders import UNFINISHED, Renders
from webkeep.model import clock


def end_run(catalog: Catalog, run: RunRecord) -> str | None:
    """Returns why the crawl is incomplete, if it is."""
    history, c = History(catalog), entries.c
    crawl = history.numbered(run.crawl_id)
    queued = select(c.detail).where(c.crawl_id == crawl.id, c.state.in_(PENDING))
    with catalog.read() as connection:
        is_pending = connection.execute(queued.limit(1)).first() is not None
        left = connection.scalars(queued.where(c.part.is_(None)).distinct().limit(3)).all()
    reason = history.outage(crawl)
    if (
        is_pending
        or not run.reviews
        or (run.limits.renders and Renders(catalog, crawl.id).count(*UNFINISHED))
    ):
        limit = "--max-pages was reached" if run.is_spent else None
        reason = (
            run.stopped_by or limit or "; ".join(filter(None, left)) or "some pages are still to be rendered"
        )
    crawl = crawl._replace(
        state=CrawlStatus.INCOMPLETE if reason else CrawlStatus.FINISHED, reason=reason, ended=clock.now()
    )
    # A worker that froze here may wake to find the run ended by another, and the crawl resumed.
    if history.end(crawl, is_open(run)) and reason is None:
        history.succeed(crawl)
    Runs(catalog).end(run)
    return reason


def stop_run(catalog: Catalog, run: RunRecord, reason: str) -> None:
    """With its later rounds. The workers wind it down, and if none answers, it ends here."""
    runs = Runs(catalog)
    runs.stop(run, reason, for_good=True)
    if run.stage is not Stage.ENDED and all(each.health == "silent" for each in runs.members()):
        runs.dismiss_all()
        end_run(catalog, run._replace(stopped_by=run.stopped_by or reason))
