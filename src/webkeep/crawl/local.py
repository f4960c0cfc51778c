"""A crawl on one machine: opens it in its archive, runs an engine on it, and records how it ended."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from time import monotonic

from webkeep.archive.archive import Archive
from webkeep.archive.writer import Writer
from webkeep.crawl.activity import ActivityFile
from webkeep.crawl.engine import Engine
from webkeep.crawl.events import Committed, Events, Notice
from webkeep.crawl.fetching.substitutes import list_substitutes
from webkeep.crawl.identity import identity_of, lock_name, stop_request, storable
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.labelling import Labelling, for_warcinfo
from webkeep.crawl.late_secrets import LateSecrets, mask_leftovers
from webkeep.crawl.outcomes import seed_complaints
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.progress import STOPPED, Counts, Progress, Summary, latest_url
from webkeep.crawl.quota import LocalQuota
from webkeep.crawl.stores import Stores
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch import loop
from webkeep.fetch.authorities import check_ca_file
from webkeep.fetch.host import Hosts
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.frontier.renders import count_unfinished
from webkeep.frontier.sqlite import SqliteStore
from webkeep.frontier.traps import Traps
from webkeep.model import clock
from webkeep.model.errors import DiskFullError, QuotaError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.policy.scope import Scope

_NEWS_INTERVAL = 0.5


@dataclass
class _Usage:
    """What a command has used of its limits. It outlasts a run, since another begins after a purge."""

    quota: LocalQuota
    began: float = field(default_factory=monotonic)
    counts: Counts = field(default_factory=Counts)
    bytes_received: int = 0
    """By the runs that have ended."""


class LocalRun:
    """From the first request to the last commit."""

    def __init__(
        self,
        settings: Settings,
        sign_in: SignIn,
        archive: Archive,
        crawl: CrawlRecord,
        writer: Writer,
        parsers: Sequence[ParserProcess],
        events: Events,
        usage: _Usage,
    ) -> None:
        seeds, catalog, has_browser = sign_in.seeds, archive.catalog, settings.browser != "never"
        self._settings, self._catalog, self._crawl, self._usage = settings, catalog, crawl, usage
        self._store = SqliteStore(catalog, crawl.id, settings.depth is not None, writer)
        self._traps = TrapDetector(patterns := Traps(catalog), crawl.id)
        self._traps.merge(patterns.stored())
        scope, hosts = Scope(seeds.urls, settings), Hosts(settings)
        stores = Stores(
            archive, crawl, self._store, writer.spool, scope, self._traps, usage.quota, hosts, has_browser
        )
        self.engine = Engine(seeds, settings, sign_in, stores, parsers, events)
        self.engine.client.bytes_received = usage.bytes_received
        self._latest_url = ""
        self._unrendered = 0
        self._news_due = 0.0

    @property
    def progress(self) -> Progress:
        pending, received = self._store.pending + self._unrendered, self.engine.client.bytes_received
        counts = self._usage.counts._replace(pending=pending, bytes_received=received)
        return Progress(self._crawl.name, monotonic() - self._usage.began, *counts, self._latest_url)

    @property
    def reason_for_stopping(self) -> str | None:
        """None if nothing is left to do."""
        engine = self.engine
        if not (self._store.pending or self._unrendered or engine.has_loose_ends):
            return None
        left = [f"{host} was left for later: {why}" for host, why in engine.state.unavailable_hosts.items()]
        left += self._usage.quota.spent_hosts
        if why := engine.browser.missing:
            left.insert(0, f"some pages need a browser. {why} Or do without, with --browser never")
        lesser_reasons = "; ".join(left[:3]) or "some pages are still to be rendered"
        return engine.stop.reason or self._usage.quota.spent or lesser_reasons

    async def run(self, on_tick: Callable[[], None]) -> None:
        """`on_tick` is called at least ten times a second."""
        engine, store, settings = self.engine, self._store, self._settings
        engine.reopen()
        engine.follow_moved_seeds()
        for entry in store.canaries():
            engine.recall(entry)
        async with engine.running():
            engine.scheduler.note_hosts(store.hosts())
            engine.mobile.probe_seeds()
            engine.mobile.probe_good_pages()
            engine.players.look_at_good_frames()
            if count_unfinished(self._catalog, self._crawl.id):
                engine.browser.wake()
            while not engine.stop.is_due and self._has_more_to_do():
                await engine.tick()
                if settings.max_time and monotonic() - self._usage.began >= settings.max_time:
                    engine.stop.set("--max-time was reached")
                if monotonic() > self._news_due:
                    self._exchange_news()
                on_tick()
            engine.record_search_rules()
        engine.requeue_skipped()
        engine.retry_block_pages()
        self._exchange_news()

    def count(self, committed: Committed) -> None:
        self._usage.counts = self._usage.counts.plus(committed.counts)
        self._latest_url = latest_url(committed.log) or self._latest_url

    def _exchange_news(self) -> None:
        began = monotonic()
        self._traps.exchange_news()
        if self._settings.browser != "never":
            self._unrendered = count_unfinished(self._catalog, self._crawl.id)
        took = monotonic() - began
        self._news_due = began + max(_NEWS_INTERVAL, 50 * took)  # Counting a million is slow.

    def _has_more_to_do(self) -> bool:
        engine = self.engine
        if not engine.is_fetching:
            engine.scheduler.stop_waiting_for_requisites()
            engine.requeue_skipped()
            engine.retry_block_pages()
            if engine.browser.is_idle:
                engine.retry_denials()
        return engine.is_fetching or not engine.browser.is_idle


def run_locally(
    seeds: Seeds,
    path: str | os.PathLike[str],
    settings: Settings,
    fresh: bool,
    labelling: Labelling,
    parsers: Sequence[ParserProcess],
    events: Events,
    on_tick: Callable[[LocalRun], None],
) -> Summary:
    notify = events.notify
    if settings.ca_file:
        check_ca_file(settings.ca_file)
    sign_in = SignIn(settings, seeds, lambda: archive.folder.make_mask_key())
    with Archive(path, create=True) as archive, archive.folder.writing(), ExitStack() as stack:
        if sign_in.is_private or sign_in.flows or settings.keep_secrets:
            archive.folder.make_private()
        identity = identity_of(seeds, settings)
        lock = archive.folder.try_lock(lock_name(identity), patience=0.5)
        if lock is None:
            raise WebkeepError(f"The same crawl is already running in {path}. See 'webkeep status'.")
        stack.callback(lock.release)
        for problem in archive.recover().problems:
            notify(problem)
        history, labelling = History(archive.catalog), labelling.checked(archive)
        crawl, resumed = history.begin(identity, sign_in.seeds.urls, storable(settings, seeds), fresh)
        labelling.apply(archive, crawl)
        activity = stack.enter_context(closing(ActivityFile(archive, crawl)))
        if resumed:
            notify(f"Resuming crawl {crawl.name}. To start a new one instead, pass --fresh.")
        if notice := sign_in.notice_for(settings):
            notify(notice)
        stop_request(archive, crawl).unlink(missing_ok=True)

        events.on(Notice, lambda notice: activity.note(notice.text))

        late = LateSecrets(archive, crawl)

        def keep_late_secrets(at_once: bool = False) -> None:
            late.add(sign_in.take_late_tokens())
            late.save(at_once)

        def tick() -> None:
            keep_late_secrets()
            activity.update(run.engine.state.hosts, run.engine.browser.open_pages)
            if stop_request(archive, crawl).exists():
                run.engine.stop.set(STOPPED)
            on_tick(run)

        # One listener for all the runs, or each would be kept in memory after its purge.
        events.on(Committed, lambda committed: run.count(committed))
        usage = _Usage(LocalQuota(settings, sign_in.awaits_flow))
        while True:
            writer = Writer(
                archive, crawl.name, for_warcinfo(archive, crawl.name, settings), settings.warc_size
            )
            run = LocalRun(settings, sign_in, archive, crawl, writer, parsers, events, usage)
            try:
                with closing(writer), archive.folder.writing():
                    loop.run(run.run(tick))
                reason = run.reason_for_stopping or history.outage(crawl)
            except QuotaError as error:
                from webkeep.purge.job import make_room

                reason = "the archive has reached its quota. Raise it with 'webkeep quota', or purge"
                if removed := make_room(archive, error.needed, keep_since=crawl.started):
                    notify(f"Purged {removed} to stay within the quota.")
                    usage.bytes_received = run.engine.client.bytes_received
                    continue
            except DiskFullError:
                reason = f"there is no room left in {path}. Free some space first"
                with suppress(DiskFullError):
                    archive.recover()
            break

        with suppress(DiskFullError):
            keep_late_secrets(at_once=True)
            if lines := list_substitutes(archive, crawl, sign_in.is_private):
                events.emit(Committed(lines, Counts()))
        late.mask()
        state = CrawlStatus.FINISHED if reason is None else CrawlStatus.INCOMPLETE
        crawl = crawl._replace(state=state, reason=reason, ended=clock.now())
        with suppress(DiskFullError):  # Left as running, it reads as cut off, and still resumes.
            history.end(crawl)
            if reason is None:
                history.succeed(crawl)
        mask_leftovers(archive, notify)
        crawl = crawl._replace(seeds=history.numbered(crawl.id).seeds)
        verdicts = list(run.engine.state.versions.verdicts.values())
        return Summary(history.report(crawl), run.progress, seed_complaints(history, crawl), verdicts)
