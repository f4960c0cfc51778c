"""Decides for each request where its answer comes from, and whether that is kept."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from cachetools import FIFOCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.browser.source import BrowserRequest
from webkeep.extract.headers import redirect_of, redirect_target
from webkeep.fetch.client import Client
from webkeep.fetch.relay import Relay
from webkeep.fetch.tunnel import Tunnel
from webkeep.model import clock
from webkeep.model.conversations import Conversation, Message
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Cause, Request, Result, Zone
from webkeep.model.headers import Headers, status_of
from webkeep.policy.variants import variant_of
from webkeep.proxy.websocket import Tap
from webkeep.record import notices
from webkeep.record.initiators import Initiator, Initiators
from webkeep.record.privacy import Privacy
from webkeep.record.viewing import Viewing
from webkeep.record.write_queue import WriteQueue
from webkeep.replay.answer import Answer, answer_for_a_page, redirect_to
from webkeep.replay.matcher import Matcher, Wanted, content_range, counts_bytes

LARGEST_KEPT = 4_000_000_000
_OF_ONE_HOP = re.compile(
    r"host|connection|proxy-.*|keep-alive|te|content-length|transfer-encoding|expect|.*dictionary.*"
)
_CONDITIONS = ("if-none-match", "if-modified-since")
_CODINGS = re.compile(r"\b(?:gzip|br)\b")
_REMEMBERED_RANGES = 1000
_STARTING = 2 * clock.SECOND
"""What a page sends that soon on a new WebSocket is taken for its own doing."""

Outcome = Answer | bool
"""An answer of our own, or whether the server's was passed on whole."""


class Traffic:
    def __init__(
        self,
        archive: Archive,
        client: Client,
        write_queue: WriteQueue,
        privacy: Privacy,
        initiators: Initiators,
    ) -> None:
        self.is_offline = self.has_window = False
        self.live_origins: set[str] = set()
        """Offline, those of the tabs in which the user has left the archive."""
        self.own_pages: dict[str, bool] = {}
        """The URLs that were last answered with a page of ours, and whether that was an offer."""
        self.on_kept: Callable[[BrowserRequest, bytes], None] = lambda *_: None
        """Sees each request that is recorded, with its response's head."""
        self.on_left_out: Callable[[BrowserRequest, bytes], None] = lambda *_: None
        """Sees the others."""
        self._archive, self._client, self._matcher = archive, client, Matcher(archive)
        self._write_queue, self._privacy, self._initiators = write_queue, privacy, initiators
        self._ranged: FIFOCache[str, Request] = FIFOCache(_REMEMBERED_RANGES)
        self._user_agent = ""

    def relay_for(self, request: BrowserRequest, upload_size: int | None) -> Relay:
        is_kept = self._may_keep(request)
        if is_kept and upload_size is not None:
            self._write_queue.leave_out(request.url, "it is an upload, too large to be searched for secrets")
            is_kept = False
        return Relay(lambda head: is_kept and _is_whole(head), LARGEST_KEPT, upload_size)

    def start(self, request: BrowserRequest, relay: Relay) -> asyncio.Task[Outcome]:
        task = asyncio.create_task(self._pass_on(request, relay))
        task.add_done_callback(lambda _: relay.end())
        return task

    async def connect(self, request: BrowserRequest) -> Tunnel | None:
        if self.is_offline and request.headers.get("origin") not in self.live_origins:
            return None
        return await self._client.connect(Request(request.url, self._initiators.proven_reach(request)))

    @asynccontextmanager
    async def listening_to(self, handshake: BrowserRequest) -> AsyncIterator[Tap]:
        """A conversation is kept with the visit that began it, and not at all without one."""
        conversation, told = Conversation(handshake.url), await self._initiators.of(handshake.url)
        # Without a window only its site is known, and the page may be one that is left out.
        is_known_by_site = not (
            self.has_window
            or any(
                "/" in each.split("//")[-1].rstrip("/*") for each in self._privacy.preferences.skipped_sites
            )
        )
        origin = handshake.headers.get("origin") if is_known_by_site else ""
        viewing = self._write_queue.viewing_of(told.page if told else None, origin)

        def keep(message: Message) -> None:
            conversation.is_cut |= not self._may_keep(handshake)  # After a pause, the rest would mislead.
            if viewing and not viewing.has_ended:  # An app's next page may be left out, or be purged.
                conversation.add(message._replace(is_own=message.time < conversation.time + _STARTING))

        with self._write_queue.keeping(conversation, viewing):
            yield Tap(conversation, keep)

    async def fetch_skipped(self, url: str, viewing: Viewing, cookies: str = "") -> None:
        """A part that the browser did not load, or not all of."""
        if not self._privacy.allows(url):
            return
        referrer, reach = urls.origin_of(viewing.url) + "/", self._initiators.reach_of(viewing.url)
        headers = (("User-Agent", self._user_agent), ("Referer", referrer), ("Cookie", cookies))
        outgoing = self._ranged.pop(url, None) or Request(url, reach, browser_headers=headers)
        relay = Relay(_is_whole, LARGEST_KEPT, is_passed_on=False)
        try:
            result = await self._client.relay(outgoing, relay)
        except asyncio.CancelledError:
            self._write_queue.leave_out(url, "the recording ended before it was fetched")
            raise
        if result.failure and not relay.head:
            self._write_queue.leave_out(url, f"fetching it failed ({result.failure.cause.value})")
        self._keep(url, result, relay)
        if target := redirect_of(result.exchange):
            viewing.add_part(target)

    async def _pass_on(self, request: BrowserRequest, relay: Relay) -> Outcome:
        url, mode = request.url, "save"
        self.own_pages.pop(url, None)
        if self.is_offline:
            initiator = await self._initiators.of(url) if self.live_origins else None
            if (mode := initiator.mode if initiator else "archive") == "archive":
                return self._from_archive(request)
        self._user_agent = request.headers.get("user-agent")
        reach, headers = self._initiators.proven_reach(request), self._headers(request)
        outgoing = Request(url, reach, method=request.method, body=request.body, browser_headers=headers)
        self._write_queue.in_flight[url] += 1
        relay.on_head = lambda head, zone: self._on_head(request, outgoing, head, zone, mode == "save")
        try:
            result = await self._client.relay(outgoing, relay)
            is_refused = result.failure and result.failure.cause is Cause.LOCAL_ADDRESS
            if is_refused and (initiator := await self._initiators.of(url, reaches=True)):
                outgoing = outgoing._replace(reach=self._initiators.reach_of(initiator.page))
                self._initiators.spend(url)
                result = await self._client.relay(outgoing, relay)
        finally:
            self._write_queue.in_flight[url] -= 1
            if not self._write_queue.in_flight[url]:
                del self._write_queue.in_flight[url]
        if mode == "save" and self._may_keep(request):
            self._keep(url, result, relay)
        else:
            result.discard()
        if result.failure and not relay.head and (request.is_for_document or not self.has_window):
            if self.has_window:
                self.own_pages[url] = False
            return notices.failure_page(url, result.failure, self.has_window)
        return result.failure is None

    def _on_head(
        self, request: BrowserRequest, outgoing: Request, head: bytes, zone: Zone, is_saved: bool
    ) -> None:
        self._initiators.note_zone(request.url, zone)
        self._initiators.spend(request.url)
        if zone is not Zone.PUBLIC and (
            target := redirect_target(request.url, status_of(head), Headers(head))
        ):
            self._initiators.tell(target, Initiator(request.url, "save" if is_saved else "live"))
        if is_saved and self._may_keep(request):
            self.on_kept(request, head)
            if status_of(head) == 206 and counts_bytes(Headers(head)):
                sent = outgoing.browser_headers or ()
                whole = tuple(each for each in sent if each[0].lower() not in ("range", "if-range"))
                self._ranged[request.url] = outgoing._replace(browser_headers=whole)
        else:
            self.on_left_out(request, head)

    def _keep(self, url: str, result: Result, relay: Relay) -> None:
        if result.exchange and relay.is_kept and not result.failure:
            self._write_queue.add(result.exchange)
            return
        result.discard()
        if reason := relay.not_kept or (relay.is_kept and "its response broke off"):
            self._write_queue.leave_out(url, reason)

    def _may_keep(self, request: BrowserRequest) -> bool:
        header = request.headers.get
        is_browsers_own = header("sec-fetch-site") == "none" and header("sec-fetch-mode") == "no-cors"
        if is_browsers_own or request.method in ("HEAD", "OPTIONS"):
            return False
        return self._privacy.allows(request.url, header("referer"), header("origin") + "/")

    def _headers(self, request: BrowserRequest) -> tuple[tuple[str, str], ...]:
        """The headers to send. A request stays conditional only if the archive has the cached version too."""
        dropped = ["accept-encoding"]
        if validators := [value for name in _CONDITIONS if (value := request.headers.get(name))]:
            head = b""
            with suppress(ArchiveError):
                head = (
                    self._archive.head(prior)
                    if (prior := self._archive.find(request.url, variant=variant_of(request.headers)))
                    else b""
                )
            if validators[0].encode(errors="surrogateescape") not in head and self._may_keep(request):
                dropped += _CONDITIONS
        codings = ", ".join(_CODINGS.findall(request.headers.get("accept-encoding"))) or "identity"
        passed = (
            each
            for each in request.headers
            if not (_OF_ONE_HOP.fullmatch(each[0].lower()) or each[0].lower() in dropped)
        )
        return (*passed, ("Accept-Encoding", codings))

    def _from_archive(self, request: BrowserRequest) -> Outcome:
        wanted = Wanted.asked(request.method, request.url, request.headers, request.body, None, None)
        if capture := self._matcher.find(wanted):
            return answer_for_a_page(self._archive, capture, request.headers.get("range"))
        if other := self._matcher.under_other_scheme(wanted):
            return redirect_to(other.url)
        if not request.is_for_document:
            return False
        self.own_pages[request.url] = True
        return notices.offer_page(request.url)


def _is_whole(head: bytes) -> bool:
    if status_of(head) == 206 and counts_bytes(Headers(head)):
        start, end, total = content_range(Headers(head))
        return (start, end + 1) == (0, total)
    return status_of(head) != 304
