"""Works through a list of checks, tries again before it reports a fault, and keeps each result."""

import hashlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.checks import Results
from webkeep.browser.pool import Tabs, tab_count
from webkeep.collect import Collector
from webkeep.fetch import loop
from webkeep.model.devices import PHONE
from webkeep.model.settings import Settings
from webkeep.model.verification import WALK, PageCheck, Verification
from webkeep.model.version import VERSION
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.errands import Errand
from webkeep.verify.page import check_page
from webkeep.verify.parts import Parts
from webkeep.verify.reader import Reader, ReplayReader, Snapshot
from webkeep.verify.walk import take_walk
from webkeep.web.application import for_reading
from webkeep.web.render import STATIC
from webkeep.web.sandbox import MENDS

_TRIES, _OTHER_WAYS = 3, 4
_SAVED_AT_ONCE = 50


class Checker:
    """Adds each result to `found`. With `reuses`, a page that passed is skipped until a capture changes."""

    def __init__(
        self, reader: Reader, results: Results | None, found: Verification, device: str | None, reuses: bool
    ) -> None:
        self._reader = reader
        self._results = results
        self._found = found
        self._device = device
        self._earlier = results.earlier(with_pictures=True) if results and reuses else {}
        self._unsaved: list[PageCheck] = []
        self._templates: dict[str, tuple[str, str]] = {}
        self._answers: LRUCache[tuple[object, ...], str] = LRUCache(100_000)

    async def run(self, errands: Sequence[Errand], on_done: Callable[[int, int], None]) -> None:
        done = 0

        async def do(errand: Errand) -> None:
            nonlocal done
            check = await self._do(errand, self._reader)
            if check and check.patched and errand.view.startswith(WALK):
                await self._try_other_ways(errand)
            on_done(done := done + 1, len(errands))

        try:
            await loop.for_each(errands, do, at_once=tab_count())
        finally:
            self._save()
            self._found.pages.sort(key=lambda check: (check.url, check.view))

    async def _try_other_ways(self, walk: Errand) -> None:
        """A walk patches only what it meets. Further walks, without patching, show if more is missing."""
        for number in range(1, _OTHER_WAYS + 1):
            check = await self._do(
                Errand(walk.url, f"{walk.view}.{number}"), replace(self._reader, patcher=None)
            )
            if check is None or check.is_broken:
                return

    async def _do(self, errand: Errand, reader: Reader) -> PageCheck | None:
        url, view = errand
        page = reader.snapshot(url, PHONE if view == PHONE else self._device)
        if page is None or (page.url != url and not view):  # A redirect's target is checked anyway.
            if self._found.total_pages and not view:
                self._found.total_pages -= 1
            return None
        key = view or self._device or ""
        earlier = self._earlier.get((page.url, key))
        if earlier and not earlier.is_broken and earlier.basis == self._basis(page, earlier.used):
            check = replace(earlier, captured=page.capture.time, patched=[])
            self._found.unchanged += 1
        else:
            check = await self._with_retries(reader, page, view)
            if check.patched:
                self._answers.clear()
            check.view, check.basis = key, self._basis(page, check.used)
        self._found.pages.append(check)
        self._unsaved.append(check)
        if len(self._unsaved) >= _SAVED_AT_ONCE:
            self._save()
        return check

    async def _with_retries(self, reader: Reader, page: Snapshot, view: str) -> PageCheck:
        """A fault counts only if it shows on every try. Two are enough if both miss the same part."""
        patched: list[str] = []
        earlier: PageCheck | None = None
        for _ in range(_TRIES):
            if view.startswith(WALK):
                check = await take_walk(reader, page, view)
            else:
                check = await check_page(reader, page, view, self._template_for(page))
            check.patched = patched = list(dict.fromkeys([*patched, *check.patched]))
            if earlier:
                check.failed_actions = [
                    each for each in check.failed_actions if each in earlier.failed_actions
                ]
            if not check.is_broken or (earlier and set(earlier.missing).intersection(check.missing)):
                break
            earlier = check
        return check

    def _template_for(self, page: Snapshot) -> str:
        """The text of the first page of its site that was checked."""
        if (host := urls.host_of(page.url)) not in self._templates:
            self._templates[host] = (page.url, self._reader.text_of(page)[0])
        url, text = self._templates[host]
        return "" if url == page.url else text

    def _basis(self, page: Snapshot, used: list[str]) -> str:
        """A digest of all that a result depends on: replay's code, and the capture for each URL used."""
        matcher, time = Matcher(self._reader.archive), page.capture.time
        basis = hashlib.blake2b(
            f"{_replay_s_version()} {self._results and self._results.edition}".encode(), digest_size=12
        )
        for url in (page.capture.url, *used):
            if (key := (url, page.device, page.capture.crawl)) not in self._answers:
                capture = matcher.find(
                    Wanted(url, (time, time), device=page.device, snapshot=page.capture.snapshot)
                )
                self._answers[key] = (
                    f"{capture.status} {capture.digest} {capture.location}" if capture else ""
                )
            basis.update(f"{self._answers[key]}\n".encode())
        return basis.hexdigest()

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if self._results and unsaved:
            self._results.save(unsaved, self._found.time)


@asynccontextmanager
async def reading(archive: Archive, settings: Settings, patcher: Collector | None) -> AsyncIterator[Reader]:
    """The browser starts with the first page."""
    async with AsyncExitStack() as stack:
        tabs = Tabs(settings.browser_path, settings.user_agent)
        stack.push_async_callback(tabs.close)
        parts = Parts(archive, settings, bool(patcher and patcher.is_signed_in))
        yield ReplayReader(archive, tabs, parts, patcher, for_reading(archive))


@cache
def _replay_s_version() -> str:
    scripts = (
        b"".join((STATIC / name).read_bytes() for name in ("shell.js", "viewer.js", "worker.js"))
        + MENDS.encode()
    )
    return f"{VERSION} {hashlib.blake2b(scripts).hexdigest()}"
