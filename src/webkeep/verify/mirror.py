"""Gives a mirror the checks that replay gets."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.pool import Tabs
from webkeep.export import snapshot
from webkeep.export.contents import MirroredPage, read_contents
from webkeep.export.staging import is_half_replaced, listed_files
from webkeep.fetch import loop
from webkeep.model import clock
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.verification import PageCheck, Verification
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.checker import Checker
from webkeep.verify.copy import CopySource, Part
from webkeep.verify.coverage import Coverage
from webkeep.verify.errands import Errand, errands_for
from webkeep.verify.hosting import HostedMirror, MirrorSession, MirrorSource
from webkeep.verify.job import latest_settings
from webkeep.verify.parts import Parts
from webkeep.verify.reader import Reader, Snapshot
from webkeep.verify.withheld import note_withheld


def verify_mirror(
    folder: Path,
    address: Address,
    named: Iterable[str],
    everything: bool,
    browser_path: Path | None,
    on_page: Callable[[int, int], None],
) -> Verification:
    """The archive tells how each page should be. Without it, only what is plainly broken is found."""
    mirror = _hosted(folder)
    found = Verification(clock.now(), len(mirror.files))
    found.lost = dict.fromkeys(sorted(path for path in mirror.files if not (folder / path).is_file()))
    with _opened(address) as archive:
        settings, coverage = latest_settings(archive), Coverage(archive)
        coverage.note_limits(found)
        errands = [Errand(_named_page(mirror, archive, url)) for url in named]
        note_withheld(found, archive, coverage, [each.url for each in errands])
        if not errands:
            pages = _pages_of(mirror, coverage) if has_archive(address) else [*mirror.pages]
            found.total_pages = len(pages)
            errands = errands_for(coverage, pages, None, [], everything)

        async def run() -> None:
            tabs = Tabs(browser_path or settings.browser_path, settings.user_agent)
            try:
                reader = _MirrorReader(archive, tabs, Parts(archive, settings, False), None, mirror)
                await Checker(reader, None, found, None, reuses=False).run(errands, on_page)
            finally:
                await tabs.close()

        loop.run(run())
    found.is_outdated = not has_archive(address)
    return found


def has_archive(address: Address) -> bool:
    return address.is_database or address.folder().is_dir()


@dataclass(frozen=True)
class _MirrorReader(Reader):
    session_type = MirrorSession
    mirror: HostedMirror

    def source_for(self, page: Snapshot) -> CopySource:
        return MirrorSource(self.mirror, self.archive, page.capture)

    def snapshot(self, url: str, device: str | None = None) -> Snapshot | None:
        """A mirror has one device's pages, of one time."""
        address, mark, route = url.partition("#")
        if address not in self.mirror.pages and (final := super().snapshot(address)):
            address = final.url
        if (page := self.mirror.pages.get(address)) is None:
            return None
        matcher, wanted = Matcher(self.archive), Wanted(page.captured_url, device=page.device)
        capture, latest = matcher.find(replace(wanted, when=(page.time, page.time))), matcher.find(wanted)
        if capture is None or latest is None:
            capture = _placeholder(page)
        # The records of a rendering are read only for a page's latest content.
        is_known = latest and latest.digest == capture.digest
        since = self.archive.unchanged_since(capture) if is_known else clock.NEVER
        return Snapshot(address + mark + route, capture, page.device, since)

    def text_of(self, page: Snapshot) -> tuple[str, bool]:
        return super().text_of(page) if page.capture.file else ("", False)

    def account_for(self, parts: Iterable[Part], check: PageCheck) -> None:
        """Of a page that the archive lacks, nobody knows what a visitor was given."""
        page = self.snapshot(check.url)
        super().account_for((part for part in parts if part.is_astray or (page and page.capture.file)), check)


def _placeholder(page: MirroredPage) -> Capture:
    """For a page that the archive lacks. It names no file."""
    return Capture(
        page.url, "GET", page.time, 200, "text/html", None, 0, "", None, None, False, None, None, "", 0, 0
    )


def _hosted(folder: Path) -> HostedMirror:
    if is_half_replaced(folder):
        raise UsageError(f"An export to {folder} was cut off. Run 'webkeep export mirror' again.")
    if not (files := listed_files(folder)):
        raise UsageError(f"{folder} is not a mirror. Make one with 'webkeep export mirror'.")
    try:
        return HostedMirror(folder, files, read_contents(folder))
    except (OSError, ValueError):
        raise UsageError(f"{folder} has no list of its pages. Run 'webkeep export mirror' again.") from None


@contextmanager
def _opened(address: Address) -> Iterator[Archive]:
    with (
        tempfile.TemporaryDirectory(prefix="webkeep-") as empty,
        Archive(address) if has_archive(address) else Archive(empty, create=True) as archive,
    ):
        yield archive


def _pages_of(mirror: HostedMirror, coverage: Coverage) -> list[str]:
    """Those that a check of replay opens, and the routes that only the mirror has files for."""
    checked = [url for url in coverage.every_page() if url.partition("#")[0] in mirror.pages]
    routes = [page.url for page in mirror.pages.values() if page.url != page.captured_url]
    return list(dict.fromkeys([*checked, *routes])) or [*mirror.pages]


def _named_page(mirror: HostedMirror, archive: Archive, given: str) -> str:
    """By its address on the site, or by its file."""
    address, mark, route = given.partition("#")
    by_file = mirror.page_at(address.removeprefix(f"{mirror.folder}/"))
    seed = None if by_file else Seed.parse(address)
    spellings = [by_file.url] if by_file else [seed.url, seed.fallback] if seed else []
    spellings += [
        moved.url for each in spellings if each and (moved := snapshot.Snapshot(archive).final(each))
    ]
    if url := next((each for each in spellings if each in mirror.pages), None):
        return url + mark + route
    raise UsageError(
        f"{given} is not a page of the mirror. {mirror.folder / '_webkeep/pages.tsv'} lists them."
    )
