"""Chooses the pages that get the full treatment. Their look-alikes are opened briefly, or skipped."""

import asyncio
import hashlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.browser.rendering import Rendering
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.unchanged import Unchanged
from webkeep.extract.features import Vocabulary, features_of_each, slots_of, vocabulary_of
from webkeep.frontier.renders import PageToRender, RenderChanges, RenderOutcome, RenderState
from webkeep.frontier.store import Batch
from webkeep.model.devices import mark_of
from webkeep.model.features import PageFeatures
from webkeep.model.links import Kind
from webkeep.policy.selection import Selector

_WINDOW, _BATCH = 1000, 40
_TYPICAL_SIZE = 150_000
"""Bytes of markup that cost as much to render as any page does."""
_MOST_SETS, _MOST_SCRIPTS = 500, 50_000
_MAY_RUN_SCRIPTS = re.compile(rb"<(?:script|i?frame|object|embed)\b|\son[a-z]+\s*=|refresh", re.IGNORECASE)


@dataclass(eq=False)
class ScriptSet:
    """What is known of the pages on one host that load the same scripts."""

    name: str
    vocabulary: Vocabulary
    selector: Selector = field(default_factory=Selector)
    read_scripts: set[str] = field(default_factory=set)
    being_tested: Counter[str] = field(default_factory=Counter)
    renderings: int = 0


@dataclass(eq=False)
class Choice:
    page: PageToRender
    scripts: ScriptSet | None = None
    features: PageFeatures | None = None
    capture: Capture | None = None
    tests: set[str] = field(default_factory=set)
    is_audit: bool = False
    is_brief: bool = False


class PageSelection:
    def __init__(self, parts: RenderParts, unchanged: Unchanged) -> None:
        self._archive = parts.stores.archive
        self._store = parts.stores.store
        self._renders = parts.stores.store.renders
        self._traps = parts.stores.traps
        self._resources = parts.resources
        self._parsers = parts.parsers
        self._unchanged = unchanged
        self._passed_over = RenderState.SKIPPED if parts.settings.browser == "sample" else RenderState.BRIEF
        self._sets: LRUCache[str, ScriptSet] = LRUCache(_MOST_SETS)
        self._digests: LRUCache[str, str] = LRUCache(_MOST_SCRIPTS)
        self._candidates: list[Choice] = []
        self._reopened: set[str] = set()

    @property
    def has_candidates(self) -> bool:
        return bool(self._candidates)

    async def look_at_more(self) -> bool:
        """Says whether there were any."""
        has_room = len(self._candidates) < _WINDOW
        pages = self._renders.claim(RenderState.WAITING, _BATCH) if has_room else []
        choices = [
            await self._choice_for(page)
            for page in pages
            if await self._runs_scripts(page) and not await self._unchanged.carry_over(page)
        ]
        self._candidates += choices
        return bool(pages)

    async def look_again(self) -> bool:
        """Reads the features of pages whose scripts have now been rendered once. Says if any were due."""
        due = [
            each
            for each in self._candidates
            if each.scripts and each.scripts.renderings and not each.features
        ]
        alike = [each for each in due if each.scripts is due[0].scripts][:_BATCH]
        shares = (alike[number :: len(self._parsers)] for number in range(len(self._parsers)))
        await asyncio.gather(*map(self._look_at, self._parsers, shares))
        return bool(due)

    def next(self) -> Choice | None:
        """The page that would settle the most for the least. Those that would not are passed over."""
        best, best_worth, kept, skipped = None, (False, 0.0), [], []
        for choice in self._candidates:
            worth = self._worth(choice)
            if worth is None:
                skipped.append(choice)
                continue
            kept.append(choice)
            # Articles come before their edit forms and lists of changes.
            if worth and (rank := (not self._traps.is_view(choice.page.url), worth)) > best_worth:
                best, best_worth = choice, rank
        self._candidates = [choice for choice in kept if choice is not best]
        self._skip(skipped)
        if best and best.scripts:
            best.tests = best.scripts.selector.unproven(best.features) if best.features else {""}
            best.scripts.being_tested.update(best.tests)
        return best

    async def learn(
        self, choice: Choice, rendering: Rendering, finds: list[str], found_more: bool
    ) -> str | None:
        """Returns the page's kind. `finds` are the URLs that only its scripts asked for."""
        scripts = choice.scripts
        if scripts is None:
            if found_more and choice.page.kind and self._passed_over is RenderState.SKIPPED:
                self._reopened.add(choice.page.kind)
                self._renders.take_back(choice.page.kind, RenderState.DUE)
            return choice.page.kind
        loaded = [
            url for url, each in rendering.resources.items() if each.type == "script" and each.status == 200
        ]
        from_loaded, known = (
            await self._vocabulary(scripts.read_scripts, loaded, choice.page),
            scripts.vocabulary.size,
        )
        scripts.vocabulary.merge(from_loaded)
        scripts.vocabulary.learn(rendering.selectors, rendering.names, rendering.patterns)
        await self._learn_slots(choice, scripts, finds)
        if choice.features is None or scripts.vocabulary.size > known:
            await self._look_at(self._parsers[0], [choice])
            # What was new here made the scripts look for more, so pages that share it need a second look.
            for other in self._candidates:
                if (
                    other.scripts is scripts
                    and other.features
                    and choice.tests & scripts.selector.unproven(other.features)
                ):
                    other.features = None
        scripts.being_tested -= Counter(choice.tests)
        scripts.renderings += 1
        if choice.features is None:
            return None
        scripts.selector.learn(choice.features, found_more)
        return self._kind(choice)

    def give_up(self, choice: Choice) -> None:
        """It will not be rendered, so the pages that waited for its result go on."""
        if choice.scripts:
            choice.scripts.being_tested -= Counter(choice.tests)

    def audits_due(self) -> list[Choice]:
        """A sample of the skipped pages of each kind, which grows with the logarithm of their number."""
        skipped, audited = self._renders.skipped_and_audited()
        wanted = {
            kind: math.ceil(math.log(count + 1, 3)) - audited[kind]
            for kind, count in skipped.items()
            if count
        }
        return [choice for kind, count in wanted.items() if count > 0 for choice in self.audits(count, kind)]

    def audits(self, count: int, kind: str | None = None) -> list[Choice]:
        pages = self._renders.claim(RenderState.SKIPPED, count, kind, at_random=True)
        return [Choice(page, is_audit=True) for page in pages]

    async def _learn_slots(self, choice: Choice, scripts: ScriptSet, finds: list[str]) -> None:
        """Where a page's value has turned up in a request, other pages' values matter too."""
        if not (finds and choice.capture):
            return
        slots = await self._parsers[0].call(slots_of, self._archive.document(choice.capture), finds)
        if scripts.vocabulary.learn_slots(slots or ()):
            for other in self._candidates:
                if other.scripts is scripts:
                    other.features = None
            self._renders.take_back(scripts.name, RenderState.WAITING)

    def _worth(self, choice: Choice) -> float | None:
        """None if the page can be skipped, and 0 if it should wait for a rendering under way."""
        scripts, cost = choice.scripts, 1 + (choice.capture.size if choice.capture else 0) / _TYPICAL_SIZE
        if scripts is None:
            return 1
        if choice.features is None:
            return 0 if scripts.renderings or scripts.being_tested else 1000 / cost
        unproven = scripts.selector.unproven(choice.features)
        if not unproven:
            return 1 if self._reopened and self._kind(choice) in self._reopened else None
        untested = [
            each for each in unproven if each not in scripts.being_tested or scripts.selector.is_suspect(each)
        ]
        return len(untested) / cost

    def _skip(self, choices: list[Choice]) -> None:
        if choices:
            marked = [
                (each.page, RenderOutcome(self._passed_over, self._kind(each), None, each.page.found_more))
                for each in choices
            ]
            self._store.commit(Batch(renders=RenderChanges(marked=marked)))

    def _kind(self, choice: Choice) -> str:
        assert choice.scripts
        assert choice.features
        return f"{choice.scripts.name}-{choice.scripts.selector.kind_of(choice.features)}"

    async def _runs_scripts(self, page: PageToRender) -> bool:
        """A page that runs none, in itself or in its frames, is none of the browser's business."""
        if page.has_scripts or any([await self._frame_has_scripts(url, page) for url in page.frames]):
            return True
        self._store.commit(Batch(renders=RenderChanges(dropped=[(page.url, page.device)])))
        return False

    async def _choice_for(self, page: PageToRender) -> Choice:
        """Without a set of scripts, it is a page that cannot be judged, and so is rendered."""
        capture = self._archive.find(page.document, device=mark_of(page.fetched_as))
        if capture is None and page.url == page.document:  # A cluster's node died with it.
            capture = await self._capture(page.url, page, Kind.FRAME)
        if capture is None or page.url != page.document:
            return Choice(page)
        for url in page.scripts:
            if url not in self._digests:
                script = await self._capture(url, page, Kind.SCRIPT)
                self._digests[url] = script.digest if script else ""
        # Scripts count by their content, since their addresses often carry a token.
        identity = " ".join(
            [urls.host_of(page.url), page.device or "", *sorted({self._digests[url] for url in page.scripts})]
        )
        name = hashlib.blake2b(identity.encode(), digest_size=6).hexdigest()
        if name not in self._sets:
            read: set[str] = set()
            self._sets[name] = ScriptSet(
                name, await self._vocabulary(read, page.scripts, page), read_scripts=read
            )
        return Choice(page, self._sets[name], capture=capture)

    async def _look_at(self, parser: ParserProcess, choices: list[Choice]) -> None:
        """The pages must share their scripts."""
        if not choices or not choices[0].scripts:
            return
        documents = [self._archive.document(choice.capture) for choice in choices if choice.capture]
        seen = await parser.call(features_of_each, documents, choices[0].scripts.vocabulary)
        for choice, features in zip_longest(choices, seen or ()):
            if features is None:
                choice.scripts = None
                continue
            page = choice.page
            frames = {f"frame {url}" for url in page.frames if await self._frame_has_scripts(url, page)}
            choice.features = features._replace(features=features.features | frames)

    async def _frame_has_scripts(self, url: str, page: PageToRender) -> bool:
        if (await self._resources.wait_for(url, page.discovery_of_part(Kind.FRAME))).has_failed:
            return True  # It may have, once it can be fetched.
        capture = await self._capture(url, page, Kind.FRAME)
        is_markup = capture is not None and ("html" in capture.media_type or "svg" in capture.media_type)
        return bool(
            capture and is_markup and _MAY_RUN_SCRIPTS.search(self._archive.document(capture).content)
        )

    async def _vocabulary(self, read: set[str], scripts: Sequence[str], page: PageToRender) -> Vocabulary:
        sources = []
        for url in scripts:
            if (
                url not in read
                and (capture := await self._capture(url, page, Kind.SCRIPT))
                and capture.digest not in read
            ):
                read.add(capture.digest)
                sources.append(self._archive.document(capture).content)
            read.add(url)
        return (await self._parsers[-1].call(vocabulary_of, sources) if sources else None) or Vocabulary()

    async def _capture(self, url: str, page: PageToRender, kind: Kind) -> Capture | None:
        return await self._resources.capture_of(url, page.discovery_of_part(kind))
