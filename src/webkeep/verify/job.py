"""A verification, as the library offers it, and the short one with which a crawl ends."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import PATCH
from webkeep.archive.checks import Results
from webkeep.collect import Collector
from webkeep.fetch import loop
from webkeep.frontier.history import CrawlRecord, History
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Request
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.model.verification import WALK, Verification
from webkeep.verify.checker import Checker, reading
from webkeep.verify.coverage import ALL_UP_TO, Coverage, lost_urls
from webkeep.verify.errands import Errand, closing_errands, errands_for
from webkeep.verify.records import check_records
from webkeep.verify.withheld import note_withheld

_MOST_HOLDERS = 100
_FOR_CLOSING = 2.5
"""Seconds that the closing check keeps back, to close its browser within its time."""


def verify(
    path: str | os.PathLike[str],
    pages: Iterable[str] = (),
    *,
    crawl: str | None = None,
    everything: bool = False,
    patch: bool = False,
    again: bool = False,
    as_a_phone: bool = False,
    settings: Settings | None = None,
    on_page: Callable[[int, int], None] = lambda done, total: None,
) -> Verification:
    """Checks the records, and then `pages`, or else one crawl or import, or else the archive as a whole.

    `settings` say how to fetch for a patch, and are by default those of the latest crawl.
    """
    with Archive(path) as archive:
        records = check_records(archive)
        if patch and records.problems:  # What is damaged then counts as missing, and is fetched again.
            Archive.reindex(path)
            records = check_records(archive)
        own = _own_crawl(archive, crawl)
        coverage = Coverage(archive, (own.id if own else 0) if crawl else None)
        named = [Errand(_named_page(archive, url)) for url in pages]
        found = Verification(clock.now(), records.records, records.problems)
        coverage.note_limits(found)
        note_withheld(found, archive, coverage, [each.url for each in named])
        results = Results(archive.catalog) if os.access(archive.folder.root, os.W_OK) else None
        chosen = settings or settings_of(archive, crawl)

        async def run() -> None:
            async with (
                _patching(archive, chosen, patch) as patcher,
                reading(archive, chosen, patcher) as reader,
            ):
                holders = await _look_for_lost(archive, found, patcher)
                listed = [] if named else coverage.every_page(crawl)
                found.total_pages = None if named else len(listed)
                errands = named or errands_for(coverage, listed, results, holders, everything)
                if results and not (named or crawl):
                    _forget_outdated(results, listed, errands)
                reuses = not (again or named or found.damage)
                await Checker(reader, results, found, PHONE if as_a_phone else None, reuses).run(
                    errands, on_page
                )

        loop.run(run())
        if results:
            results.conclude(found, is_of_all=not (named or crawl))
        return found


def check_briefly(
    archive: Archive, crawl: CrawlRecord, settings: Settings, seconds: float, is_stopping: Callable[[], bool]
) -> Verification:
    """As much of one crawl as the time allows, with patches. Raises NoBrowserError."""
    coverage, results = Coverage(archive, crawl.id), Results(archive.catalog)
    others, total = coverage.some_pages(ALL_UP_TO)
    found = Verification(clock.now(), total_pages=total)
    coverage.note_limits(found)
    note_withheld(found, archive, coverage)
    errands = closing_errands(coverage, others, total)

    async def until_stopped() -> None:
        while not is_stopping():  # noqa: ASYNC110 (A signal handler sets it.)
            await asyncio.sleep(0.1)

    async def run() -> None:
        deadline = asyncio.get_running_loop().time() + seconds - _FOR_CLOSING
        async with (
            _patching(archive, settings, True) as patcher,
            reading(archive, settings, patcher) as reader,
        ):
            checker = Checker(
                reader, results, found, PHONE if settings.mobile == "only" else None, reuses=True
            )
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    ended, _ = await loop.until_one_ends(
                        checker.run(errands, lambda *_: None), until_stopped()
                    )
                    if isinstance(ended, Exception):
                        raise ended

    loop.run(run())
    results.conclude(found, is_of_all=False)
    return found


def settings_of(archive: Archive, crawl: str | None) -> Settings:
    own = _own_crawl(archive, crawl)
    return Settings(**own.settings) if own and own.settings else latest_settings(archive)


def latest_settings(archive: Archive) -> Settings:
    stored = [crawl.settings for crawl in History(archive.catalog).own_crawls() if crawl.settings]
    return Settings(**stored[-1]) if stored else Settings()


def _own_crawl(archive: Archive, name: str | None) -> CrawlRecord | None:
    return next((each for each in History(archive.catalog).own_crawls() if each.name == name), None)


def _forget_outdated(results: Results, pages: list[str], errands: list[Errand]) -> None:
    known = set(pages)
    results.forget(
        key
        for key in results.earlier()
        if key[0] not in known or (key[1].startswith(WALK) and key not in errands)
    )


async def _look_for_lost(archive: Archive, found: Verification, patcher: Collector | None) -> list[str]:
    """Returns some of the pages that held them."""
    lost = lost_urls(archive)
    for url, found_on, zone, device in lost:
        if patcher and not await patcher.fetch(Request(url, zone, found_on, requisite=True, device=device)):
            found.restored.append(url)
        else:
            found.lost[url] = found_on
    return [each.found_on for each in lost if each.found_on][:_MOST_HOLDERS]


@asynccontextmanager
async def _patching(archive: Archive, settings: Settings, patch: bool) -> AsyncIterator[Collector | None]:
    if not patch:
        yield None
        return
    crawls = History(archive.catalog).own_crawls()
    # A crawl that was given credentials stores no settings.
    members_only = {
        urls.host_of(seed) for crawl in crawls if crawl.may_have_credentials for seed in crawl.seeds
    }
    with archive.folder.writing():
        patcher = Collector(
            archive, settings, [Seed(seed) for crawl in crawls for seed in crawl.seeds], PATCH
        )
        patcher.members_only = members_only
        try:
            yield patcher
        finally:
            await patcher.close()


def _named_page(archive: Archive, url: str) -> str:
    capture = archive.find(url)
    if capture is None:
        raise UsageError(f"{url} is not in the archive. See what the archive has with 'webkeep list'.")
    return capture.url + "".join(url.partition("#")[1:])
