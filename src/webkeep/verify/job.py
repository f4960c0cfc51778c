"""A verification, as the library offers it."""

import os
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.browser.pool import Tabs, tab_count
from webkeep.collect import Collector
from webkeep.fetch import loop
from webkeep.frontier.history import History
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Request
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.verify import findings
from webkeep.verify.findings import PageCheck, Verification
from webkeep.verify.page import check_page
from webkeep.verify.records import check_records
from webkeep.verify.sample import every_page, lost_urls, sample


def verify(
    path: str | os.PathLike[str],
    pages: Iterable[str] = (),
    *,
    everything: bool = False,
    patch: bool = False,
    as_a_phone: bool = False,
    settings: Settings | None = None,
    on_page: Callable[[int, int], None] = lambda done, total: None,
) -> Verification:
    """Checks the records, then opens `pages`, or else a sample, or else everything.

    `settings` say how to fetch for a patch, and are by default those of the latest crawl.
    """
    with Archive(path) as archive:
        records = check_records(archive)
        if patch and records.problems:  # What is damaged then counts as missing, and is fetched again.
            Archive.reindex(path)
            records = check_records(archive)
        verification = Verification(clock.now(), records.records, records.problems)
        chosen = [_named_page(archive, url) for url in pages]
        checker = _Checker(archive, verification, settings or latest_settings(archive), as_a_phone, on_page)
        loop.run(checker.run(chosen, everything, patch))
        if os.access(archive.folder.root, os.W_OK):
            findings.store(archive.catalog, verification)
        return verification


def latest_settings(archive: Archive) -> Settings:
    stored = [crawl.settings for crawl in History(archive.catalog).crawls() if crawl.settings]
    return Settings(**stored[-1]) if stored else Settings()


@dataclass(eq=False)
class _Checker:
    _archive: Archive
    _verification: Verification
    _settings: Settings
    _as_a_phone: bool
    _on_page: Callable[[int, int], None]

    async def run(self, chosen: list[str], everything: bool, patch: bool) -> None:
        archive, verification = self._archive, self._verification
        async with AsyncExitStack() as stack:
            patcher = None
            if patch:
                stack.enter_context(archive.folder.writing())
                patcher = _patcher(archive, self._settings)
                stack.push_async_callback(patcher.close)
            holders = await self._look_for_lost(patcher)
            if not chosen:
                chosen = list(every_page(archive) if everything else dict.fromkeys(sample(archive) + holders))
            if not chosen:
                return
            storage = patcher.login.storage if patcher else None
            tabs = Tabs(self._settings.browser_path, self._settings.user_agent, storage)
            stack.push_async_callback(tabs.close)
            await tabs.start()
            checks = await self._check_all(tabs, chosen, patcher)
            if patched := {check.url: check.patched for check in checks if check.patched}:
                await tabs.forget()
                again = {check.url: check for check in await self._check_all(tabs, list(patched), None)}
                checks = [again.get(check.url, check) for check in checks]
                for check in again.values():
                    check.patched = patched[check.url]
            for check in checks:
                if patcher and patcher.turned_away.intersection(check.missing):
                    check.problem = "its site is for members only. Pass --login, --cookies or --user"
            verification.pages = sorted(checks, key=lambda check: check.url)

    async def _look_for_lost(self, patcher: Collector | None) -> list[str]:
        """Returns some of the pages that held them."""
        lost = lost_urls(self._archive)
        for url, found_on, zone, device in lost:
            if patcher and not await patcher.fetch(
                Request(url, zone, found_on, requisite=True, device=device)
            ):
                self._verification.restored.append(url)
            else:
                self._verification.lost[url] = found_on
        return [each.found_on for each in lost if each.found_on][:100]

    async def _check_all(self, tabs: Tabs, pages: list[str], patcher: Collector | None) -> list[PageCheck]:
        checks: list[PageCheck | None] = []

        async def check(url: str) -> None:
            checks.append(await check_page(self._archive, tabs, url, patcher, self._as_a_phone))
            self._on_page(len(checks), len(pages))

        await loop.for_each(pages, check, at_once=tab_count())
        return list(filter(None, checks))


def _patcher(archive: Archive, settings: Settings) -> Collector:
    crawls = History(archive.catalog).crawls()
    patcher = Collector(archive, settings, [Seed(seed) for crawl in crawls for seed in crawl.seeds], "patch")
    # A crawl that was given credentials stores no settings.
    patcher.members_only = {
        urls.host_of(seed) for crawl in crawls if not crawl.settings for seed in crawl.seeds
    }
    return patcher


def _named_page(archive: Archive, url: str) -> str:
    capture = archive.find(url)
    if capture is None:
        raise UsageError(f"{url} is not in the archive. See what is with 'webkeep list'.")
    return capture.url + "".join(url.partition("#")[1:])
