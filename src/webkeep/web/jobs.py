"""The crawls and the checks that the server itself runs, each in a thread."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from webkeep.archive.archive import Archive
from webkeep.crawl.identity import identity_of
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.progress import Progress, Summary
from webkeep.frontier.history import CrawlStatus
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.status import current_crawls

MAX_JOBS = 8


class RunningCrawl(Protocol):
    def run(self) -> Summary: ...

    def leave(self) -> None: ...


class Ending(NamedTuple):
    crawl: str | None
    """None if it could not begin."""
    collection: str | None
    summary: Summary | None
    error: BaseException | None


class Runners(NamedTuple):
    """They are handed in, since both read the copy through this application."""

    new_crawl: Callable[..., RunningCrawl]
    """`webkeep.Crawl`."""
    verify: Callable[..., object]
    on_end: Callable[[Ending], None]


class BusyError(UsageError):
    """As many jobs run as may."""


@dataclass
class CheckJob:
    patches: bool
    done: int = 0
    total: int = 0
    error: str | None = None
    is_running: bool = True
    thread: threading.Thread = field(init=False)


class _CrawlJob:
    def __init__(self, runners: Runners, *arguments: object, **options: Any) -> None:
        self.name: Future[str] = Future()
        self.summary: Future[Summary] = Future()
        self.crawl = runners.new_crawl(*arguments, **options, on_progress=self._on_progress)
        self.thread = threading.Thread(target=self._run, args=[runners.on_end, options["collection"]])
        self.thread.start()

    @property
    def known_name(self) -> str | None:
        return self.name.result() if self.name.done() and not self.name.exception() else None

    def _on_progress(self, progress: Progress) -> None:
        if not self.name.done():
            self.name.set_result(progress.crawl)

    def _run(self, on_end: Callable[[Ending], None], collection: str | None) -> None:
        try:
            summary = self.crawl.run()
        except BaseException as error:
            self.summary.set_exception(error)
            if not self.name.done():
                self.name.set_exception(error)
            on_end(Ending(self.known_name, collection, None, error))
        else:
            self._on_progress(summary.progress)
            self.summary.set_result(summary)
            on_end(Ending(self.known_name, collection, summary, None))


class Jobs:
    def __init__(self, archive: Archive, runners: Runners | None) -> None:
        self._archive = archive
        self._given_runners = runners
        self._crawls: dict[str, _CrawlJob] = {}
        """The latest of each identity."""
        self._checks: dict[str, CheckJob] = {}
        self._lock = threading.Lock()
        self._is_closing = False

    def start(
        self,
        seeds: Sequence[str | Seed],
        settings: Settings,
        *,
        fresh: bool = False,
        collection: str | None = None,
        title: str = "",
    ) -> str:
        """Returns the crawl's name. If the same crawl is running, here or elsewhere, that is the one."""
        identity = identity_of(Seeds(seeds, settings.headers, settings.user), settings)
        with self._lock:
            job = self._crawls.get(identity)
            if job is None or job.summary.done():
                running = (
                    each for each in current_crawls(self._archive) if each.state is CrawlStatus.RUNNING
                )
                if elsewhere := next((each for each in running if each.identity == identity), None):
                    return elsewhere.name
                given = (seeds, self._archive.address, settings)
                job = _CrawlJob(self._runners(), *given, fresh=fresh, collection=collection, title=title)
                self._crawls[identity] = job
        return job.name.result()

    def summary_of(self, name: str, patience: float = 0) -> Summary | None:
        """Of its latest run here, once that has ended well."""
        with suppress(Exception):
            return job.summary.result(patience) if (job := self._job_of(name)) else None
        return None

    def error_of(self, name: str) -> BaseException | None:
        """What ended its latest run here, if an error did."""
        return job.summary.exception() if (job := self._job_of(name)) and job.summary.done() else None

    def is_at_work_on(self, name: str) -> bool:
        """A crawl's job outlasts its fetching by the check with which it ends."""
        return (job := self._job_of(name)) is not None and not job.summary.done()

    def check(self, name: str, patches: bool) -> None:
        """Unless that crawl is being checked already."""
        with self._lock:
            if not (self.is_at_work_on(name) or ((job := self._checks.get(name)) and job.is_running)):
                verify, job = self._runners().verify, CheckJob(patches)
                job.thread = threading.Thread(target=self._check, args=[verify, name, job])
                self._checks[name] = job
                job.thread.start()

    def check_of(self, name: str) -> CheckJob | None:
        return self._checks.get(name)

    def close(self) -> None:
        """Leaves crawls resumable, or to a cluster's workers."""
        with self._lock:
            self._is_closing = True
        for crawl in self._crawls.values():
            crawl.crawl.leave()
        for crawl in self._crawls.values():
            crawl.thread.join()
        for check in self._checks.values():
            check.thread.join()

    def _job_of(self, name: str) -> _CrawlJob | None:
        return next((job for job in list(self._crawls.values()) if job.known_name == name), None)

    def _runners(self) -> Runners:
        if self._given_runners is None or self._is_closing:
            raise WebkeepError("This server cannot start crawls or checks.")
        running = sum(not each.summary.done() for each in self._crawls.values())
        if running + sum(each.is_running for each in self._checks.values()) >= MAX_JOBS:
            raise BusyError(
                f"{MAX_JOBS} crawls or checks are running already. Wait for one to end, or stop one."
            )
        return self._given_runners

    def _check(self, verify: Callable[..., object], name: str, job: CheckJob) -> None:
        def on_page(done: int, total: int) -> None:
            job.done, job.total = done, total
            if self._is_closing:
                raise WebkeepError("The server was stopped.")

        job.error = "The check broke off. See the server's output."
        try:
            verify(self._archive.address, crawl=name, patch=job.patches, on_page=on_page)
            job.error = None
        except WebkeepError as error:
            job.error = str(error)
        finally:
            job.is_running = False
