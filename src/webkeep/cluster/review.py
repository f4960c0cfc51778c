"""The work on a run as a whole, which one worker does while no other has anything in hand."""

from collections.abc import Iterator

from sqlalchemy import text

from webkeep.archive.metadata import verdicts
from webkeep.cluster.run import Stint
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.db.catalog import Catalog
from webkeep.frontier.store import IS_GOOD_PAGE
from webkeep.frontier.traps import Ruling, Traps

_NEXT_HOST = text(
    f"SELECT min(host) FROM entries WHERE crawl_id = :crawl AND {IS_GOOD_PAGE.name} AND host > :after"
)
_MOST_PROBES = 100


async def review(stint: Stint, catalog: Catalog) -> None:
    """At first it opens the crawl. Later it queues what was left out before enough was known."""
    crawler, run, settings = stint.crawler, stint.run, stint.crawler.settings
    is_first = run.reviews == 0
    async with stint.open():
        if is_first:
            crawler.reopen()
        for entry in stint.frontier.moved_seeds():
            crawler.follower.settle_seed(entry)
        if settings.mobile == "only" and is_first:
            crawler.probe_seeds()
        for host in _hosts_with_pages(catalog, run) if settings.mobile != "never" else ():
            _catch_up_on_phones(stint, host)
            while crawler.mobile.unfinished > _MOST_PROBES:
                await stint.step()
        ruled_or_parked = [trap for trap in Traps(catalog).stored() if trap.state is not Ruling.WATCHED]
        stint.learn(trap.pattern.partition("/")[0] for trap in ruled_or_parked)
        crawler.think_again()
        crawler.ledger.retry_denied(stint.hosts_to_try_again())
        crawler.record_proofs()
        while crawler.is_fetching:
            await stint.step()
    runs = Runs(catalog)
    counts = (runs.numbered(run.id) or run).counts
    runs.change(
        run,
        stage=Stage.SEEDS if is_first and crawler.sign_in.plays_on_seeds else Stage.CRAWL,
        reviews=run.reviews + 1,
        reviewed_at=-1 if is_first else counts.urls + counts.rendered,
    )


def _hosts_with_pages(catalog: Catalog, run: RunRecord) -> Iterator[str]:
    host = ""
    with catalog.read() as connection:
        while host := connection.scalar(_NEXT_HOST, {"crawl": run.crawl_id, "after": host}):
            yield host


def _catch_up_on_phones(stint: Stint, host: str) -> None:
    """A worker may have fetched pages before it heard of a verdict, or died before it stored one."""
    crawler = stint.crawler
    for verdict in stint.learn([host]):
        if not verdicts.latest(crawler.ground.archive, verdict.url, verdict.asked_as, verdict.time):
            crawler.store([verdicts.record_of(verdict)])
        crawler.apply(verdict, [])
    for page, _ in stint.frontier.good_pages(host) if crawler.settings.mobile != "only" else ():
        crawler.probe(page)
