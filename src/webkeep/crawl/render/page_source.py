"""The supply as one page's gateway sees it, on the browser's loop."""

from collections.abc import Callable

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.browser.source import BrowserRequest, Refused, Tunnel, from_exchange
from webkeep.crawl.resources import Resources
from webkeep.fetch.loop import on_loop
from webkeep.frontier.entry import Discovery
from webkeep.frontier.renders import PageToRender
from webkeep.model.exchange import Exchange, Zone, size_of
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.policy.selection import is_blank
from webkeep.replay.answer import Answer, answer_for_a_page


class PageSource:
    def __init__(self, resources: Resources, page: PageToRender, is_own_site: Callable[[str], bool]) -> None:
        self.finds: list[str] = []
        """What the page asked for that the crawl had not heard of, but from an earlier try at it."""
        self.failures: set[str] = set()
        """What it may get in a later run. Pictures are left out, since they hide nothing else."""
        self.unanswered: set[str] = set()
        self._resources = resources
        self._page = page
        self._is_own_site = is_own_site
        self._local_origins = {urls.origin_of(page.url)}
        self._has_public_frame = False

    def note_secret(self, password: str) -> None:
        self._resources.loop.call_soon_threadsafe(self._resources.sign_in.note_password, password)

    async def answer(self, asking: BrowserRequest) -> Answer | Refused:
        self.unanswered.add(asking.url)
        got = await on_loop(self._resources.loop, self._resources.get(asking, self._standing(asking)))
        self.unanswered.discard(asking.url)
        response = got.response
        if got.has_failed and not asking.headers.get("accept").startswith("image/"):
            self.failures.add(asking.url)
        if isinstance(response, Refused):
            return response
        if got.zone is not Zone.PUBLIC:
            self._local_origins.add(urls.origin_of(asking.url))
        elif asking.is_for_document:
            self._has_public_frame = True
        # Another site's empty answer is a counter's, whose address differs on every page.
        is_own_find = got.via == self._page.document and (self._page.found_more or asking.url in self.finds)
        if (got.is_new or is_own_find) and (self._is_own_site(asking.url) or not _is_blank(response)):
            self.finds.append(asking.url)
        if isinstance(response, Capture):
            return answer_for_a_page(
                self._resources.archive, response, asking.headers.get("range"), self._resources.best_only
            )
        return from_exchange(response)

    async def connect(self, asking: BrowserRequest) -> Tunnel | Refused:
        return await on_loop(self._resources.loop, self._resources.connect(asking, self._standing(asking)))

    def _standing(self, asking: BrowserRequest) -> Discovery:
        reach = self._page.zone
        if self._has_public_frame:  # Then a request must show that it does not come from there.
            asker = urls.normalize(asking.headers.get("origin") or asking.headers.get("referer"))
            reach = reach if asker and urls.origin_of(asker) in self._local_origins else Zone.PUBLIC
        kind = Kind.FRAME if asking.is_for_document else Kind.ASSET
        return self._page.discovery_of_part(kind)._replace(reach=reach)


def _is_blank(response: Capture | Exchange) -> bool:
    if isinstance(response, Capture):
        return is_blank(response.size, response.media_type)
    return is_blank(size_of(response.body), Headers(response.response_head).get("content-type"))
