"""Opens a crawl in its archive, runs it, and records how it ended."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from webkeep.archive.archive import Archive
from webkeep.archive.secrets.remasking import remask
from webkeep.archive.writer import Writer
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.local import Run
from webkeep.crawl.outcomes import seed_complaints
from webkeep.crawl.parser_process import ParserProcess
from webkeep.crawl.progress import STOPPED, Summary
from webkeep.fetch import loop
from webkeep.fetch.client import check_ca_file
from webkeep.frontier.entry import PENDING, State
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, DiskFullError, QuotaError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.policy.masking import Secrets
from webkeep.status import identity_of, lock_name, stop_request, storable


def conduct(
    seeds: Seeds,
    path: str | os.PathLike[str],
    settings: Settings,
    fresh: bool,
    workers: Sequence[ParserProcess],
    notify: Callable[[str], None],
    on_tick: Callable[[Run], None],
) -> Summary:
    if settings.ca_file:
        check_ca_file(settings.ca_file)
    sign_in = SignIn(settings, seeds, lambda: archive.folder.make_mask_key())
    with Archive(path, create=True) as archive, archive.folder.writing(), ExitStack() as stack:
        if sign_in.is_signed_in or sign_in.flows or settings.keep_secrets:
            archive.folder.make_private()
        identity = identity_of(seeds, settings)
        lock = archive.folder.try_lock(lock_name(identity), patience=0.5)
        if lock is None:
            raise WebkeepError(f"The same crawl is already running in {path}. See 'webkeep status'.")
        stack.callback(lock.release)
        for problem in archive.recover().problems:
            notify(problem)
        history = History(archive.catalog)
        crawl, resumed = history.begin(identity, seeds.urls, storable(settings, seeds), fresh)
        if resumed:
            notify(f"Resuming crawl {crawl.name}. To start a new one instead, pass --fresh.")

        if notice := sign_in.notice_for(settings):
            notify(notice)
        stop_request(archive, crawl).unlink(missing_ok=True)

        def tick() -> None:
            if stop_request(archive, crawl).exists():
                run.stop(STOPPED)
            on_tick(run)

        while True:
            writer = Writer(archive, crawl.name, settings.for_warcinfo(), settings.warc_size)
            run = Run(seeds, settings, sign_in, archive, crawl, writer, workers, notify)
            try:
                with closing(writer), archive.folder.writing():
                    loop.run(run.run(tick))
                reason = run.reason_for_stopping or history.outage(crawl)
            except QuotaError as error:
                from webkeep.purge.job import make_room

                reason = "the archive has reached its quota. Raise it with 'webkeep quota', or purge"
                if removed := make_room(archive, error.needed, keep_since=crawl.started):
                    notify(f"Purged {removed} to stay within the quota.")
                    continue
            except DiskFullError:
                reason = f"there is no room left in {path}. Free some space first"
                with suppress(DiskFullError):
                    archive.recover()
            break

        if late := sign_in.late_secrets:
            _mask_late_secrets(archive, crawl, late, notify)
        state = CrawlStatus.FINISHED if reason is None else CrawlStatus.INCOMPLETE
        crawl = crawl._replace(state=state, reason=reason, ended=clock.now())
        with suppress(DiskFullError):  # Left as running, it reads as cut off, and still resumes.
            history.end(crawl)
            if reason is None:
                history.succeed(crawl)
        return Summary(
            history.report(crawl),
            run.progress,
            seed_complaints(history, crawl),
            list(run.crawler.versions.verdicts.values()),
        )


def _mask_late_secrets(
    archive: Archive, crawl: CrawlRecord, late: Secrets, notify: Callable[[str], None]
) -> None:
    settled = [state for state in State if state not in PENDING]
    listed = (each.url for each in History(archive.catalog).problems(crawl, settled))
    try:
        remask(archive, crawl.name, lambda _: late, [url for url in listed if late.is_in(url.encode())])
    except ArchiveError as error:
        notify(f"A credential that pages showed before they used it could not be masked in them. {error}")
