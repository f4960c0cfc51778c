"""The crawls of an archive as they stand now."""

from webkeep.archive.archive import Archive
from webkeep.frontier.history import CrawlRecord, CrawlState, History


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
