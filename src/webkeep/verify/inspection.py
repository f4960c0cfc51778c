"""Looks at a live page's controls, without working them or keeping anything."""

import tempfile
from contextlib import AsyncExitStack

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.pool import Tabs
from webkeep.browser.rendering import Rendering
from webkeep.browser.source import BrowserRequest, PassiveSource, Refused, Tunnel
from webkeep.browser.tab import RenderPlan
from webkeep.collect import Collector
from webkeep.fetch import loop
from webkeep.fetch.loop import on_loop
from webkeep.model.errors import WebkeepError
from webkeep.model.exchange import Request, Zone
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.policy.harm import Guard
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.replay.answer import Answer, answer_for_a_page
from webkeep.replay.matcher import Matcher, Wanted


def inspect(url: str, settings: Settings) -> Rendering:
    """Its `controls` are listed, and outlined in its `screenshot`."""
    seed = Seed.parse(url)
    with (
        tempfile.TemporaryDirectory(prefix="webkeep-") as scratch,
        Archive(scratch, create=True) as archive,
    ):
        return loop.run(_inspect(archive, seed, settings))


async def _inspect(archive: Archive, seed: Seed, settings: Settings) -> Rendering:
    async with AsyncExitStack() as stack:
        patcher = Collector(archive, settings, [seed], "inspect")
        stack.push_async_callback(patcher.close)
        page = await _fetch_page(archive, patcher, seed)
        tabs = Tabs(settings.browser_path, settings.user_agent)
        stack.push_async_callback(tabs.close)
        plan = RenderPlan(patcher.cookies(), lists_controls=True)
        return await tabs.render(page.url + (seed.route or ""), _LiveSource(archive, page, patcher), plan)


async def _fetch_page(archive: Archive, patcher: Collector, seed: Seed) -> Capture:
    request = Request(seed.url, Zone.ANY)
    for _ in range(MAX_REDIRECTS):
        why = await patcher.fetch(request)
        page = archive.find(request.url)
        if page is None and seed.fallback and request.url == seed.url:
            request = request._replace(url=seed.fallback)
        elif page is None or not (page.location or "html" in page.media_type):
            raise WebkeepError(f"Cannot inspect {request.url}: {why or 'it is not an HTML page'}.")
        elif page.location:
            request = Request(page.location, archive.zone_of(page))
        else:
            return page
    raise WebkeepError(f"Cannot inspect {seed.url}: endless redirects.")


class _LiveSource(PassiveSource):
    """Fetches what the page asks for, unless that might do harm."""

    def __init__(self, archive: Archive, page: Capture, collector: Collector) -> None:
        super().__init__()
        self._archive, self._zone, self._collector = archive, archive.zone_of(page), collector

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        wanted = Wanted.asked(request.method, request.url, request.headers, request.body, None, None)
        matcher, collector = Matcher(self._archive), self._collector
        if not (matcher.find(wanted) or request.hazard(Guard(is_signed_in=collector.is_signed_in))):
            request.is_queued = True
            sending = (wanted.method, request.body, request.headers_to_pass_on())
            await on_loop(
                collector.loop, collector.fetch(Request(request.url, self._zone, None, True, *sending))
            )
        if capture := matcher.find(wanted):
            return answer_for_a_page(self._archive, capture, request.headers.get("range"))
        return Refused("it could not be fetched")

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused:
        collector, asked = self._collector, Request(request.url, self._zone, requisite=True)
        tunnel = None if collector.is_signed_in else await on_loop(collector.loop, collector.connect(asked))
        return tunnel or Refused("it could not be opened")

    def may_send(self, message: BrowserRequest) -> bool:
        return not message.hazard(Guard())
