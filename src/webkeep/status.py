"""The crawls of an archive as they stand now, for a process other than the one that runs them."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webkeep.archive.archive import Archive
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.progress import STOPPED
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.model import clock
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings

if TYPE_CHECKING:
    from webkeep.cluster.runs import Member, RunRecord, Runs


def identity_of(seeds: Seeds, s: Settings) -> str:
    """Limits, pace and credentials may change between the runs of one crawl. What it covers may not."""
    coverage = [
        s.scope,
        s.depth,
        sorted(s.include),
        sorted(s.exclude),
        list(s.filters),
        s.check_links,
        s.exclude_related,
        s.sitemaps,
    ]
    described = json.dumps([sorted(seeds.urls), coverage, s.robots, s.allow_private, s.mobile == "only"])
    return hashlib.sha256(described.encode()).hexdigest()[:24]


def storable(settings: Settings, seeds: Seeds) -> dict[str, Any] | None:
    """The settings with which to resume, or None if those would not be all that it needs.

    Nor may an archive, which can come from anyone, name a flow to run or a session to use.
    """
    if (
        seeds.is_confined
        or settings.flows
        or settings.login
        or settings.cookies
        or "@" in (settings.proxy or "")
        or any(map(seeds.credentials.are_sent_to, seeds.urls))
    ):
        return None
    paths = {
        name: str(value.resolve()) for name, value in asdict(settings).items() if isinstance(value, Path)
    }
    return asdict(settings) | paths


def seeds_of(archive: Archive, crawl: CrawlRecord) -> list[Seed]:
    """For running it again. One that was typed without a scheme may have answered under the other."""
    seeds = []
    for url in crawl.seeds:
        other = ("http" if url.startswith("https") else "https") + url[url.index(":") :]
        fell_back = url.startswith("http") and not has_answered(archive, url) and has_answered(archive, other)
        seeds.append(Seed(url, other if fell_back else None))
    return seeds


def has_answered(archive: Archive, url: str) -> bool:
    return any(capture.status < 400 for capture in archive.versions(url, clock.now(), 1))


def stop_request(archive: Archive, crawl: CrawlRecord) -> Path:
    """A running crawl winds down when this file appears."""
    return archive.folder.locks / f"stop-{crawl.id}"


def request_stop(archive: Archive, crawl: CrawlRecord) -> None:
    if run := cluster_runs(archive).get(crawl.id):
        from webkeep.frontier.ending import stop_run

        stop_run(archive.catalog, run, STOPPED)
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
    """By their crawls' ids."""
    return {run.crawl_id: run for run in _runs_of(archive).all()} if archive.address.is_database else {}


def cluster_workers(archive: Archive) -> "list[Member] | None":
    """None for an archive in a folder."""
    return _runs_of(archive).members() if archive.address.is_database else None


def _runs_of(archive: Archive) -> "Runs":
    from webkeep.cluster.runs import Runs

    return Runs(archive.catalog)


def lock_name(identity: str) -> str:
    return f"crawl-{identity}"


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
        crawl._replace(state=CrawlStatus.INCOMPLETE, reason="it was cut off") if was_killed(crawl) else crawl
        for crawl in crawls
    ]
