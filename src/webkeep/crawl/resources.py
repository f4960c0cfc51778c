"""Answers a crawl's browser: from what the crawl has captured, or else through its one fetcher."""

import asyncio
from collections import OrderedDict
from collections.abc import Collection
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.archive.description import Asked
from webkeep.archive.secrets.scrubbing import learn_cookies, learn_from, learn_from_request
from webkeep.browser.source import BrowserRequest, Refused, Tunnel
from webkeep.crawl.messages import Visit
from webkeep.extract.playlists import is_playlist
from webkeep.fetch.host import HostUnavailableError
from webkeep.frontier.entry import PENDING, Candidate, Discovery, Entry, Outcome, State
from webkeep.frontier.renders import PageToRender
from webkeep.model import clock, controls
from webkeep.model.devices import Device, mark_of
from webkeep.model.exchange import Cause, Exchange, Request, Result, Zone, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import PAGES, REQUISITES, Findings, Kind
from webkeep.policy import addresses, commands, retry, volatile
from webkeep.warc.records import digest_of

if TYPE_CHECKING:
    from webkeep.crawl.engine import Crawler

_SOCKET = "a WebSocket, which is not archived"
_REMEMBERED = 200
_REDIRECTS = 5
_PATIENCE = 600
"""Seconds for which a file that the crawl has in hand is waited for."""


class Got(NamedTuple):
    response: Capture | Exchange | Refused
    zone: Zone = Zone.PUBLIC
    is_new: bool = False
    """Whether the crawl had not heard of it before."""
    has_failed: bool = False
    """Whether a later run may get a better answer."""
    via: str | None = None
    """The page through which the crawl first heard of it."""


class Resources:
    """Lives on the crawl's loop. A GET becomes an entry of the frontier, so neither tier fetches it twice."""

    def __init__(self, crawler: "Crawler") -> None:
        self.archive = crawler.ground.archive
        self.sign_in = crawler.sign_in
        self.follower = crawler.follower
        self.revisits = crawler.courier.revisits
        self.best_only = crawler.settings.renditions == "best"
        self.loop = asyncio.get_running_loop()
        self._frontier = crawler.ground.frontier
        self._scope = crawler.ground.scope
        self._fetcher = crawler.fetcher
        self._courier = crawler.courier
        self._scheduler = crawler.scheduler
        self._pipeline = crawler.pipeline
        self._allow_private = crawler.settings.allow_private
        self._sent: OrderedDict[tuple[str, ...], asyncio.Task[Visit]] = OrderedDict()
        self._endless_paths: set[str] = set()

    async def get(self, asking: BrowserRequest, discovery: Discovery) -> Got:
        if secrets := self.sign_in.secrets:
            with self.sign_in.learning(secrets) as pupil:
                learn_from_request(pupil, asking.url, asking.headers, asking.body)
        # What a flow asks for depends on what it has done, so none of it is answered from before.
        is_afresh = asking.trigger.cause is controls.TriggerKind.FLOW and not commands.names_a_file(
            asking.url
        )
        if asking.method == "GET" and not is_afresh:
            return await self._get(asking, discovery)
        stable = volatile.stable_url(asking.url, [clock.now()])
        asked = Asked.sending(asking.method, asking.body, asking.headers.get("content-type"), clock.now())
        key = (
            stable,
            asked.method,
            asked.request_key or "",
            discovery.reach,
            mark_of(discovery.device) or "",
        )
        is_new = is_afresh or key not in self._sent
        if is_new and (refusal := self._refusal(asking, discovery)):
            return self._skip(f"{asking.url}#{asking.method}", discovery, refusal)
        if is_new:
            self._sent[key] = self._scheduler.spawn(self._fetch(None, asking, discovery))
            if len(self._sent) > _REMEMBERED:
                self._sent.popitem(last=False)
        visit = await asyncio.shield(self._sent[key])
        if _has_failed(visit.result):  # The next page to ask may have better luck.
            self._sent.pop(key, None)
        exchange = visit.result.exchange
        if exchange is None:
            got = self._skip(f"{asking.url}#{asking.method}", discovery, _reason(visit.result))
            return got._replace(has_failed=_has_failed(visit.result))
        while not (isinstance(exchange.body, bytes) or visit.is_committed):
            await self._pipeline.next_commit()
        url = self.sign_in.masked(exchange.url)
        stored = self.archive.captured_at(url, exchange.time) if visit.is_committed else None
        return Got(stored or exchange, visit.result.zone, is_new, _has_failed(visit.result))

    async def captured(self, url: str, discovery: Discovery) -> Got:
        """A requisite that the crawl knows of, once it has got to it."""
        return self._guarded(await self._when_finished(url, discovery.device), discovery)

    async def had_trouble_with(
        self, unanswered: Collection[str], since: float, device: Device | None
    ) -> bool:
        """Whether their hosts were in trouble. If so it returns once the requests have ended."""
        troubled = [url for url in unanswered if self._fetcher.host(urls.host_of(url)).troubled_at > since]
        await asyncio.gather(*(self._when_finished(url, device) for url in troubled))
        return bool(troubled)

    def is_unavailable(self, url: str) -> bool:
        return urls.host_of(url) in self._scheduler.unavailable

    async def is_as_it_was(self, url: str, discovery: Discovery, time: int) -> bool:
        """Whether a URL, and where it redirects to, still has what it had at a time."""
        for _ in range(_REDIRECTS):
            then = next(iter(self.archive.versions(url, time, 1, mark_of(discovery.device))), None)
            is_known = self._frontier.look_up(url, discovery.device) is not None
            if not (is_known or (then and await self._scheduler.spawn(self._recheck(url, discovery, then)))):
                return False
            got = await self._when_finished(url, discovery.device)
            if got.has_failed:
                return False
            now = got.response
            if then is None or not isinstance(now, Capture):
                return then is None and not isinstance(now, Capture)
            if (now.status, now.location or now.digest) != (then.status, then.location or then.digest):
                return False
            if not now.location:
                break
            url = now.location
        return True

    async def _recheck(self, url: str, discovery: Discovery, then: Capture) -> bool:
        """Another answer is not kept: it may only be that the page's script sends headers that we lack."""
        host, trial = self._fetcher.host(urls.host_of(url)), Entry(0, url, discovery)
        try:
            if self.follower.refusal_of_part(url, discovery) or await self._fetcher.refusal(
                host, trial.request
            ):
                return False
            if (visit := self.revisits.unless_due(trial)) is None:
                await host.enter()
                visit = await self._courier.fetch(host, trial, trial.request)
        except HostUnavailableError:
            return False
        exchange = visit.result.exchange
        is_same = visit.held or (exchange and digest_of(chunks_of(exchange.body)) == then.digest)
        if is_same:
            visit.entry, outcome, _ = self._frontier.adopt(Candidate(url, discovery))
            if outcome.state in PENDING and not visit.entry.is_started:
                self._scheduler.take_over(visit.entry)
                self._pipeline.put(visit)
                return True
        visit.result.discard()
        return bool(is_same)

    def has_heard_of(self, found: Findings, page: PageToRender) -> bool:
        """Whether the crawl knows all of these links that it would follow."""
        wanted = {(found.redirect, page.fetched_as)} if found.redirect else set()
        for kind, links in found.links.items():
            below = page.discovery_of_part(kind)._replace(depth=page.depth + (kind in PAGES))
            for url in self.follower.as_fetched(links, kind):
                discovery, refusal = self.follower.way_to(url, below)
                if not (
                    refusal or (kind in PAGES and (url in found.harmful or self.sign_in.guard.of_link(url)))
                ):
                    wanted.add((url, discovery.device))
        return self._frontier.knows_all(wanted)

    async def connect(self, asking: BrowserRequest, discovery: Discovery) -> Tunnel | Refused:
        self._skip("ws" + asking.url.removeprefix("http").partition("?")[0], discovery, _SOCKET)
        # Nobody can tell what its messages would do in a member's name.
        is_risky = self.sign_in.is_signed_in and asking.trigger.cause is not controls.TriggerKind.FLOW
        if is_risky or self._scope.refusal(asking.url, Kind.ASSET, discovery.depth, 1):
            return Refused(_SOCKET)
        try:
            return await self._fetcher.connect(
                Request(asking.url, discovery.reach, requisite=True)
            ) or Refused(_SOCKET)
        except HostUnavailableError as error:
            return Refused(str(error))

    async def _get(self, asking: BrowserRequest, discovery: Discovery) -> Got:
        own = self.sign_in.masked(asking.url)
        url = self.follower.first_of_its_like(own)
        url = own if url == own or self._frontier.look_up(own, discovery.device) else url
        entry, outcome, is_new = self._frontier.adopt(
            Candidate(url, discovery, self._refusal(asking, discovery))
        )
        if outcome.state in PENDING and not entry.is_started:
            self._scheduler.take_over(entry)
            visit = await asyncio.shield(self._scheduler.spawn(self._fetch(entry, asking, discovery)))
            result = visit.result
            if result.exchange is None:
                return Got(Refused(_reason(result)), has_failed=_has_failed(result))
            media_type = Headers(result.exchange.response_head).get("content-type").partition(";")[0].lower()
            needs_archive = visit.held or asking.headers.get("range") or is_playlist(url, media_type)
            if isinstance(result.exchange.body, bytes) and not needs_archive:
                got = Got(result.exchange, result.zone, is_new, _has_failed(result), entry.discovery.via)
                return self._guarded(got, discovery)
        got = await self._when_finished(url, discovery.device)
        return self._guarded(got._replace(is_new=is_new, via=entry.discovery.via), discovery)

    async def _when_finished(self, url: str, device: Device | None) -> Got:
        deadline = monotonic() + _PATIENCE
        while (known := self._frontier.look_up(url, device)) and known[1].state in PENDING:
            why = self._scheduler.unavailable.get(urls.host_of(url))
            if why or monotonic() > deadline:
                return Got(Refused(why or Cause.TIMEOUT.value), has_failed=True)
            if known[0].discovery.kind not in REQUISITES and not known[0].is_started:
                # As a page it may be held back for the rest of the run, by a limit or until a flow is played.
                self._scheduler.start_now(self._frontier.adopt(Candidate(url, known[0].discovery))[0])
            await self._pipeline.next_commit()
        outcome = known[1] if known else Outcome(State.SKIPPED)
        capture = self.archive.find(url, device=mark_of(device)) if outcome.status else None
        response = capture or Refused(outcome.reason or "not captured")
        return Got(response, Zone(outcome.zone or Zone.PUBLIC), has_failed=outcome.state is State.FAILED)

    async def _fetch(self, entry: Entry | None, asking: BrowserRequest, discovery: Discovery) -> Visit:
        """It goes on when the page has gone, so that a large file is stored whole."""
        request = Request(
            entry.url if entry else asking.url,
            discovery.reach,
            None,
            True,
            asking.method,
            asking.body,
            asking.headers_to_pass_on(),
            device=discovery.device,
        )
        if entry and entry.discovery.kind in PAGES:
            request = entry.request  # With a script's headers, a site may send a fragment of the page.
        host = self._fetcher.host(urls.host_of(request.url))
        asking.is_queued = True
        try:
            if failure := await self._fetcher.refusal(host, request):
                visit = Visit(entry, Result(None, failure))
            else:
                await host.enter()
                asking.is_queued = False
                if request.method != "GET":
                    self._note_sent(asking, discovery)
                if entry:
                    visit = await self._courier.fetch(host, entry, request)
                else:
                    visit = Visit(None, await self._fetcher.fetch(host, request, entered=True))
        except HostUnavailableError as error:
            self._scheduler.give_up(host, error)
            return Visit(entry, Result(None))
        result = visit.result
        if result.failure and result.failure.cause is Cause.ENDLESS and result.exchange is None:
            self._endless_paths.add(request.url.partition("?")[0])
        # The page may use a credential before a worker has seen it.
        if result.exchange and (secrets := self.sign_in.secrets):
            learn_cookies(secrets, result.exchange)  # First, or a new cookie would count as found late.
            with self.sign_in.learning(secrets) as pupil:
                learn_from(pupil, result.exchange)
        if entry or result.exchange:
            self._pipeline.put(visit)
        return visit

    def _note_sent(self, asking: BrowserRequest, discovery: Discovery) -> None:
        """Before it goes, so that a kill cannot hide it."""
        url, control = map(self.sign_in.masked, (asking.url, asking.trigger.in_words()))
        self._frontier.note_sent(url, discovery, asking.method, control)

    def _refusal(self, asking: BrowserRequest, discovery: Discovery) -> str | None:
        if hazard := asking.hazard(self.sign_in.guard):
            return hazard
        # Scripts fetch a link ahead of the click.
        if asking.trigger.cause is not controls.TriggerKind.FLOW and (
            said := self.follower.hazard_by_label(self.sign_in.masked(asking.url))
        ):
            return said
        if asking.url.partition("?")[0] in self._endless_paths:
            return Cause.ENDLESS.value
        return self.follower.refusal_of_part(asking.url, discovery)

    def _skip(self, name: str, discovery: Discovery, reason: str) -> Got:
        self._frontier.adopt(Candidate(self.sign_in.masked(name), discovery, reason))
        return Got(Refused(reason))

    def _guarded(self, got: Got, discovery: Discovery) -> Got:
        """A public page may not read a local one, even from the archive."""
        is_allowed = self._allow_private or addresses.permits(discovery.reach, got.zone)
        return got if is_allowed else Got(Refused(Cause.LOCAL_ADDRESS.value))


def _reason(result: Result) -> str:
    return result.failure.cause.value if result.failure else "its host is unavailable"


def _has_failed(result: Result) -> bool:
    if result.failure is None:
        return result.exchange is None or retry.may_pass(result)
    return result.failure.cause is Cause.ROBOTS_UNAVAILABLE or (
        retry.may_pass(result) and result.failure.cause is not Cause.NO_SUCH_HOST
    )
