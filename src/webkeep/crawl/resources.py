"""All that a tab or a probe sees of the crawl: what it has captured, or else fetches with its one fetcher."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from cachetools import FIFOCache

from webkeep import urls
from webkeep.archive.captures import Capture
from webkeep.archive.description import Asked
from webkeep.archive.secrets.scrubbing import learn_from, learn_from_request
from webkeep.crawl.admission import Admission, Moment
from webkeep.crawl.candidates import Candidates
from webkeep.crawl.fetching.stage import FetchStage
from webkeep.crawl.messages import Fetched, Records
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.state.facts import CrawlState
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import Work
from webkeep.extract.playlists import is_playlist
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.fetch.tunnel import Tunnel
from webkeep.frontier.entry import PENDING, Candidate, Decision, Discovery, Entry, Outcome, State
from webkeep.model import clock
from webkeep.model.controls import TriggerKind
from webkeep.model.devices import Device, mark_of
from webkeep.model.exchange import Cause, Exchange, Request, Result, Zone, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import PAGES, REQUISITES, FetchOptions
from webkeep.model.reasons import Hazard
from webkeep.policy import addresses, commands, retry, variants, volatile
from webkeep.warc.records import digest_of

if TYPE_CHECKING:
    from webkeep.browser.source import BrowserRequest

_MEMBER_S_SOCKET = Decision("WebSockets", "a WebSocket of a signed-in page")
_PREFETCH = Decision("prefetch", "a prefetch of a linked page")
_REMEMBERED = 200
_REDIRECTS = 5
_PATIENCE = 600


class Got(NamedTuple):
    response: Capture | Exchange | str
    """Or the reason that there is none."""
    zone: Zone = Zone.PUBLIC
    is_new: bool = False
    """Whether the crawl had not heard of it before."""
    has_failed: bool = False
    """Whether a later run may get a better answer."""
    via: str | None = None
    """The page through which the crawl first heard of it."""
    is_a_page: bool = False
    """Whether the crawl knows it as one."""
    refused: Candidate | None = None
    """How it is listed, if a rule kept it from being sent."""


@dataclass(eq=False)
class Resources:
    """Lives on the crawl's loop. A GET becomes an entry of the frontier, so neither tier fetches it twice."""

    _stores: Stores
    _state: CrawlState
    _admission: Admission
    _candidates: Candidates
    _fetcher: PoliteFetcher
    _fetching: FetchStage
    _scheduler: Scheduler
    _pipeline: Pipeline
    _work: Work
    _allow_private: bool

    def __post_init__(self) -> None:
        self._archive = self._stores.archive
        self._store = self._stores.store
        self._sign_in = self._state.sign_in
        self._sent: FIFOCache[tuple[str, ...], asyncio.Task[Fetched]] = FIFOCache(_REMEMBERED)

    async def get(self, request: "BrowserRequest", discovery: Discovery) -> Got:
        if secrets := self._sign_in.secrets:
            with self._state.learning(secrets) as learner:
                learn_from_request(learner, request.url, request.headers, request.body)
        if self._is_a_page_in_another_form(request, discovery.device):
            return self._skip(request.url.partition("?")[0] + "#prefetch", discovery, _PREFETCH)
        # What a flow asks for depends on what it has done, so none of it is answered from before.
        is_afresh = request.trigger.cause is TriggerKind.FLOW and not commands.names_a_file(request.url)
        if request.method == "GET" and not is_afresh:
            return self._guarded(await self._get_as_asked(request, discovery), discovery)
        return await self._send(request, discovery, is_afresh)

    def has_page(self, url: str, device: Device | None) -> bool:
        known = self._store.look_up(self._sign_in.masked(url), device)
        return bool(known and known[0].discovery.is_page and known[1].is_html and known[1].status == 200)

    async def wait_for(self, url: str, discovery: Discovery, patience: float = _PATIENCE) -> Got:
        """A requisite that the crawl knows of, once it has got to it. `patience` is in seconds."""
        return self._guarded(await self._when_finished(url, discovery.device, patience=patience), discovery)

    async def capture_of(self, url: str, discovery: Discovery, patience: float = _PATIENCE) -> Capture | None:
        """As `wait_for`, at the end of its redirects."""
        for _ in range(_REDIRECTS):
            capture = (await self.wait_for(url, discovery, patience)).response
            if not (isinstance(capture, Capture) and capture.location):
                return capture if isinstance(capture, Capture) else None
            url = capture.location
        return None

    async def connect(self, request: "BrowserRequest", discovery: Discovery) -> Tunnel | Got:
        # Nobody can tell what its messages would do in a member's name.
        is_risky = self._sign_in.is_signed_in and request.trigger.cause is not TriggerKind.FLOW
        refusal = self._admission.refusal(Moment.REQUEST, request.url, discovery)
        if not (refusal := refusal or (_MEMBER_S_SOCKET if is_risky else None)):
            with suppress(HostUnavailableError):
                if tunnel := await self._fetcher.connect(
                    Request(request.url, discovery.reach, requisite=True)
                ):
                    return tunnel
            refusal = Decision("WebSockets", "a WebSocket that could not be opened")
        return self._skip(_socket_of(request), discovery, refusal)

    def note_message(self, message: "BrowserRequest", discovery: Discovery, hazard: Hazard | None) -> None:
        """On a WebSocket. It is reported as a POST is."""
        if hazard:
            self._skip(f"{_socket_of(message)}#SEND", discovery, Decision("harmful request", hazard))
        else:
            url, control = map(self._sign_in.masked, (_socket_of(message), message.trigger.in_words()))
            self._store.note_sent(url, discovery, "SEND", control)

    async def had_trouble_with(
        self, unanswered: Collection[str], since: float, device: Device | None
    ) -> bool:
        """Whether their hosts were in trouble. If so it returns once the requests have ended."""
        troubled = [url for url in unanswered if self._fetcher.host(urls.host_of(url)).troubled_at > since]
        await asyncio.gather(*(self._when_finished(url, device) for url in troubled))
        return bool(troubled)

    async def is_as_it_was(self, url: str, discovery: Discovery, time: int) -> bool:
        """Whether a URL, and where it redirects to, still has what it had at a time."""
        device, variant = discovery.device, discovery.variant
        for _ in range(_REDIRECTS):
            then = next(
                iter(self._archive.versions(url, time, 1, mark_of(device), variant or variants.NAVIGATION)),
                None,
            )
            is_known = self._store.look_up(url, device, variant) is not None
            if not (is_known or (then and await self._work.spawn(self._recheck(url, discovery, then)))):
                return False
            got = await self._when_finished(url, device, variant)
            now, has_failed = got.response, got.has_failed
            if has_failed or then is None or not isinstance(now, Capture):
                return not has_failed and then is None and not isinstance(now, Capture)
            if (now.status, now.location or now.digest) != (then.status, then.location or then.digest):
                return False
            if not now.location:
                break
            url = now.location
        return True

    def _is_a_page_in_another_form(self, request: "BrowserRequest", device: Device | None) -> bool:
        """An app fetches each link ahead, in a form that depends on where it is. Replay loads the page."""
        if not (request.is_prefetch and variants.set_by_script(variants.variant_of(request.headers))):
            return False
        address, _, query = request.url.partition("?")
        shorter = "&".join(query.split("&")[:-1])
        for url in (request.url, f"{address}?{shorter}" if shorter else address):
            known = self._store.look_up(self._sign_in.masked(url), device)
            if known and known[0].discovery.is_page and (known[1].is_html or known[1].state in PENDING):
                return True
        return False

    async def _recheck(self, url: str, discovery: Discovery, then: Capture) -> bool:
        """Says whether it is unchanged. Another answer is dropped, as we may lack a script's headers."""
        purpose = variants.headers_of(then.variant)
        if purpose.get("accept") != "image/*":
            discovery = discovery._replace(options=FetchOptions("empty", "origin" in purpose))
        host, trial = self._fetcher.host(urls.host_of(url)), Entry(0, url, discovery)
        if self._admission.refusal(Moment.REQUEST, url, discovery):
            return False
        try:
            if (fetched := await self._fetching.without_asking(host, trial)) is None:
                await host.enter()
                fetched = await self._fetching.fetch(host, trial, trial.request)
        except HostUnavailableError:
            return False
        exchange = fetched.result.exchange
        is_same = bool(fetched.prior or (exchange and digest_of(chunks_of(exchange.body)) == then.digest))
        if is_same and (entry := self._store.start(self._store.claim_url(Candidate(url, discovery))[0])):
            self._pipeline.put(fetched._replace(entry=entry))
        else:
            fetched.result.discard()
        return is_same

    async def _get_as_asked(self, request: "BrowserRequest", discovery: Discovery) -> Got:
        """A plain request shares its URL's entry, unless that was fetched in a way that may matter."""
        variant = self._sign_in.masked("?" + variants.variant_of(request.headers_to_pass_on()))[1:]
        if not variants.set_by_script(variant):
            got = await self._get(request, discovery)
            if not self._may_differ(request.url, variant, got):
                return got
        return await self._get(request, discovery._replace(variant=variant))

    def _may_differ(self, url: str, variant: str, got: Got) -> bool:
        response = got.response
        if isinstance(response, str):  # It may have been refused as a page, and not as a part.
            return response == Cause.ROBOTS.value and got.is_a_page
        if isinstance(response, Exchange):
            stored, head = Asked.of(response.request_head, b"").variant, response.response_head
        elif response.variant == variant:
            return False
        else:
            stored, head = response.variant, self._archive.head(response)
        return variants.may_differ(url, variant, stored, response.status, Headers(head))

    async def _get(self, request: "BrowserRequest", discovery: Discovery) -> Got:
        url, device, variant = self._sign_in.masked(request.url), discovery.device, discovery.variant
        known = self._store.look_up(url, device, variant)
        if known is None and (first := self._candidates.first_of_its_like(url)) != url:
            url, known = first, self._store.look_up(first, device, variant)
        is_new = known is None or known[1].state is State.SKIPPED
        if is_new and (refusal := self._admission.refusal(Moment.REQUEST, request.url, discovery, request)):
            return self._skip(url, discovery, refusal)
        if known is None or is_new or known[1].state in PENDING:
            entry, _, is_new = self._store.claim_url(Candidate(url, discovery))
        else:
            entry = known[0]
        if started := self._store.start(entry):
            fetched = await asyncio.shield(self._work.spawn(self._fetch(started, request, discovery)))
            result = fetched.result
            if result.exchange is None:
                return Got(
                    _reason(result), has_failed=_has_failed(result), is_a_page=entry.discovery.kind in PAGES
                )
            media_type = Headers(result.exchange.response_head).get("content-type").partition(";")[0].lower()
            needs_archive = fetched.prior or request.headers.get("range") or is_playlist(url, media_type)
            if isinstance(result.exchange.body, bytes) and not needs_archive:
                return Got(result.exchange, result.zone, is_new, _has_failed(result), entry.discovery.via)
        got = await self._when_finished(url, device, variant)
        return got._replace(is_new=is_new, via=entry.discovery.via, is_a_page=entry.discovery.kind in PAGES)

    async def _send(self, request: "BrowserRequest", discovery: Discovery, is_afresh: bool) -> Got:
        """A request that gets no entry. Pages that send the same share its answer."""
        name, now = f"{request.url}#{request.method}", clock.now()
        asked = Asked.sending(request.method, request.body, request.headers.get("content-type"), now)
        stable, device = volatile.stable_url(request.url, [now]), mark_of(discovery.device)
        key = (
            stable,
            asked.method,
            asked.request_key or "",
            variants.variant_of(request.headers),
            discovery.reach,
            device or "",
        )
        if is_new := is_afresh or key not in self._sent:
            if refusal := self._admission.refusal(Moment.REQUEST, request.url, discovery, request):
                return self._skip(name, discovery, refusal)
            self._sent[key] = self._work.spawn(self._fetch(None, request, discovery))
        fetched = await asyncio.shield(self._sent[key])
        result, has_failed = fetched.result, _has_failed(fetched.result)
        if has_failed:  # The next page to ask may have better luck.
            self._sent.pop(key, None)
        if (exchange := result.exchange) is None:
            skipped = self._skip(name, discovery, Decision("fetcher", _reason(result)))
            return skipped._replace(has_failed=has_failed)
        while not (isinstance(exchange.body, bytes) or self._pipeline.has_committed(fetched)):
            await self._pipeline.next_commit()
        is_stored, url = self._pipeline.has_committed(fetched), self._sign_in.masked(exchange.url)
        stored = self._archive.captured_at(url, exchange.time) if is_stored else None
        return Got(stored or exchange, result.zone, is_new, has_failed)

    async def _when_finished(
        self, url: str, device: Device | None, variant: str | None = None, patience: float = _PATIENCE
    ) -> Got:
        deadline = monotonic() + patience
        while (known := self._store.look_up(url, device, variant)) and known[1].state in PENDING:
            why = self._state.unavailable_hosts.get(urls.host_of(url))
            if why or monotonic() > deadline:
                return Got(why or Cause.TIMEOUT.value, has_failed=True)
            if known[0].discovery.kind not in REQUISITES:
                # As a page it may be held back for the rest of the run, by a limit or until a flow is played.
                self._scheduler.start_now(self._store.claim_url(Candidate(url, known[0].discovery))[0])
            await self._pipeline.next_commit()
        outcome = known[1] if known else Outcome(State.SKIPPED)
        capture = (
            self._archive.find(url, None, mark_of(device), variant or variants.NAVIGATION)
            if outcome.status
            else None
        )
        response = capture or outcome.reason or "not captured"
        return Got(response, Zone(outcome.zone or Zone.PUBLIC), has_failed=outcome.state is State.FAILED)

    async def _fetch(self, entry: Entry | None, asked: "BrowserRequest", discovery: Discovery) -> Fetched:
        """It goes on when the page has gone, so that a large file is stored whole."""
        sending = (asked.method, asked.body, asked.headers_to_pass_on())
        request = Request(
            entry.url if entry else asked.url, discovery.reach, None, True, *sending, device=discovery.device
        )
        if entry and entry.discovery.kind in PAGES:
            request = entry.request  # A site may answer a script with something other than the page.
        host, fetched = self._fetcher.host(urls.host_of(request.url)), None
        asked.is_queued = True
        with self._fetching.giving_up_on(host):
            if failure := await self._fetcher.refusal(host, request):
                fetched = Fetched(entry, Result(None, failure))
            else:
                await host.enter()
                asked.is_queued = False
                if request.method != "GET":
                    url, control = map(self._sign_in.masked, (asked.url, asked.trigger.in_words()))
                    self._store.note_sent(url, discovery, asked.method, control)
                if entry:
                    fetched = await self._fetching.fetch(host, entry, request)
                else:
                    result = await self._fetcher.fetch(host, request, entered=True)
                    fetched = Fetched(None, result, ended=clock.now(), origin=discovery)
        if fetched is None:
            return Fetched(entry, Result(None))
        exchange, failure = fetched.result[:2]
        if failure and failure.cause is Cause.ENDLESS and exchange is None:
            self._admission.note_endless(request.url)
        if entry or exchange:
            self._pipeline.put(fetched)
        # The page may use one before a parser has seen it.
        if exchange and (secrets := self._sign_in.secrets):
            with self._state.learning(secrets) as learner:
                learn_from(learner, exchange)
        return fetched

    def _skip(self, name: str, discovery: Discovery, refusal: Decision) -> Got:
        refused = Candidate(self._sign_in.masked(name), discovery, refusal)
        self._pipeline.put(Records(candidates=[refused]))
        return Got(refusal.reason, refused=refused)

    def _guarded(self, got: Got, discovery: Discovery) -> Got:
        """A public page may not read a local one, even from the archive."""
        is_allowed = self._allow_private or addresses.permits(discovery.reach, got.zone)
        return got if is_allowed else Got(Cause.LOCAL_ADDRESS.value)


def _socket_of(request: "BrowserRequest") -> str:
    return "ws" + request.url.removeprefix("http").partition("?")[0]


def _reason(result: Result) -> str:
    return result.failure.cause.value if result.failure else "its host is unavailable"


def _has_failed(result: Result) -> bool:
    if result.failure is None:
        return result.exchange is None or retry.may_pass(result)
    return result.failure.cause is Cause.ROBOTS_UNAVAILABLE or (
        retry.may_pass(result) and result.failure.cause is not Cause.NO_SUCH_HOST
    )
