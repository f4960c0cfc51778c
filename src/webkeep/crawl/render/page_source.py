"""The crawl's resources as one page's gateway sees it, on the browser's loop."""

import asyncio
from dataclasses import replace

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.browser.source import BrowserRequest, Refused, Tunnel, from_exchange
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.held_back import Refusals
from webkeep.crawl.resources import Got
from webkeep.fetch.loop import on_loop
from webkeep.frontier.entry import Discovery
from webkeep.frontier.renders import PageToRender
from webkeep.model import clock
from webkeep.model.exchange import Cause, Exchange, Zone, size_of
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.policy.posts import as_a_body
from webkeep.policy.selection import is_blank
from webkeep.policy.volatile import stable_message
from webkeep.replay.answer import Answer, answer_for_a_page


class PageSource:
    def __init__(self, parts: RenderParts, page: PageToRender) -> None:
        self.finds: list[str] = []
        """What the page asked for that was new to the crawl, or known only from an earlier try at it."""
        self.failures: set[str] = set()
        """What it may get in a later run. Pictures are left out, since they hide nothing else."""
        self.unanswered: set[str] = set()
        self.refused: Refusals = {}
        self._parts = parts
        self._resources = parts.resources
        self._loop = asyncio.get_running_loop()
        self._page = page
        self._local_origins = {urls.origin_of(page.url)}
        self._has_public_frame = False
        self._requests: dict[str, BrowserRequest] = {}
        self._messages: set[tuple[object, ...]] = set()

    def forget_failures(self) -> None:
        self.failures.clear()

    def note_secret(self, password: str) -> None:
        self._loop.call_soon_threadsafe(self._parts.state.learn_password, password)

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        self.unanswered.add(request.url)
        if request.method == "GET":
            self._requests[request.url] = request
        got = await on_loop(self._loop, self._resources.get(request, self._discovery(request)))
        self.unanswered.discard(request.url)
        response = got.response
        if got.has_failed and not request.headers.get("accept").startswith("image/"):
            self.failures.add(request.url)
        if isinstance(response, str):
            return self._refuse(request, got)
        if got.zone is not Zone.PUBLIC:
            self._local_origins.add(urls.origin_of(request.url))
        elif request.is_for_document:
            self._has_public_frame = True
        # Another site's empty answer is a counter's, whose address differs on every page.
        is_own_find = got.via == self._page.document and (self._page.found_more or request.url in self.finds)
        if (got.is_new or is_own_find) and (
            self._parts.state.scope.has_site(request.url) or not _is_blank(response)
        ):
            self.finds.append(request.url)
        if isinstance(response, Capture):
            return answer_for_a_page(
                self._parts.stores.archive,
                response,
                request.headers.get("range"),
                self._parts.settings.renditions == "best",
            )
        return from_exchange(response)

    async def has_page(self, url: str) -> bool:
        async def look_up() -> bool:
            return self._resources.has_page(url, self._page.fetched_as)

        return await on_loop(self._loop, look_up())

    def has_asked_for(self, url: str) -> bool:
        return url in self._requests

    async def fetch_like(self, sample: str, url: str) -> tuple[int, str]:
        """On the crawl's loop, as the page asked for the sample. Returns the status and the media type."""
        request = replace(self._requests[sample], url=url)
        discovery = self._discovery(request)
        guessed = discovery._replace(hops=discovery.hops and discovery.hops[:-1] + "X")
        response = (await self._resources.get(request, guessed)).response
        if isinstance(response, Exchange):
            return response.status, Headers(response.response_head).get("content-type").partition(";")[0]
        return (0, "") if isinstance(response, str) else (response.status, response.media_type)

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused:
        tunnel = await on_loop(self._loop, self._resources.connect(request, self._discovery(request)))
        return self._refuse(request, tunnel) if isinstance(tunnel, Got) else tunnel

    def may_send(self, message: BrowserRequest) -> bool:
        hazard, action = (
            replace(message, body=as_a_body(message.body)).hazard(self._parts.state.sign_in.guard),
            message.trigger.action,
        )
        if (key := (message.url, hazard, action)) not in self._messages and (hazard or action):
            self._messages.add(key)
            self._loop.call_soon_threadsafe(
                self._resources.note_message, message, self._discovery(message), hazard
            )
        if (
            not hazard
            and (said := (message.url, stable_message(message.body, [clock.now()]))) not in self._messages
        ):
            self._messages.add(said)
            self.finds.append(message.url)
        return not hazard

    def _refuse(self, request: BrowserRequest, got: Got) -> Refused:
        if got.refused:
            self.refused[got.refused.url] = got.refused.refusal
        elif got.response == Cause.ROBOTS.value:
            self.refused[request.url] = None
        return Refused(str(got.response))

    def _discovery(self, request: BrowserRequest) -> Discovery:
        reach = self._page.zone
        if self._has_public_frame:  # Then a request must show that it does not come from there.
            asker = urls.normalize(request.headers.get("origin") or request.headers.get("referer"))
            reach = reach if asker and urls.origin_of(asker) in self._local_origins else Zone.PUBLIC
        kind = Kind.FRAME if request.is_for_document else Kind.ASSET
        return self._page.discovery_of_part(kind)._replace(reach=reach, options=request.options)


def _is_blank(response: Capture | Exchange) -> bool:
    if isinstance(response, Capture):
        return is_blank(response.size, response.media_type)
    return is_blank(size_of(response.body), Headers(response.response_head).get("content-type"))
