"""A crawl, as the library offers it."""

import math
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.parsing.process import ParserProcess, parser_count
from webkeep.crawl.progress import INTERRUPTED, STOPPED, Progress, Summary
from webkeep.model.address import Address
from webkeep.model.collection import checked_text
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.logins import as_its_login
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.model.units import format_duration

if TYPE_CHECKING:
    from webkeep.crawl.labelling import Labelling
    from webkeep.crawl.local import LocalRun
    from webkeep.frontier.log import LogLine

_POLL = 0.2
_SHARE_FOR_THE_CHECK, _LEAST_FOR_THE_CHECK = 0.2, 20


class Crawl:
    """Crawls seeds into an archive.

    If the archive holds an unfinished crawl of the same seeds and scope, it resumes that one,
    unless `fresh` is set. `collection` names the one that it belongs to, and `title` the crawl itself.
    `on_notice` gets a line for each event that a user should hear of,
    and `on_log` each new line of the crawl log.
    """

    def __init__(
        self,
        seeds: str | Iterable[str | Seed],
        archive: str | os.PathLike[str],
        settings: Settings | None = None,
        *,
        fresh: bool = False,
        collection: str | None = None,
        title: str = "",
        on_progress: Callable[[Progress], None] = lambda _: None,
        on_notice: Callable[[str], None] = lambda _: None,
        on_log: "Callable[[LogLine], None] | None" = None,
    ) -> None:
        self._settings = as_its_login(settings or Settings())
        self._seeds = Seeds(
            [seeds] if isinstance(seeds, str) else seeds, self._settings.headers, self._settings.user
        )
        self._address = Address.of(archive)
        self._fresh = fresh
        self._labels = collection, checked_text(title, "A crawl's name")
        self._on_progress = on_progress
        self._notify = on_notice
        self._on_log = on_log
        self._stop_requests = 0
        self._is_left = False
        self._reopens_at = math.inf

    def stop(self) -> None:
        """Winds the crawl down; a second call cuts that short. Safe in any thread or signal handler."""
        self._stop_requests += 1

    def leave(self) -> None:
        """As `stop`, except that a cluster's workers go on."""
        if self._address.is_database:
            self._is_left = True
        else:
            self.stop()

    def detach(self) -> str:
        """Hands it to a cluster's workers, and returns its name at once."""
        if not self._address.is_database:
            raise UsageError("--detach needs an archive in a database, whose workers run the crawl.")
        from webkeep.cluster.client import ClusterClient

        with closing(ClusterClient(self._address, self._notify, lambda _: None)) as client:
            return client.submit(self._seeds, self._settings, self._fresh, self._labelling())

    def run(self) -> Summary:
        """Blocks until the crawl ends. Ctrl-C winds it down, and is then raised."""
        # In a thread, because the caller's may have an event loop of its own, as a notebook's does.
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self._run)
            try:
                while not wait([running], timeout=_POLL).done:  # Windows delivers Ctrl-C only between waits.
                    pass
            except BaseException:
                self.stop()
                raise
            return running.result()

    def rounds(self) -> Iterator[Summary]:
        """Runs once, and with `every` in the settings again and again, until it is stopped."""
        if self._address.is_database:
            yield from self._in_the_cluster()
            return
        while True:
            began = time.monotonic()
            yield (summary := self.run())
            if self._settings.every is None or self._stop_requests or summary.report.crawl.reason == STOPPED:
                return
            self._fresh, next_round = False, min(began + self._settings.every, self._reopens_at)
            self._notify(
                f"The next round begins in {format_duration(max(next_round - time.monotonic(), 0))}."
            )
            while time.monotonic() < next_round and not self._stop_requests:
                time.sleep(_POLL)
            if self._stop_requests:
                return

    def _in_the_cluster(self) -> Generator[Summary, None, None]:
        from webkeep.cluster.client import ClusterClient

        def on_tick(progress: Progress | None) -> None:
            if self._stop_requests:
                client.stop()
            if self._stop_requests > 1 or self._is_left:
                client.leave()
            if progress:
                self._on_progress(progress)

        with closing(ClusterClient(self._address, self._notify, on_tick, self._on_log)) as client:
            client.submit(self._seeds, self._settings, self._fresh, self._labelling())
            yield from map(self._checked, client.rounds())

    def _run(self) -> Summary:
        if self._address.is_database:
            with closing(self._in_the_cluster()) as rounds:
                return next(rounds)
        with ExitStack() as stack:
            parsers = [
                stack.enter_context(closing(ParserProcess(self._settings.browser == "never")))
                for _ in range(parser_count())
            ]
            # Slow to load, and the parsers start meanwhile.
            from webkeep.crawl.events import Committed, Events, Notice
            from webkeep.crawl.local import run_locally

            events = Events()
            events.on(Notice, lambda notice: self._notify(notice.text))
            if on_log := self._on_log:
                events.on(Committed, lambda committed: list(map(on_log, committed.log)))
            summary = run_locally(
                self._seeds,
                self._address,
                self._settings,
                self._fresh,
                self._labelling(),
                parsers,
                events,
                self._on_tick,
            )
        return self._checked(summary)

    def _checked(self, summary: Summary) -> Summary:
        """Checks the copy while the site can still fill gaps, unless the crawl was stopped or timed out."""
        settings, report = self._settings, summary.report
        has_ended = summary.is_complete or (report.crawl.reason or "").startswith("--max-pages")
        if (
            not (settings.check and settings.browser != "never" and report.pages and has_ended)
            or self._is_ending()
        ):
            return summary
        from webkeep.archive.archive import Archive
        from webkeep.browser.programs import installed_browsers
        from webkeep.verify.job import check_briefly

        if not (settings.browser_path or report.rendered.pages or installed_browsers()):
            return replace(summary, verdict="The copy was not checked, since no browser is installed.")
        seconds = max(summary.progress.seconds * _SHARE_FOR_THE_CHECK, _LEAST_FOR_THE_CHECK)
        try:
            with Archive(self._address) as archive:
                found = check_briefly(archive, report.crawl, settings, seconds, self._is_ending)
        except WebkeepError as error:
            return replace(summary, verdict=f"The copy was not checked. {error}")
        verdict = (
            found.verdict()
            if found.pages
            else "The copy was not checked, since time ran out. Run 'webkeep verify'."
        )
        return replace(summary, check=found, verdict=verdict)

    def _labelling(self) -> "Labelling":
        from webkeep.crawl.labelling import Labelling

        return Labelling(*self._labels)

    def _is_ending(self) -> bool:
        return bool(self._stop_requests or self._is_left)

    def _on_tick(self, run: "LocalRun") -> None:
        if self._stop_requests:
            run.engine.stop.set(INTERRUPTED, at_once=self._stop_requests > 1)
        self._reopens_at = run.engine.fetcher.reopens_at
        self._on_progress(run.progress)
