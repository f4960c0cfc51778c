"""The crawls of an archive as they stand now, for a process other than the one that runs them."""

from typing import TYPE_CHECKING

from webkeep.archive.archive import Archive
from webkeep.crawl.identity import lock_name, stop_request
from webkeep.crawl.outcomes import has_answered
from webkeep.crawl.progress import CUT_OFF, STOPPED
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.model.seed import Seed

if TYPE_CHECKING:
    from webkeep.cluster.runs import Member, RunRecord, Runs


def seeds_of(archive: Archive, crawl: CrawlRecord) -> list[Seed]:
    """The seeds for running a crawl again. One that answered only under the other scheme falls back."""
    seeds = []
    for url in crawl.seeds:
        other = ("http" if url.startswith("https") else "https") + url[url.index(":") :]
        fell_back = url.startswith("http") and not has_answered(archive, url) and has_answered(archive, other)
        seeds.append(Seed(url, other if fell_back else None))
    return seeds


def request_stop(archive: Archive, crawl: CrawlRecord) -> None:
    if run := cluster_runs(archive).get(crawl.id):
        from webkeep.cluster.ending import stop_for_good

        stop_for_good(archive, run, STOPPED)
    elif crawl.state is CrawlStatus.RUNNING:
        with archive.folder.writing():
            stop_request(archive, crawl).touch()


def is_stopping(archive: Archive, crawl: CrawlRecord) -> bool:
    run = cluster_runs(archive).get(crawl.id)
    return bool(run.stopped_by) if run else stop_request(archive, crawl).exists()


def stoppable_crawls(archive: Archive) -> list[CrawlRecord]:
    """Those that are running, or that a cluster is to run again."""
    repeated = {crawl_id for crawl_id, run in cluster_runs(archive).items() if run.next_round_in is not None}
    return [
        each for each in current_crawls(archive) if each.state is CrawlStatus.RUNNING or each.id in repeated
    ]


def cluster_runs(archive: Archive) -> "dict[int, RunRecord]":
    """A cluster's runs by their crawls' ids. Empty for an archive in a folder."""
    return {run.crawl_id: run for run in _runs_of(archive).all()} if archive.address.is_database else {}


def cluster_workers(archive: Archive) -> "list[Member] | None":
    """None for an archive in a folder."""
    return _runs_of(archive).members() if archive.address.is_database else None


def _runs_of(archive: Archive) -> "Runs":
    from webkeep.cluster.runs import Runs

    return Runs(archive.catalog)


def current_crawls(archive: Archive) -> list[CrawlRecord]:
    """The oldest first. A killed crawl could not say that it ended, but its lock is free."""
    crawls = History(archive.catalog).crawls()
    if archive.address.is_database:
        return crawls
    latest = {crawl.identity: crawl.id for crawl in crawls}

    def was_killed(crawl: CrawlRecord) -> bool:
        holds_lock = crawl.id == latest[crawl.identity] and archive.folder.is_locked(
            lock_name(crawl.identity)
        )
        return crawl.state is CrawlStatus.RUNNING and not holds_lock

    return [
        crawl._replace(state=CrawlStatus.INCOMPLETE, reason=CUT_OFF) if was_killed(crawl) else crawl
        for crawl in crawls
    ]
