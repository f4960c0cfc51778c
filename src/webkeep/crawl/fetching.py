"""Fetches one entry, and makes sure that the answer is the site's own for it."""

from webkeep import urls
from webkeep.crawl.block_pages import BlockWatch
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Visit
from webkeep.crawl.recrawl.revisits import Revisits
from webkeep.crawl.session_loss import SessionWatch
from webkeep.fetch.host import Host
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Entry
from webkeep.model.exchange import Request
from webkeep.model.links import PAGES


class Courier:
    def __init__(
        self, fetcher: PoliteFetcher, revisits: Revisits, blocks: BlockWatch, sign_in: SignIn
    ) -> None:
        self.revisits = revisits
        self.blocks = blocks
        self.session = SessionWatch(fetcher)
        self._fetcher = fetcher
        self._sign_in = sign_in

    async def fetch(self, host: Host, entry: Entry, request: Request) -> Visit:
        """The caller has taken a turn on the host. Raises HostUnavailableError."""
        earlier = self.revisits.earlier(entry.url, request.device)
        request = self.revisits.if_changed(request, earlier) if earlier else request
        while True:
            result = await self._fetcher.fetch(host, request, entered=True)
            visit = self.revisits.visit(entry, request, result, earlier)
            if visit is None:
                request = request._replace(conditions=())
            elif await self._is_genuine(host, entry, request, visit):
                return await self.revisits.as_archived(visit)
            await host.enter()

    async def _is_genuine(self, host: Host, entry: Entry, request: Request, visit: Visit) -> bool:
        result = visit.result
        if not urls.is_http(entry.url):
            return True
        if self._sign_in.is_signed_in and entry.discovery.kind in PAGES:
            must_be_let_in = entry.discovery.is_seed and not self._sign_in.flows
            was_let_in = visit.earlier is not None and visit.earlier.status == 200
            await self.session.check(host, entry.request, result, must_be_let_in, was_let_in)
        # A script's request may be turned away for reasons of its own, and is no witness for the others.
        return request.browser_headers is not None or not await self.blocks.has_lifted(host, request, result)
