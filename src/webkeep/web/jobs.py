"""The crawls that the server itself runs, each in a thread."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

from webkeep.crawl.progress import Progress, Summary
from webkeep.model.address import Address
from webkeep.model.errors import WebkeepError
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings

MAX_JOBS = 8


class RunningCrawl(Protocol):
    def run(self) -> Summary: ...

    def leave(self) -> None: ...


NewCrawl = Callable[..., RunningCrawl]
"""`webkeep.Crawl`. It is handed in, since a crawl ends by reading its copy through this application."""


class Job:
    def __init__(
        self, new_crawl: NewCrawl, seeds: Sequence[str | Seed], archive: Address, settings: Settings
    ) -> None:
        self.name: Future[str] = Future()
        self.summary: Future[Summary] = Future()
        self.crawl = new_crawl(seeds, archive, settings, on_progress=self._on_progress)
        self.thread = threading.Thread(target=self._run)
        self.thread.start()

    def _on_progress(self, progress: Progress) -> None:
        if not self.name.done():
            self.name.set_result(progress.crawl)

    def _run(self) -> None:
        try:
            summary = self.crawl.run()
        except BaseException as error:
            self.summary.set_exception(error)
            if not self.name.done():
                self.name.set_exception(error)
        else:
            self._on_progress(summary.progress)
            self.summary.set_result(summary)


class Jobs:
    def __init__(self, archive: Address, new_crawl: NewCrawl | None) -> None:
        self._new_crawl = new_crawl
        self._archive = archive
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def start(self, seeds: Sequence[str | Seed], settings: Settings) -> Job:
        if self._new_crawl is None:
            raise WebkeepError("No crawl can be started here.")
        with self._lock:
            self._jobs = [job for job in self._jobs if not job.summary.done() or job.summary.exception()]
            if sum(not job.summary.done() for job in self._jobs) >= MAX_JOBS:
                raise WebkeepError(
                    f"{MAX_JOBS} crawls are running already. Wait for one to end, or stop one."
                )
            self._jobs.append(Job(self._new_crawl, seeds, self._archive, settings))
            return self._jobs[-1]

    def error_of(self, name: str) -> BaseException | None:
        """What ended the latest run of that crawl here, if an error did."""
        begun = [job for job in self._jobs if job.name.done() and not job.name.exception()]
        latest = next((job for job in reversed(begun) if job.name.result() == name), None)
        return latest.summary.exception() if latest and latest.summary.done() else None

    def close(self) -> None:
        """Leaves them resumable, or to a cluster's workers."""
        for job in self._jobs:
            job.crawl.leave()
        for job in self._jobs:
            job.thread.join()
