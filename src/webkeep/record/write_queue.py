"""The queue of what is to be stored. Browsing never waits for it, and goes on if it fails."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TypeVar

from webkeep import urls
from webkeep.model.conversations import Conversation
from webkeep.model.errors import DiskFullError
from webkeep.model.exchange import Exchange, discard
from webkeep.record.viewing import LONGEST_WAIT, QUIET, Viewing
from webkeep.record.writer import RecordingWriter

_TICK = 0.2
_CONNECTIONS = 3

T = TypeVar("T")


class WriteQueue:
    def __init__(self, writer: RecordingWriter, notify: Callable[[str], None]) -> None:
        self.writer = writer
        self.visits = 0
        self.left_out: Counter[str] = Counter()
        """By reason."""
        self.in_flight: Counter[str] = Counter()
        self.is_private: Callable[[str], bool] = lambda _: False
        """Whether a URL was asked for by a page that is not recorded."""
        self.fetch: Callable[[str, Viewing], Awaitable[None]] | None = None
        self.picture: Callable[[Viewing], Awaitable[None]] | None = None
        self._notify = notify
        self._exchanges: list[Exchange] = []
        self._viewings: dict[Viewing, asyncio.Task[None] | None] = {}
        self._conversations: list[tuple[Conversation, Viewing]] = []
        self._under_way: set[int] = set()
        self._first_at = self._last_at = 0.0
        self._is_failing = False
        self._thread, self._turns = ThreadPoolExecutor(1), asyncio.Semaphore(_CONNECTIONS)

    def add(self, exchange: Exchange) -> None:
        self._last_at = monotonic()
        self._first_at = self._first_at if self._exchanges else self._last_at
        self._exchanges.append(exchange)

    def watch(self, viewing: Viewing) -> None:
        self._viewings[viewing] = None

    def viewing_of(self, page: str | None, origin: str) -> Viewing | None:
        """The visit that is under way to a page, or else the latest to a site."""
        open_now = (each for each in reversed(self._viewings) if not each.has_ended)
        return next(
            (each for each in open_now if each.url == page or urls.origin_of(each.url) == origin), None
        )

    @contextmanager
    def keeping(self, conversation: Conversation, viewing: Viewing | None) -> Iterator[None]:
        """It is stored when it ends, or when the recording does."""
        self._conversations += [(conversation, viewing)] if viewing else []
        self._under_way.add(id(conversation))
        try:
            yield
        finally:
            self._under_way.discard(id(conversation))

    def leave_out(self, url: str, reason: str) -> None:
        if not self.left_out[reason]:
            self._notify(f"Not stored, since {reason}: {url.partition('?')[0]}")
        self.left_out[reason] += 1

    async def run(self) -> None:
        """It stores in the pauses, so as not to take the processor from a page that is loading."""
        while True:
            await asyncio.sleep(_TICK)
            now = monotonic()
            is_quiet = now - self._last_at > QUIET
            if self._exchanges and (is_quiet or now - self._first_at > LONGEST_WAIT):
                await self._flush()
            for viewing, task in list(self._viewings.items()):
                if not task and viewing.is_due(is_quiet):
                    self._viewings[viewing] = asyncio.create_task(self._settle(viewing))
            await self._store_conversations()

    async def close(self) -> None:
        """Pages that had no time to settle are still made whole, if that is quick."""
        for viewing in self._viewings:
            viewing.end()
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT):
                await asyncio.gather(*filter(None, self._viewings.values()))
                await asyncio.gather(*map(self._settle, list(self._viewings)))
        self.fetch = None
        for viewing in list(self._viewings):
            await self._settle(viewing)
        await self._flush()
        self._under_way.clear()
        await self._store_conversations()
        self._thread.shutdown()

    async def _store_conversations(self) -> None:
        """Those that have ended, once their visits are stored."""
        for each in list(self._conversations):
            conversation, viewing = each
            if id(conversation) not in self._under_way and viewing.times_stored:
                self._conversations.remove(each)
                if conversation.is_cut and conversation.messages:
                    self.leave_out(conversation.url, "only the start of a long or paused WebSocket is kept")
                await self._in_thread(self.writer.keep_conversation, viewing, conversation)

    async def _settle(self, viewing: Viewing) -> None:
        viewing.changed_at, had_ended, was_stored = None, viewing.has_ended, bool(viewing.version)
        if self.picture and viewing.is_in_view and not viewing.picture:
            await self.picture(viewing)
        arriving = {url for url in viewing.parts if self.in_flight[url]}
        await self._flush()
        await self._in_thread(self.writer.notice_purges, [viewing])
        if self.fetch and not self._is_failing and not viewing.is_purged:
            unsought = viewing.parts - viewing.sought - arriving
            lacking = await self._in_thread(self.writer.lacking, unsought)
            if lacking is not None:  # A part that is purged later must not be fetched again.
                viewing.sought |= unsought.difference(lacking)
            await asyncio.gather(*(self._fetch(url, viewing) for url in lacking or ()))
            await self._flush()
        await self._in_thread(self.writer.keep_visit, viewing, set(viewing.parts))
        viewing.times_stored += 1
        if viewing.version and not was_stored:
            self.visits += 1
        if had_ended:
            del self._viewings[viewing]
        else:
            self._viewings[viewing] = None

    async def _fetch(self, url: str, viewing: Viewing) -> None:
        viewing.sought.add(url)
        async with self._turns:
            if self.fetch:
                await self.fetch(url, viewing)

    async def _flush(self) -> None:
        purged = await self._of_purged_pages({each.url for each in self._exchanges})
        waiting, self._exchanges = self._exchanges, []
        batch = []
        for exchange in waiting:
            if self.is_private(exchange.url) or exchange.url in purged:
                discard(exchange.body)
            else:
                batch.append(exchange)
        if batch:
            await self._in_thread(self.writer.keep_exchanges, batch, stores=True)

    async def _of_purged_pages(self, urls: set[str]) -> set[str]:
        """The URLs that were loaded only by pages which were purged while they were open."""
        loaders = [each for each in self._viewings if each.parts & urls]
        if loaders:
            await self._in_thread(self.writer.notice_purges, loaders)
        # A page's own address is asked for by a new visit, which may not have begun yet.
        loaded = {
            url for each in loaders if each.is_purged for url in each.parts - {each.url.partition("#")[0]}
        }
        return loaded.difference(*(each.parts for each in self._viewings if not each.is_purged))

    async def _in_thread(self, work: Callable[..., T], *arguments: object, stores: bool = False) -> T | None:
        try:
            result = await asyncio.shield(asyncio.wrap_future(self._thread.submit(work, *arguments)))
        except Exception as error:  # Whatever it is, the user goes on browsing.
            reason = "there is no room" if isinstance(error, DiskFullError) else "storing failed"
            if not self._is_failing:
                self._notify(f"Storing has paused, and you can go on browsing. {error}")
            self.left_out[reason] += 1
            self._is_failing = True
            return None
        if stores:
            self._is_failing = False
        return result
