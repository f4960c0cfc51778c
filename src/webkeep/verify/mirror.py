"""Opens a mirror's pages in a browser that can reach only its folder."""

import heapq
import html
import json
import mimetypes
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.checks import PageCheck, Verification
from webkeep.browser.pool import Tabs, tab_count
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused
from webkeep.browser.tab import RenderPlan
from webkeep.fetch import loop
from webkeep.frontier.entry import fingerprint_of
from webkeep.model import clock
from webkeep.model.exchange import chunks_of
from webkeep.model.headers import Headers
from webkeep.model.settings import Settings
from webkeep.model.spool import Spooled
from webkeep.replay.answer import Answer
from webkeep.verify.likeness import new_errors, parsed_info

_ROOT = "http://mirror.localhost/some/path/"
_SAMPLE = 20
_ABOUT = re.compile(rb'data-page="([^"]*)"')


def verify_mirror(
    folder: Path,
    files: Iterable[str],
    archive: Archive | None,
    everything: bool,
    settings: Settings,
    on_page: Callable[[int, int], None],
) -> Verification:
    """`files` are those that it should have. `archive` tells what was wrong at capture too."""
    listed = set(files)
    verification = Verification(clock.now(), len(listed))
    verification.lost = dict.fromkeys(sorted(path for path in listed if not (folder / path).is_file()))
    pages = sorted(
        path
        for path in listed - set(verification.lost)
        if path.endswith((".html", ".htm")) and not path.startswith("_webkeep/")
    )
    verification.total_pages = len(pages)
    if not everything:
        pages = _sample(pages)

    async def open_all() -> None:
        tabs = Tabs(settings.browser_path, settings.user_agent)

        async def check(path: str) -> None:
            verification.pages.append(await _check(tabs, _MirrorSource(folder, listed), path, archive))
            on_page(len(verification.pages), len(pages))

        try:
            await tabs.start()
            await loop.for_each(pages, check, at_once=tab_count())
        finally:
            await tabs.close()

    loop.run(open_all())
    return verification


def _sample(pages: list[str]) -> list[str]:
    """The start page, one from each of some sections, and some more as good as at random."""
    sections = {(path.partition("/")[0] if "/" in path else "", path.count("/")): path for path in pages}
    chosen = ["index.html"] if "index.html" in pages else []
    chosen += heapq.nsmallest(_SAMPLE, sections.values(), fingerprint_of)
    chosen += heapq.nsmallest(_SAMPLE, pages, fingerprint_of)
    return list(dict.fromkeys(chosen))


class _MirrorSource(PassiveSource):
    def __init__(self, folder: Path, listed: set[str]) -> None:
        super().__init__()
        self.folder = folder
        self.lacking: list[str] = []
        self.elsewhere: list[str] = []
        self._listed = listed

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        path = unquote(request.url.partition("?")[0].removeprefix(_ROOT))
        if not path or path.endswith("/"):
            path += "index.html"
        if path in self._listed and (self.folder / path).is_file():
            head = f"\nContent-Type: {mimetypes.guess_type(path)[0] or 'application/octet-stream'}"
            return Answer(200, Headers(head.encode()), {}, chunks_of(Spooled(self.folder / path)))
        if not request.url.endswith("/favicon.ico"):
            (self.lacking if path in self._listed else self.elsewhere).append(request.url.removeprefix(_ROOT))
        return Answer(404, Headers(b""), {}, ())


async def _check(tabs: Tabs, source: _MirrorSource, path: str, archive: Archive | None) -> PageCheck:
    rendering = await tabs.render(_ROOT + quote(path), source, RenderPlan(takes_picture=False))
    check = PageCheck(path, missing=source.lacking, problem=rendering.problem)
    for url in source.elsewhere:
        capture = archive.find(url) if archive and urls.normalize(url) == url else None
        if (capture and capture.status == 200) or url.startswith(urls.origin_of(_ROOT)):
            check.missing.append(url)
        else:
            check.excused[url] = "it is not archived"
    about = _ABOUT.search(next(chunks_of(Spooled(source.folder / path)), b""))
    info = b""
    if archive and about:
        info = archive.made_of("pageinfo", json.loads(html.unescape(about[1].decode()))["url"])
    check.new_errors, check.other_errors = new_errors(
        rendering.errors, parsed_info(info), bool(check.excused)
    )
    return check
