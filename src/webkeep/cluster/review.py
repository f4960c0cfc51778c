"""The work on a run as a whole, which one node does while no other has anything in hand."""

from collections.abc import Iterator

from sqlalchemy import text

from webkeep.cluster.run import NodeRun
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.crawl.state.facts import FOR_RETRIES, VerdictReached
from webkeep.db.catalog import Catalog
from webkeep.frontier.rows import IS_GOOD_PAGE
from webkeep.frontier.traps import Ruling, Traps

_NEXT_HOST = text(
    f"SELECT min(host) FROM entries WHERE crawl_id = :crawl AND {IS_GOOD_PAGE.name} AND host > :after"
)
_MOST_PROBES = 100


async def review(part: NodeRun, catalog: Catalog) -> None:
    """At first it opens the crawl. Later it queues what was left out before enough was known."""
    engine, run, is_first = part.engine, part.run, part.run.reviews == 0
    async with part.open():
        if is_first:
            engine.reopen()
            engine.mobile.probe_seeds()
        engine.follow_moved_seeds()
        engine.players.look_at_good_frames()
        for host in _hosts_with_pages(catalog, run) if part.settings.mobile != "never" else ():
            for fact in part.read_up_on([host]):
                if isinstance(fact, VerdictReached):
                    engine.mobile.catch_up(fact.verdict)
            engine.mobile.probe_good_pages(host)
            while engine.mobile.unfinished > _MOST_PROBES and engine.is_fetching:
                await part.step()
        ruled_or_parked = [trap for trap in Traps(catalog).stored() if trap.state is not Ruling.WATCHED]
        part.read_up_on({trap.pattern.partition("/")[0] for trap in ruled_or_parked})
        part.shared_state.adopt(part.shared_state.news([FOR_RETRIES]))
        engine.requeue_skipped()
        engine.retry_denials()
        engine.record_search_rules()
        while engine.is_fetching:
            await part.step()
    runs = Runs(catalog)
    runs.change(
        run,
        stage=Stage.SEEDS if is_first and engine.state.sign_in.plays_on_seeds else Stage.CRAWL,
        reviews=run.reviews + 1,
        reviewed_at=-1 if is_first or engine.has_loose_ends else (runs.numbered(run.id) or run).work_done,
    )


def _hosts_with_pages(catalog: Catalog, run: RunRecord) -> Iterator[str]:
    host = ""
    with catalog.read() as connection:
        while host := connection.scalar(_NEXT_HOST, {"crawl": run.crawl_id, "after": host}):
            yield host
