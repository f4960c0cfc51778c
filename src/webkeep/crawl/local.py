"""One run of a crawl on one machine, from the first request to the last commit."""

from collections.abc import Callable, Sequence
from time import monotonic

from webkeep.archive.archive import Archive
from webkeep.archive.writer import Writer
from webkeep.crawl.engine import Crawler
from webkeep.crawl.ground import Ground
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.parser_process import ParserProcess
from webkeep.crawl.progress import Progress
from webkeep.crawl.quota import GRACE, PageBudget
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch.host import Hosts
from webkeep.frontier.history import CrawlRecord
from webkeep.frontier.renders import UNFINISHED, Renders
from webkeep.frontier.store import Frontier
from webkeep.frontier.traps import Traps
from webkeep.model.settings import Settings
from webkeep.policy.scope import Scope

_NEWS_INTERVAL = 0.5


class Run:
    def __init__(
        self,
        seeds: Seeds,
        settings: Settings,
        sign_in: SignIn,
        archive: Archive,
        crawl: CrawlRecord,
        writer: Writer,
        workers: Sequence[ParserProcess],
        notify: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._ground = Ground(
            archive,
            crawl,
            writer,
            Scope(seeds.urls, settings),
            Frontier(archive.catalog, crawl.id, depth_matters=settings.depth is not None),
            Renders(archive.catalog, crawl.id),
            TrapDetector(Traps(archive.catalog), crawl.id),
            PageBudget(settings, self._is_over_size),
            Hosts(settings),
        )
        self.crawler = Crawler(seeds, settings, sign_in, self._ground, workers, notify)
        self._began = monotonic()
        self._news_due = 0.0
        self._stopped_by: str | None = None
        self._deadline = float("inf")

    @property
    def progress(self) -> Progress:
        ledger = self.crawler.ledger
        return Progress(
            crawl=self._ground.crawl.name,
            seconds=monotonic() - self._began,
            pages=ledger.pages,
            urls=ledger.urls,
            rendered=ledger.rendered,
            pending=self._ground.frontier.pending,
            problems=ledger.problems,
            bytes_received=self.crawler.client.bytes_received,
            latest_url=ledger.latest_url,
        )

    @property
    def reason_for_stopping(self) -> str | None:
        """None if nothing is left to do."""
        crawler, ground = self.crawler, self._ground
        has_renders = self._settings.browser != "never" and ground.renders.count(*UNFINISHED)
        if not (
            ground.frontier.pending
            or crawler.mobile.unfinished
            or has_renders
            or crawler.pipeline.uncommitted
        ):
            return None
        left = [f"{host} was left for later: {why}" for host, why in crawler.scheduler.unavailable.items()]
        left += [f"{option} was reached on {host}" for host, option in ground.budget.spent_hosts.items()]
        if why := crawler.browsing and crawler.browsing.no_browser:
            left.insert(0, f"some pages need a browser. {why} Or do without, with --browser never")
        limit = "--max-pages was reached" if ground.budget.is_spent else None
        return self._stopped_by or limit or "; ".join(left[:3]) or "some pages are still to be rendered"

    def stop(self, reason: str, at_once: bool = False) -> None:
        self._stopped_by = self._stopped_by or reason
        self._ground.budget.closed = True
        self._deadline = min(self._deadline, monotonic() + (0 if at_once else GRACE))

    async def run(self, on_tick: Callable[[], None]) -> None:
        """`on_tick` is called about ten times a second."""
        crawler, frontier, renders = self.crawler, self._ground.frontier, self._ground.renders
        crawler.reopen()
        for entry in frontier.moved_seeds():
            crawler.follower.settle_seed(entry)
        for entry in frontier.canaries():
            crawler.recall(entry)
        async with crawler.running(frontier.hosts()):
            if self._settings.mobile == "only":
                crawler.probe_seeds()
            elif self._settings.mobile != "never":
                for page, _ in frontier.good_pages():
                    crawler.probe(page)
            renders.has_news = renders.count(*UNFINISHED) > 0
            crawler.wake_browser()
            while monotonic() < self._deadline and self._has_more_to_do():
                await crawler.tick()
                self._look_around()
                on_tick()
            crawler.record_proofs()
        crawler.think_again()
        crawler.try_again()
        self._ground.traps.exchange_news()

    def _look_around(self) -> None:
        if self._settings.max_time and monotonic() - self._began >= self._settings.max_time:
            self.stop("--max-time was reached")
        self._is_over_size()
        if monotonic() > self._news_due:
            self._news_due = monotonic() + _NEWS_INTERVAL
            self._ground.traps.exchange_news()

    def _is_over_size(self) -> bool:
        most = self._settings.max_size
        if is_over := most is not None and self.crawler.client.bytes_received >= most:
            self.stop("--max-size was reached")
        return is_over

    def _has_more_to_do(self) -> bool:
        crawler = self.crawler
        if not crawler.is_fetching:
            self._ground.budget.forgive()
            queued = crawler.think_again() + crawler.try_again()
            if crawler.browsing and not crawler.is_rendering:
                queued += crawler.ledger.retry_denied(crawler.browsing.hosts_with_new_cookies)
            crawler.scheduler.note_queued(queued)
        return crawler.is_rendering or crawler.is_fetching
