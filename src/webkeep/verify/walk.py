"""Uses the copy as a reader does: follows links in an order of its own, goes Back, reloads and searches."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from random import Random
from time import monotonic

from playwright.async_api import ElementHandle, Error

from webkeep import urls
from webkeep.browser.input import Input
from webkeep.browser.records import stored_graph
from webkeep.model.controls import Trigger, TriggerKind
from webkeep.model.verification import PageCheck
from webkeep.verify import likeness
from webkeep.verify.controls import work_other_controls
from webkeep.verify.copy import CopySession, CopySource, Part, View
from webkeep.verify.reader import Reader, Snapshot

_CLICKS, _BACKS = 7, 3
_BACK = "go Back"
_LINKS_TRIED = 30
_LEAST_SHOWN = 0.5
_CLICK_PATIENCE = 3000
_SECONDS_FOR_NOTHING, _SECONDS_FOR_A_FAULT, _PAUSE = 0.8, 2.5, 0.1
"""A page that seems to do nothing, or to go wrong, is given that long to do better."""


async def take_walk(reader: Reader, start: Snapshot, name: str) -> PageCheck:
    """Its random choices are seeded by its name and its start, so that it can be repeated."""
    check = PageCheck(start.url, start.capture.time, name)

    async def walk(session: CopySession, source: CopySource) -> None:
        await _Walk(reader, session, source, check, start).run()

    await reader.use(start, check, walk)
    return check


class _Walk:
    def __init__(
        self, reader: Reader, session: CopySession, source: CopySource, check: PageCheck, start: Snapshot
    ) -> None:
        self._reader, self._session, self._source, self._check = reader, session, source, check
        self._start = start
        self._random = Random(f"{check.view} {urls.path_of(start.url)}")
        self._view = View(start.url)
        self._way: list[str] = []
        self._visited = {start.url}
        self._steps_back = 0

    async def run(self) -> None:
        start = self._start
        await self._session.open(start.url)
        await self._arrive()
        graph = stored_graph(self._reader.archive, start.url, start.since, start.device)
        if graph and graph.bound and not graph.follows_a_flow:
            known = len(self._source.parts)
            await work_other_controls(self._session, graph, self._random)
            self._reader.account_for(self._source.parts[known:], self._check)
            await self._session.reload(start.url)
            await self._arrive()
        later = [*[self._click] * (_CLICKS - 2), *[self._go_back] * _BACKS, self._reload]
        self._random.shuffle(later)
        with_a_box = None
        for step in (self._click, self._click, *later):
            with_a_box = self._view.url if self._view.has_search_box else with_a_box
            if self._check.faults or self._view.redirects:
                break
            await step()
        if with_a_box and (self._check.faults or not self._view.has_search_box):
            await self._session.reload(with_a_box)
            await self._arrive()
        await self._search()
        await self._session.in_frames("forget")

    async def _arrive(self) -> None:
        await Input(self._session).clear_consent()
        self._view, self._way = await self._session.view(), []

    async def _click(self) -> None:
        here = self._view.url
        links = [(number, link) for number, (link, is_plain) in enumerate(self._view.links) if is_plain]
        self._random.shuffle(links)
        links.sort(key=lambda each: each[1] in self._visited)
        for number, link in links[:_LINKS_TRIED]:
            if (
                _page_of(link) != _page_of(here)
                and self._snapshot(link)
                and (handle := await self._offered(number))
            ):
                self._visited.add(link)
                if await self._take(
                    f"click the link to {link}", lambda: handle.click(timeout=_CLICK_PATIENCE)
                ):
                    self._steps_back += self._view.url != here
                    return

    async def _go_back(self) -> None:
        if self._steps_back:
            self._steps_back -= 1
            await self._take(_BACK, lambda: self._session.main_frame.evaluate("history.back()"))

    async def _reload(self) -> None:
        self._steps_back = 0
        await self._take("reload", self._session.reload_as_a_reader, stays=True)

    async def _search(self) -> None:
        """For a word that the crawl did not try. The site's answer cannot be archived, but ours must come."""
        words = sorted(
            word for word in likeness.words_of(self._view.text) if len(word) > 5 and word.isalpha()
        )
        if not (self._view.has_search_box and words and (box := await self._offered(-1))):
            return
        word, known = self._random.choice(words), len(self._source.parts)
        self._source.may_patch = False
        with suppress(Error):
            await self._let_go()
            await box.fill(word, timeout=_CLICK_PATIENCE)
            await box.press("Enter")
        await asyncio.sleep(_SECONDS_FOR_NOTHING)
        await self._session.settle("load")
        parts, shown = self._source.parts[known:], await self._session.view()
        pages = [part for part in parts if part.is_a_document]
        has_our_results = any(f"“{word}”" in heading for heading in shown.headings)
        unanswered = self._lacking(pages or parts)
        if (
            unanswered
            and not has_our_results
            and not likeness.offers_more_of(word, shown.text, self._view.text)
        ):
            self._fail(
                f'search for "{word}"',
                f"you get no results, since {unanswered[0].request.url} is not archived",
            )

    async def _take(self, step: str, act: Callable[[], Awaitable[object]], stays: bool = False) -> bool:
        """Says whether it could be done at all."""
        session, before = self._session, self._view
        known, errors = len(self._source.parts), len(session.rendering.errors)
        await self._let_go()
        try:
            await act()
        except Error as error:
            if "context was destroyed" not in error.message:  # That only means that the page navigated.
                return False
        began = monotonic()
        while True:
            await session.settle("load")
            self._view, parts = await session.view(), self._source.parts[known:]
            has_moved = stays or self._view.url != before.url
            fault = self._fault_of(before, parts, session.rendering.errors[errors:], stays, step == _BACK)
            patience = _SECONDS_FOR_A_FAULT if fault else 0 if has_moved else _SECONDS_FOR_NOTHING
            if monotonic() >= began + patience:
                break
            await asyncio.sleep(_PAUSE)
            if fault:  # The rest may load only when it is seen.
                await session.settle("scroll")
        # Data that an app does without, by loading the page instead, is nothing that a reader misses.
        self._reader.account_for(
            parts if fault else [each for each in parts if each.is_only_shown], self._check
        )
        if fault:
            self._fail(step, fault)
        self._way.append(step)
        return True

    def _fault_of(
        self, before: View, parts: list[Part], errors: list[str], stays: bool, is_back: bool
    ) -> str | None:
        shown, lacking = self._view, self._lacking(parts)
        if not stays and (shown.url, shown.text) == (before.url, before.text):
            return (
                "the page does not change" + f" ({errors[0]})" * bool(errors) if errors or lacking else None
            )
        if (page := self._snapshot(shown.url)) is None:
            is_missing = any(
                part.is_a_document and part.request.url == _page_of(shown.url) for part in lacking
            )
            is_astray = is_missing or likeness.trouble_in(shown.text, before.text)
            return f"you reach {shown.url}, which is not archived" if is_astray else None
        expected, was_rendered = self._reader.text_of(page)
        repeated = (each for each, count in Counter(shown.headings).items() if each and count > 1)
        if twice := next(
            (each for each in repeated if expected.casefold().count(each.casefold()) == 1), None
        ):
            return f'the page appears inside itself, with "{twice}" twice'
        own = expected if stays else likeness.own_text(expected, before.text) or expected
        if likeness.share_shown(own, shown.text) >= _LEAST_SHOWN or not (was_rendered or lacking):
            return None
        if line := likeness.trouble_in(shown.text, expected):
            return f'you see "{line}" in place of {page.url}'
        # Live too, many apps take no notice of a fragment, or of Back.
        has_moved = shown.url.partition("#")[0] != before.url.partition("#")[0]
        is_stuck = shown.text == before.text and has_moved and not is_back
        return f"you do not see the text of {page.url}" if lacking or errors or is_stuck else None

    def _fail(self, step: str, what: str) -> None:
        self._check.faults.append(f"if you {', then '.join([*self._way[-3:], step])}, {what}")

    def _lacking(self, parts: list[Part]) -> list[Part]:
        return [part for part in parts if (lack := self._reader.parts.lack_of(part)) and lack.remedy]

    def _snapshot(self, link: str) -> Snapshot | None:
        url = urls.normalize(link)
        return (
            self._reader.snapshot(
                url + _page_of(link).removeprefix(link.partition("#")[0]), self._start.device
            )
            if url
            else None
        )

    async def _offered(self, number: int) -> ElementHandle | None:
        with suppress(Error):
            return (
                await self._session.main_frame.evaluate_handle(f"__webkeep.offered({number})")
            ).as_element()
        return None

    async def _let_go(self) -> None:
        self._session.allow_time(60)
        self._session.gateway.trigger = Trigger(TriggerKind.ACTION)
        await self._session.in_frames("letGo", frames=[self._session.main_frame])


def _page_of(url: str) -> str:
    """With its fragment only if that is a route."""
    address, _, fragment = url.partition("#")
    return f"{address}#{fragment.partition('?')[0]}" if urls.is_route(fragment) else address
