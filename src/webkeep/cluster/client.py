"""Hands a crawl to a cluster's nodes, and follows it from afar."""

import math
import time
from collections.abc import Callable, Iterator

from webkeep import urls
from webkeep.archive.metadata import verdicts
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.ending import stop_for_good
from webkeep.cluster.notes import FOR_THE_USER, Notes
from webkeep.cluster.orders import encrypted_order
from webkeep.cluster.runs import Limits, RunRecord, Runs, Stage
from webkeep.crawl.identity import identity_of, storable
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.labelling import Labelling
from webkeep.crawl.late_secrets import mask_leftovers
from webkeep.crawl.outcomes import seed_complaints
from webkeep.crawl.progress import INTERRUPTED, Progress, Summary
from webkeep.fetch.authorities import check_ca_file
from webkeep.frontier.history import CrawlStatus, History
from webkeep.frontier.log import LogLine, LogReader
from webkeep.frontier.renders import count_unfinished
from webkeep.model.address import Address
from webkeep.model.errors import OutageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.model.units import format_duration

_POLL, _WORKERS_POLL, _LONGEST_READING = 0.2, 3, 1
_MOST_VERDICTS = 200


class ClusterClient:
    """`on_tick` is called a few times a second, and may call `stop` or `leave`."""

    def __init__(
        self,
        address: Address,
        notify: Callable[[str], None],
        on_tick: Callable[[Progress | None], None],
        on_log: Callable[[LogLine], None] | None = None,
    ) -> None:
        self._archive = SharedArchive(address)
        self._runs, self._history = Runs(self._archive.catalog), History(self._archive.catalog)
        self._notify = notify
        self._on_tick = on_tick
        self._on_log, self._log = on_log, LogReader(self._archive.catalog)
        self._identity = self._name = ""
        self._is_stopping = self._is_leaving = False
        self._said: str | None = None
        self._unrendered = 0

    def submit(self, seeds: Seeds, settings: Settings, fresh: bool, labelling: Labelling) -> str:
        """Returns the crawl's name. One that is running already is left as it is."""
        if settings.ca_file:
            check_ca_file(settings.ca_file)
        folder = self._archive.folder
        sign_in = SignIn(settings, seeds, folder.mask_key)
        self._identity = identity = identity_of(seeds, settings)
        order = encrypted_order(seeds, settings, sign_in, folder.cluster_key)
        labelling = labelling.checked(self._archive)
        self._log.skip_to_the_end()
        with folder.turn():
            if (run := self._runs.of(identity)) and run.stage is not Stage.ENDED:
                name = self._history.numbered(run.crawl_id).name
                if fresh:
                    raise WebkeepError(f"The same crawl is running, as {name}. Run 'webkeep stop' first.")
                self._notify(f"Crawl {name} is running already, with the options that it was given then.")
                return name
            crawl, resumed = self._history.begin(
                identity, sign_in.seeds.urls, storable(settings, seeds), fresh
            )
            self._runs.begin(identity, crawl.id, settings.divide, Limits.of(settings), order)
        labelling.apply(self._archive, crawl)
        if resumed:
            self._notify(f"Resuming crawl {crawl.name}. To start a new one instead, pass --fresh.")
        if notice := sign_in.notice_for(settings):
            self._notify(notice)
        self._say(self._missing_workers())
        return crawl.name

    def stop(self) -> None:
        self._is_stopping = True

    def leave(self) -> None:
        """Stops following the crawl. The nodes go on with it."""
        self._is_leaving = True

    def rounds(self) -> Iterator[Summary]:
        followed = None
        while run := self._latest():
            if run.id != followed:
                followed = run.id
                yield self._follow(run)
                if (run := self._latest()) and run.next_round_in is not None and not self._is_leaving:
                    self._notify(f"The next round begins in {format_duration(run.next_round_in)}.")
            elif run.next_round_in is not None and not self._is_leaving:
                self._on_tick(None)
                time.sleep(_POLL)
            else:
                return

    def close(self) -> None:
        self._archive.close()

    def _follow(self, run: RunRecord) -> Summary:
        notes = Notes(self._archive.catalog, run.id, self._archive.folder.cluster_key)
        self._name = self._history.numbered(run.crawl_id).name
        workers_due = time.monotonic() + _WORKERS_POLL
        while run.stage is not Stage.ENDED and not self._is_leaving:
            try:
                self._on_tick(self._progress(run))
                self._pass_on_log(run, _LONGEST_READING)
                for note in notes.news([FOR_THE_USER]):
                    self._notify(note.key)
                if time.monotonic() > workers_due:
                    workers_due = time.monotonic() + _WORKERS_POLL
                    self._count_unrendered(run)
                    self._say(self._missing_workers())
            except OutageError:
                pass  # `_latest` waits it out.
            time.sleep(_POLL)
            latest = self._latest()
            run = latest if latest and latest.id == run.id else run._replace(stage=Stage.ENDED)
        if not self._is_leaving:
            self._pass_on_log(run)
        if run.stage is Stage.ENDED:
            mask_leftovers(self._archive, self._notify)
        self._count_unrendered(run)
        return self._summary(run)

    def _pass_on_log(self, run: RunRecord, seconds: float = math.inf) -> None:
        """Many nodes may write faster than this reads, and a request to stop must still be heard."""
        deadline = time.monotonic() + seconds
        while self._on_log and time.monotonic() < deadline and (lines := self._log.read(run.crawl_id)):
            for line in lines:
                self._on_log(line)

    def _latest(self) -> RunRecord | None:
        while True:
            try:
                run = self._runs.of(self._identity)
                if run and self._is_stopping and (not run.stopped_by or run.next_round_in is not None):
                    stop_for_good(self._archive, run, INTERRUPTED)
                    continue
                return run
            except OutageError as error:
                self._on_tick(None)
                if self._is_leaving:
                    raise
                self._say(f"{error} Waiting for it.")
                time.sleep(1)

    def _count_unrendered(self, run: RunRecord) -> None:
        self._unrendered = count_unfinished(self._archive.catalog, run.crawl_id) if run.limits.renders else 0

    def _progress(self, run: RunRecord) -> Progress:
        counts = run.counts._replace(pending=max(run.counts.pending, 0) + self._unrendered)._asdict()
        return Progress(self._name, run.seconds, latest_url=run.latest_url, **counts)

    def _summary(self, run: RunRecord) -> Summary:
        crawl = self._history.numbered(run.crawl_id)
        if crawl.state is CrawlStatus.RUNNING:
            crawl = crawl._replace(reason="the workers have not finished with it yet")
        sites = set(map(urls.domain_of, crawl.seeds[:_MOST_VERDICTS]))
        latest = verdicts.listed(self._archive, None, _MOST_VERDICTS, 0)
        mobile = [each for each in reversed(latest) if urls.domain_of(each.url) in sites]
        complaints = seed_complaints(self._history, crawl)
        return Summary(self._history.report(crawl), self._progress(run), complaints, mobile)

    def _missing_workers(self) -> str | None:
        members = self._runs.members()
        if not members:
            return "No worker is running, so the crawl waits. Start some with 'webkeep worker'."
        if self._unrendered and not any(each.has_browser for each in members):
            return (
                "Some pages wait for a worker that has a browser. Start one, or resume with --browser never."
            )
        return None

    def _say(self, trouble: str | None) -> None:
        if trouble and trouble != self._said:
            self._notify(trouble)
        self._said = trouble
