"""The crawls of an archive as they stand now, for a process other than the one that runs them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from webkeep.archive.archive import Archive
from webkeep.crawl.seeds import Seeds
from webkeep.frontier.history import CrawlRecord, CrawlState, History
from webkeep.model.settings import Settings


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


def stop_request(archive: Archive, crawl: CrawlRecord) -> Path:
    """A running crawl winds down when this file appears."""
    return archive.folder.locks / f"stop-{crawl.id}"


def lock_name(identity: str) -> str:
    return f"crawl-{identity}"


def current_crawls(archive: Archive) -> list[CrawlRecord]:
    """The oldest first. A killed crawl could not say that it ended, but its lock is free."""
    crawls = History(archive.catalog).crawls()
    latest = {crawl.identity: crawl.id for crawl in crawls}

    def was_killed(crawl: CrawlRecord) -> bool:
        holds_lock = crawl.id == latest[crawl.identity] and archive.folder.is_locked(
            lock_name(crawl.identity)
        )
        return crawl.state is CrawlState.RUNNING and not holds_lock

    return [
        crawl._replace(state=CrawlState.INCOMPLETE, reason="it was cut off") if was_killed(crawl) else crawl
        for crawl in crawls
    ]
