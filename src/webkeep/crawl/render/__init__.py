"""The browser's part in a crawl: which pages it opens, and what it is given for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from webkeep.crawl.candidates import Candidates
from webkeep.crawl.fetching.revisits import Revisits
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.resources import Resources
from webkeep.crawl.state.facts import CrawlState
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import Stop
from webkeep.model.settings import Settings


@dataclass(frozen=True)
class RenderParts:
    """What the engine hands to this package."""

    settings: Settings
    stores: Stores
    state: CrawlState
    resources: Resources
    candidates: Candidates
    revisits: Revisits
    pipeline: Pipeline
    parsers: Sequence[ParserProcess]
    stop: Stop
    expects_pages: Callable[[], bool]
    on_idle: Callable[[], None]
