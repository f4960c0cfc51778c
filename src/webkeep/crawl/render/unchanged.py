"""Spares a page the browser if neither it nor what its scripts work from has changed since it had one."""

import asyncio
from contextlib import suppress
from typing import Any

from cachetools import FIFOCache

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.crawl.messages import Rendered
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.held_back import HeldBack
from webkeep.frontier.entry import Candidate
from webkeep.frontier.renders import PageToRender, RenderOutcome, RenderState
from webkeep.model.devices import mark_of
from webkeep.model.json_input import parse_json
from webkeep.model.links import FetchOptions, Findings, Kind
from webkeep.policy import variants
from webkeep.policy.selection import is_blank

_STEERING = frozenset({"script", "fetch", "xhr", "document"})
_KINDS = {"script": Kind.SCRIPT, "stylesheet": Kind.STYLE, "document": Kind.FRAME}
_DESTINATIONS = {"fetch": "empty", "xhr": "empty", "font": "font", "media": "video"}
_MOST_REMEMBERED = 10_000


class Unchanged:
    def __init__(self, parts: RenderParts, held_back: HeldBack) -> None:
        self._held_back = held_back
        self._archive = parts.stores.archive
        self._renders = parts.stores.store.renders
        self._resources = parts.resources
        self._revisits = parts.revisits
        self._pipeline = parts.pipeline
        self._settings = parts.settings
        self._doubted_kinds: set[str] = set()
        self._checks: FIFOCache[tuple[object, ...], asyncio.Task[bool]] = FIFOCache(_MOST_REMEMBERED)

    async def carry_over(self, page: PageToRender) -> bool:
        """Says whether an earlier crawl's rendering still stands for the page, which is then done."""
        if rendered := await self._as_before(page):
            self._pipeline.put(rendered)
        return rendered is not None

    async def _as_before(self, page: PageToRender) -> Rendered | None:
        """What the browser found in it last time, so that all of that is visited again."""
        is_possible = self._settings.reuse and self._revisits.is_recrawl
        before = self._renders.before(page, self._settings.explore) if is_possible else None
        if before is None or before.kind in self._doubted_kinds:
            return None
        mode = self._settings.browser
        if (mode == "auto" and not before.was_opened) or (mode == "always" and not before.was_chosen):
            return None
        for url in (page.document, *page.scripts, *page.frames):
            if not await self._is_same(url, page, before.time):
                return None
        info = self._page_info(page)
        if info.get("websockets") or (not info and mode != "sample"):  # Only the page can ask a socket.
            return None
        found = Findings({Kind(kind): links for kind, links in info.get("links", {}).items()})
        found.harmful = info.get("harmful", {})
        if (refused := self._held_back.still_refused(info)) is None:
            self._doubt(before.kind)
            return None
        part = page.discovery_of_part(Kind.ASSET)
        held_back = [Candidate(url, part, why) for url, why in refused.items() if why]
        for url in (url for url, why in refused.items() if not why):
            found.add(Kind.ASSET, urls.normalize(url))
        for url, resource in info.get("urls", {}).items():
            status = resource["status"]
            if url == page.document or not (status == 200 or status >= 300):
                continue
            prior = self._revisits.earlier(url, page.fetched_as)
            if 300 <= status < 500 and prior is None:  # A POST that was turned down.
                continue
            if resource["type"] in _STEERING and await self._may_differ(url, prior, page, before.time):
                self._doubt(before.kind)
                return None
            if prior and prior.is_plain:  # What a script asks for in its own way has just been checked.
                is_cors = "origin" in variants.headers_of(prior.variant)
                options = FetchOptions(_DESTINATIONS.get(resource["type"], ""), is_cors)
                found.add(_KINDS.get(resource["type"], Kind.ASSET), url, options)
        outcome = RenderOutcome(
            RenderState.UNCHANGED, before.kind, False if before.was_chosen else None, False
        )
        return Rendered(
            page,
            outcome,
            found,
            info.get("routes", []),
            posted_forms=info.get("postedForms", ()),
            held_back=held_back,
        )

    async def _may_differ(self, url: str, prior: Capture | None, page: PageToRender, time: int) -> bool:
        if prior is None:  # A POST, which only the page can send. Another site's is most likely a counter's.
            return urls.domain_of(url) == urls.domain_of(page.url)
        return not is_blank(prior.size, prior.media_type) and not await self._is_same(url, page, time)

    def _doubt(self, kind: str | None) -> None:
        """The pages that were carried over as its look-alikes load the same things."""
        if kind and kind not in self._doubted_kinds:
            self._doubted_kinds.add(kind)
            self._renders.take_back(kind, RenderState.WAITING, among=RenderState.UNCHANGED)

    async def _is_same(self, url: str, page: PageToRender, time: int) -> bool:
        if (key := (url, time, page.fetched_as)) not in self._checks:
            self._checks[key] = asyncio.create_task(self._has_the_same_variants(url, page, time))
        return await self._checks[key]

    async def _has_the_same_variants(self, url: str, page: PageToRender, time: int) -> bool:
        for variant in self._revisits.variants_of(url, page.fetched_as, time):
            discovery = page.discovery_of_part(Kind.ASSET)._replace(variant=variant)
            if not await self._resources.is_as_it_was(url, discovery, time):
                return False
        return True

    def _page_info(self, page: PageToRender) -> dict[str, Any]:
        """Empty unless it is one of our own, since another tool's does not list the links."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            info = parse_json(self._archive.made_of("pageinfo", page.url, device=mark_of(page.shown_as)))
            links = [link for kind, each in info["links"].items() if Kind(kind) for link in each]
            named = [*links, *info["urls"], *(route.partition("#")[0] for route in info["routes"])]
            is_whole = all(each["status"] >= 0 and "type" in each for each in info["urls"].values())
            if is_whole and all(urls.normalize(each) == each for each in named):
                harmful = {url: str(hazard) for url, hazard in info.get("harmful", {}).items()}
                return dict(info, harmful=harmful, postedForms=list(map(str, info.get("postedForms", ()))))
        return {}
