"""What a crawl keeps its work in. A cluster's worker has its own kind of each."""

from dataclasses import dataclass

from webkeep.archive.archive import Archive
from webkeep.archive.writer import Writer
from webkeep.crawl.quota import PageBudget
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch.host import Hosts
from webkeep.frontier.history import CrawlRecord
from webkeep.frontier.renders import Renders
from webkeep.frontier.store import Frontier
from webkeep.policy.scope import Scope


@dataclass(frozen=True)
class Ground:
    archive: Archive
    crawl: CrawlRecord
    writer: Writer
    scope: Scope
    frontier: Frontier
    renders: Renders
    traps: TrapDetector
    budget: PageBudget
    hosts: Hosts
