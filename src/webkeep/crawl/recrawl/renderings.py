"""Spares a page the browser if neither it nor what its scripts work from has changed since it had one."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.crawl.messages import Shown
from webkeep.crawl.resources import Resources
from webkeep.frontier.renders import PageToRender, Renders, RenderState
from webkeep.model.devices import mark_of
from webkeep.model.links import Findings, Kind
from webkeep.model.settings import Settings
from webkeep.policy.selection import is_blank

_STEERING = frozenset({"script", "fetch", "xhr", "document"})
_KINDS = {"script": Kind.SCRIPT, "stylesheet": Kind.STYLE, "document": Kind.FRAME}
_MOST_REMEMBERED = 10_000


class Unchanged:
    def __init__(self, resources: Resources, renders: Renders, settings: Settings) -> None:
        self._resources = resources
        self._renders = renders
        self._settings = settings
        self._doubted_kinds: set[str] = set()
        self._checks: dict[tuple[object, ...], asyncio.Task[bool]] = {}

    async def as_before(self, page: PageToRender) -> Shown | None:
        """What the browser found in it last time, so that all of that is visited again."""
        is_possible = self._settings.reuse and self._resources.revisits.is_recrawl
        before = self._renders.before(page, self._settings.explore) if is_possible else None
        if before is None or before.kind in self._doubted_kinds:
            return None
        for url in (page.document, *page.scripts, *page.frames):
            if not await self._is_same(url, page, before.time):
                return None
        info = self._page_info(page)
        if not info and self._settings.browser == "always":
            return None
        found = Findings({Kind(kind): links for kind, links in info.get("links", {}).items()})
        for url, resource in info.get("urls", {}).items():
            if url == page.document or resource["status"] != 200:
                continue
            held = self._resources.revisits.earlier(url, page.fetched_as)
            if resource["type"] in _STEERING and await self._may_differ(url, held, page, before.time):
                self._doubt(before.kind)
                return None
            found.add(_KINDS.get(resource["type"], Kind.ASSET), held and url)
        return Shown(
            page,
            found,
            info.get("routes", []),
            before.kind,
            state=RenderState.UNCHANGED,
            was_rendered=before.was_chosen,
        )

    async def _may_differ(self, url: str, held: Capture | None, page: PageToRender, time: int) -> bool:
        if held is None:  # A POST, which only the page can send. Another site's is most likely a counter's.
            return urls.domain_of(url) == urls.domain_of(page.url)
        return not is_blank(held.size, held.media_type) and not await self._is_same(url, page, time)

    def _doubt(self, kind: str | None) -> None:
        """The pages that were skipped as its look-alikes load the same things."""
        if kind and kind not in self._doubted_kinds:
            self._doubted_kinds.add(kind)
            self._renders.take_back(kind, RenderState.WAITING, among=RenderState.UNCHANGED)

    async def _is_same(self, url: str, page: PageToRender, time: int) -> bool:
        if (key := (url, time, page.fetched_as)) not in self._checks:
            if len(self._checks) > _MOST_REMEMBERED:
                self._checks.clear()
            discovery = page.discovery_of_part(Kind.ASSET)
            self._checks[key] = asyncio.create_task(self._resources.is_as_it_was(url, discovery, time))
        return await self._checks[key]

    def _page_info(self, page: PageToRender) -> dict[str, Any]:
        """Empty unless it is one of our own, since another tool's does not list the links."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            info = json.loads(
                self._resources.archive.made_of("pageinfo", page.url, device=mark_of(page.shown_as))
            )
            links = [link for kind, each in info["links"].items() if Kind(kind) for link in each]
            named = [*links, *info["urls"], *(route.partition("#")[0] for route in info["routes"])]
            is_whole = all({"status", "type"} <= set(each) for each in info["urls"].values())
            if is_whole and all(urls.normalize(each) == each for each in named):
                return dict(info)
        return {}
