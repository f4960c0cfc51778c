"""Looks at a live page's controls, without working them or keeping anything."""

import tempfile
from contextlib import AsyncExitStack

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.pool import Tabs
from webkeep.browser.rendering import Rendering
from webkeep.browser.tab import RenderPlan
from webkeep.collect import Collector
from webkeep.fetch import loop
from webkeep.model.errors import WebkeepError
from webkeep.model.exchange import Request, Zone
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.verify.page import ArchiveSource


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
        return await tabs.render(page.url + (seed.route or ""), ArchiveSource(archive, page, patcher), plan)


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
