"""Fetches one entry, and makes sure that the answer is the site's own for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from webkeep import urls
from webkeep.crawl.fetching.block_pages import BlockWatch
from webkeep.crawl.fetching.revisits import Revisits
from webkeep.crawl.fetching.session_loss import SessionWatch
from webkeep.crawl.messages import Fetched
from webkeep.crawl.state.facts import CrawlState, HostUnavailable
from webkeep.fetch.host import Host, HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Entry
from webkeep.model import clock
from webkeep.model.exchange import Request, Result
from webkeep.model.links import PAGES


@dataclass(eq=False)
class FetchStage:
    """Its coroutines raise HostUnavailableError."""

    _fetcher: PoliteFetcher
    _revisits: Revisits
    _blocks: BlockWatch
    _state: CrawlState

    def __post_init__(self) -> None:
        self._session = SessionWatch(self._fetcher)

    def is_unavailable(self, host: str) -> bool:
        return host in self._state.unavailable_hosts

    @contextmanager
    def giving_up_on(self, host: Host) -> Iterator[None]:
        """Catches HostUnavailableError. The host's entries then stay pending, for the next run."""
        try:
            yield
        except HostUnavailableError as error:
            reasons = {host.name: f"its robots.txt is on {error.host}, and {error}", error.host: str(error)}
            facts = (HostUnavailable(name, why) for name, why in reasons.items())
            self._state.learn(*(fact for fact in facts if not self.is_unavailable(fact.host)))

    def recall(self, canary: Entry) -> None:
        """An earlier run was given it, so it can tell an outage or a lost session from a bad page."""
        host = self._fetcher.host(urls.host_of(canary.url))
        host.known_good = canary.request
        self._session.remember(host, canary.request)

    async def without_asking(self, host: Host, entry: Entry) -> Fetched | None:
        """For an entry that robots.txt forbids, or that is not due again."""
        if failure := await self._fetcher.refusal(host, entry.request):
            return Fetched(entry, Result(None, failure))
        return self._revisits.unless_due(entry)

    async def fetch(self, host: Host, entry: Entry, request: Request) -> Fetched:
        """The caller has entered the host."""
        earlier = self._revisits.earlier(entry.url, request.device, entry.discovery.variant)
        request = self._revisits.if_changed(request, earlier) if earlier else request
        while True:
            result = await self._fetcher.fetch(host, request, entered=True)
            fetched: Fetched | None = Fetched(entry, result, earlier, ended=clock.now())
            if earlier and request.conditions and result.status == 304:
                fetched = self._revisits.as_before(entry, earlier, result)
            if fetched is None:  # The earlier capture cannot be read.
                request = request._replace(conditions=())
            elif await self._is_genuine(host, entry, request, fetched):
                return await self._revisits.as_archived(fetched) if earlier else fetched
            await host.enter()

    async def _is_genuine(self, host: Host, entry: Entry, request: Request, fetched: Fetched) -> bool:
        result, sign_in = fetched.result, self._state.sign_in
        if not urls.is_http(entry.url):
            return True
        if sign_in.is_signed_in and entry.discovery.kind in PAGES:
            must_be_let_in = entry.discovery.is_seed and not sign_in.flows
            was_let_in = fetched.earlier is not None and fetched.earlier.status == 200
            await self._session.check(host, entry.request, result, must_be_let_in, was_let_in)
        # A script's request may be turned away for reasons of its own, and is no canary for the others.
        return request.browser_headers is not None or not await self._blocks.has_lifted(host, request, result)
