"""What makes two commands the same crawl, and how other processes find one that is running."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from webkeep.archive.archive import Archive
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.frontier.history import CrawlRecord
from webkeep.model.settings import Settings


def identity_of(seeds: Seeds, s: Settings) -> str:
    """Limits, pace and credentials may change between the runs of one crawl. What it covers may not."""
    filters = [sorted(s.include), sorted(s.exclude), list(s.filters)]
    coverage = [
        s.scope,
        s.depth,
        *filters,
        s.check_links,
        s.exclude_related,
        s.sitemaps,
        *[True] * bool(s.block_lists),
    ]
    robots = "ignore" if s.robots == "ignore" else "obey"  # The other two take the same pages.
    described = json.dumps([sorted(seeds.urls), coverage, robots, s.allow_private, s.mobile == "only"])
    return hashlib.sha256(described.encode()).hexdigest()[:24]


def storable(settings: Settings, seeds: Seeds) -> dict[str, Any] | None:
    """The settings with which to resume, or None if those would not be all that it needs.

    Nor may an archive, which can come from anyone, name a flow to run or a session to use.
    """
    if (
        seeds.is_confined
        or (seeds.with_secrets and not settings.keep_secrets)
        or settings.flows
        or settings.login
        or settings.cookies
        or "@" in (settings.proxy or "")
        or any(map(seeds.credentials.are_sent_to, seeds.urls))
    ):
        return None
    values = asdict(settings) | {"block_lists": [str(each.resolve()) for each in settings.block_lists]}
    return values | {name: str(each.resolve()) for name, each in values.items() if isinstance(each, Path)}


def lock_name(identity: str) -> str:
    return f"crawl-{identity}"


def stop_request(archive: Archive, crawl: CrawlRecord) -> Path:
    """A running crawl winds down when this file appears."""
    return archive.folder.locks / f"stop-{crawl.id}"
