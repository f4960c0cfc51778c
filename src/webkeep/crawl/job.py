"""A crawl, as the library offers it."""

import asyncio
import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress

from webkeep.archive.archive import Archive
from webkeep.archive.writer import Writer
from webkeep.crawl.outcomes import seed_complaint
from webkeep.crawl.progress import Progress, Summary
from webkeep.crawl.run import GRACE, Run
from webkeep.crawl.seeds import Seeds
from webkeep.crawl.status import lock_name
from webkeep.crawl.worker import Worker, worker_count
from webkeep.fetch.client import check_ca_file
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlRecord, CrawlState, History
from webkeep.model import clock
from webkeep.model.errors import DiskFullError, WebkeepError
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings


class Crawl:
    """Crawls seeds into an archive.

    If the archive holds an unfinished crawl of the same seeds and scope, it resumes that one,
    unless `fresh` is set. `on_notice` gets a line for each event that a user should hear of.
    """

    def __init__(
        self,
        seeds: str | Iterable[str | Seed],
        archive: str | os.PathLike[str],
        settings: Settings | None = None,
        *,
        fresh: bool = False,
        on_progress: Callable[[Progress], None] = lambda _: None,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._settings = settings or Settings()
        self._seeds = Seeds([seeds] if isinstance(seeds, str) else seeds, self._settings.headers)
        if self._settings.ca_file:
            check_ca_file(self._settings.ca_file)
        self._path = archive
        self._fresh = fresh
        self._on_progress = on_progress
        self._notify = on_notice
        self._stop_requests = 0

    def stop(self) -> None:
        """Winds the crawl down; a second call cuts that short. Safe in any thread or signal handler."""
        self._stop_requests += 1

    def run(self) -> Summary:
        """Blocks until the crawl ends. From async code, call it in a thread."""
        with ExitStack() as stack:
            workers = [stack.enter_context(closing(Worker())) for _ in range(worker_count())]
            archive = stack.enter_context(Archive(self._path, create=True))
            stack.enter_context(archive.folder.writing())
            history = History(archive.catalog)
            crawl = self._begin(archive, history, stack)
            about = {"robots": self._settings.robots, "http-header-user-agent": self._settings.user_agent}
            writer = Writer(archive.folder, archive.catalog, crawl.name, about, self._settings.warc_size)
            run = Run(self._seeds, self._settings, archive.catalog, crawl.id, writer, workers, self._notify)
            try:
                # libcurl's sockets need a selector loop, which is not the default on Windows.
                runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
                with closing(writer), archive.folder.writing(), runner:
                    runner.run(run.run(lambda: self._on_tick(run)))
                reason = run.reason_for_stopping
            except DiskFullError:
                reason = f"there is no room left in {archive.folder.root}. Free some space first"
                with suppress(DiskFullError):
                    archive.recover()
            state = CrawlState.FINISHED if reason is None else CrawlState.INCOMPLETE
            crawl = crawl._replace(state=state, reason=reason, ended=clock.now())
            with suppress(DiskFullError):  # Left as running, it reads as interrupted and still resumes.
                history.end(crawl)
            lost = history.problems(crawl, [State.DEAD, State.FAILED, State.SKIPPED], seeds_only=True)
            return Summary(history.report(crawl), run.progress, list(map(seed_complaint, lost)))

    def _begin(self, archive: Archive, history: History, stack: ExitStack) -> CrawlRecord:
        identity = self._identity()
        lock = archive.folder.try_lock(lock_name(identity), patience=0.5)
        if lock is None:
            raise WebkeepError(f"The same crawl is already running in {self._path}. See 'webkeep status'.")
        stack.callback(lock.release)
        for problem in archive.recover().problems:
            self._notify(problem)
        crawl, resumed = history.begin(identity, self._seeds.urls, self._fresh)
        if resumed:
            self._notify(f"Resuming crawl {crawl.name}. To start a new one instead, pass --fresh.")
        return crawl

    def _identity(self) -> str:
        """Limits, pace and credentials may change between the runs of one crawl. What it covers may not."""
        s = self._settings
        coverage = [s.scope, s.depth, sorted(s.include), sorted(s.exclude), s.exclude_related, s.sitemaps]
        described = json.dumps([sorted(self._seeds.urls), coverage, s.robots, s.allow_private])
        return hashlib.sha256(described.encode()).hexdigest()[:24]

    def _on_tick(self, run: Run) -> None:
        if self._stop_requests:
            run.stop("it was interrupted", GRACE if self._stop_requests == 1 else 0)
        self._on_progress(run.progress)
