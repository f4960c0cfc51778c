"""What an engine is given to work with. One machine and a cluster's node each have their own kind."""

from collections.abc import Callable
from dataclasses import dataclass

from webkeep.archive.archive import Archive
from webkeep.crawl.quota import PageQuota
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch.host import Hosts
from webkeep.frontier.history import CrawlRecord
from webkeep.frontier.store import CrawlStore
from webkeep.model.spool import Spool
from webkeep.policy.scope import Scope


@dataclass(frozen=True)
class Stores:
    archive: Archive
    crawl: CrawlRecord
    store: CrawlStore
    spool: Spool
    scope: Scope
    traps: TrapDetector
    quota: PageQuota
    hosts: Hosts
    has_browser: bool
    expects_pages: Callable[[], bool] | None = None
    """Until it says no, the browser's closing audits wait. Without it, they wait for the fetching to end."""
