"""What a page's check and a walk share: a tab on the copy, and an account of what it was not given."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from starlette.types import ASGIApp

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.page_session import PageSession
from webkeep.browser.pool import Tabs
from webkeep.browser.records import thumbnail_of
from webkeep.browser.tab import RenderPlan
from webkeep.collect import Collector
from webkeep.fetch.loop import on_loop
from webkeep.model.devices import ANDROID, PHONE, Device, Screen
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Request
from webkeep.model.links import FetchOptions
from webkeep.model.verification import PageCheck
from webkeep.policy.secrets import is_secret_header
from webkeep.policy.variants import set_by_script, variant_of
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.copy import CopySession, CopySource, Part
from webkeep.verify.parts import Parts
from webkeep.verify.replay import ReplaySession, ReplaySource

SCREENS = {"dense": Screen(1280, 720, 2), "wide": Screen(2560, 1300), PHONE: Screen(390, 844, 3)}
_MOST_REDIRECTS = 5


class Snapshot(NamedTuple):
    """A page as the archive has it now."""

    url: str
    """With its fragment, if it is a route."""
    capture: Capture
    device: str | None
    since: int
    """Records of renderings before that were of another version."""


@dataclass(frozen=True)
class Reader(ABC):
    session_type: ClassVar[type[CopySession]]
    archive: Archive
    tabs: Tabs
    parts: Parts
    patcher: Collector | None

    @abstractmethod
    def source_for(self, page: Snapshot) -> CopySource: ...

    def snapshot(self, url: str, device: str | None = None) -> Snapshot | None:
        """At the end of its redirects. None for what a browser does not show as a page."""
        matcher, (address, mark, route) = Matcher(self.archive), url.partition("#")
        for _ in range(_MOST_REDIRECTS):
            page = matcher.find(Wanted(address, device=device))
            if page is None or not page.location:
                break
            address = page.location
        if page is None or "html" not in page.media_type or page.status >= 300:
            return None
        return Snapshot(
            address + mark + route, page, device or page.device, self.archive.unchanged_since(page)
        )

    def made_of(self, kind: str, page: Snapshot) -> bytes:
        return self.archive.made_of(kind, page.url, page.since, page.device)

    def text_of(self, page: Snapshot) -> tuple[str, bool]:
        """As a browser showed it, or else as it was sent, hidden parts too. Says which."""
        if (text := self.made_of("text", page)) or self.made_of("pageinfo", page):
            return text.decode(errors="replace"), True
        with suppress(ArchiveError):
            return "\n".join(self.archive.text(page.capture)), False
        return "", False

    async def use(
        self,
        page: Snapshot,
        check: PageCheck,
        routine: Callable[[CopySession, CopySource], Awaitable[None]],
    ) -> None:
        """Runs a routine in a tab, which fills in the check."""
        source = self.source_for(page)

        async def in_the_tab(session: PageSession) -> None:
            assert isinstance(session, CopySession)
            session.source = source
            await routine(session, source)
            if check.is_broken and not check.picture:
                check.picture = thumbnail(await session.picture())

        device: Device | None = ANDROID if page.device else None
        plan = RenderPlan(
            device=device, screen=SCREENS.get(check.view), session_type=self.session_type, routine=in_the_tab
        )
        check.problem = (await self.tabs.render(page.url, source, plan)).problem
        partial_parts = {part.request.url for part in source.parts if self.parts.broke_off(part)}
        check.patched = [url for url in dict.fromkeys(source.patched) if url not in partial_parts]
        check.used = list(
            dict.fromkeys(part.request.url for part in source.parts if part.request.method == "GET")
        )
        if self.patcher and self.patcher.turned_away.intersection(check.missing):
            check.problem = "its site is for members only. Pass --login, --cookies or --user"

    def account_for(self, parts: Iterable[Part], check: PageCheck) -> None:
        for part in parts:
            url, lack = part.request.url, self.parts.lack_of(part)
            if lack and lack.remedy and url not in check.causes:
                check.missing.append(url)
                check.causes[url], check.remedies[url] = lack.cause, lack.remedy
            elif lack and not lack.remedy:
                check.excused[url] = lack.cause


@dataclass(frozen=True)
class ReplayReader(Reader):
    session_type = ReplaySession
    library: ASGIApp

    def source_for(self, page: Snapshot) -> CopySource:
        return ReplaySource(self.library, partial(self._patch, page) if self.patcher else None)

    async def _patch(self, page: Snapshot, part: Part) -> bool:
        assert self.patcher
        if not self.parts.may_patch(part):
            return False
        asked, zone = part.request, self.archive.zone_of(page.capture)
        variant = variant_of(asked.headers)
        # The fetcher adds its jar's cookies only to a request whose headers it writes itself.
        has_its_own = (
            asked.body
            or set_by_script(variant)
            or any(is_secret_header(name.encode()) for name, _ in asked.headers)
        )
        headers = (*asked.headers_to_pass_on(), ("Referer", page.capture.url)) if has_its_own else None
        options = FetchOptions(
            part.destination,
            part.destination == "empty"
            or (part.destination == "script" and urls.origin_of(asked.url) != urls.origin_of(page.url)),
        )
        method, device = (
            "GET" if asked.method == "HEAD" else asked.method,
            ANDROID if page.capture.device else None,
        )
        request = Request(
            asked.url,
            zone,
            page.capture.url,
            True,
            method,
            asked.body,
            headers,
            device=device,
            options=options,
        )
        return await on_loop(self.patcher.loop, self.patcher.fetch(request)) is None


def thumbnail(screenshot: bytes | None) -> bytes | None:
    return thumbnail_of(screenshot) if screenshot else None
