"""Carries messages through the parsers to their commit, in batches that grow with the load."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from time import monotonic

from webkeep.crawl.messages import Fetched, Message, Parsed, Ready
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.parsing.tasks import Task
from webkeep.crawl.state.facts import CrawlState
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import wait_for_a_while
from webkeep.model.exchange import Exchange, size_of
from webkeep.model.links import DOCUMENTS, Findings
from webkeep.policy.masking import Secrets

# A kill loses what waits here. These bounds keep that well under half a second's work.
_MOST_WAITING_BYTES = 6_000_000
_LONGEST_COMMIT_PAUSE = 0.12
_MOST_UNCOMMITTED = 1000
_MOST_UNCOMMITTED_BYTES = 30_000_000

_BATCH_BYTES = 1_500_000
_BATCH_INTERVAL = 0.05
_PAUSE_PER_COMMIT_TIME = 5


class Pipeline:
    def __init__(self, stores: Stores, state: CrawlState, keep_secrets: bool) -> None:
        self._store = stores.store
        self._traps = stores.traps
        self._state = state
        self._keep_secrets = keep_secrets
        self._waiting: deque[Message] = deque()
        self._parsed: list[tuple[Message, Ready]] = []
        self._weights: dict[int, int] = {}
        """For each uncommitted message, by its identity, the bytes for which it counts in the bounds."""
        self._waiting_bytes = self._uncommitted_bytes = 0
        self._has_waiting = asyncio.Event()
        self._has_parsed = asyncio.Event()
        self._has_room = asyncio.Event()
        self._hurried = asyncio.Event()
        self._committed = asyncio.Event()

    @property
    def is_empty(self) -> bool:
        return not self._weights

    def has_committed(self, message: Message) -> bool:
        return id(message) not in self._weights

    def put(self, message: Message) -> None:
        weight = 0
        if isinstance(message, Fetched) and (exchange := message.result.exchange):
            # A huge file takes seconds, which the other hosts must not have to wait for.
            weight = min(size_of(exchange.body), _BATCH_BYTES)
            self._state.learn_cookies(exchange)  # The next answer may repeat one, and go to another parser.
        self._waiting.append(message)
        self._weights[id(message)] = weight
        self._waiting_bytes += weight
        self._uncommitted_bytes += weight
        self._has_waiting.set()

    async def room(self) -> None:
        """Returns when the pipeline can take more."""
        while (
            self._waiting_bytes > _MOST_WAITING_BYTES
            or len(self._weights) > _MOST_UNCOMMITTED
            or self._uncommitted_bytes > _MOST_UNCOMMITTED_BYTES
        ):
            if self._waiting_bytes <= _MOST_WAITING_BYTES:
                self.hurry()
            self._has_room.clear()
            await self._has_room.wait()

    async def next_commit(self) -> None:
        """Or a moment later, if none comes."""
        self.hurry()
        await wait_for_a_while(self._committed, _LONGEST_COMMIT_PAUSE)

    def hurry(self) -> None:
        """Says that someone has nothing to do until the next commit."""
        self._hurried.set()

    async def parse_with(self, parser: ParserProcess) -> None:
        """Runs until it is cancelled."""
        while True:
            while not self._waiting:
                self._has_waiting.clear()
                await self._has_waiting.wait()
            began, batch = monotonic(), self._take_batch()
            parsed = await self._parse(batch, parser)
            self._parsed += zip(batch, parsed, strict=True)
            self._has_parsed.set()
            if self._waiting_bytes < _BATCH_BYTES and not self._hurried.is_set():
                await asyncio.sleep(began + _BATCH_INTERVAL - monotonic())

    async def batches(self) -> AsyncIterator[Sequence[Ready]]:
        """Each counts as committed when the next is asked for."""
        while True:
            await self._has_parsed.wait()
            self._has_parsed.clear()
            self._hurried.clear()
            began, batch, self._parsed = monotonic(), self._parsed, []
            yield [ready for _, ready in batch]
            self._uncommitted_bytes -= sum(self._weights.pop(id(message)) for message, _ in batch)
            self._committed.set()
            self._committed.clear()
            self._has_room.set()
            # A commit has a fixed cost. Pausing in proportion keeps that small at any rate.
            pause = min((monotonic() - began) * _PAUSE_PER_COMMIT_TIME, _LONGEST_COMMIT_PAUSE)
            await wait_for_a_while(self._hurried, pause)

    def _take_batch(self) -> list[Message]:
        batch: list[Message] = []
        total = 0
        while self._waiting and total + (weight := self._weights[id(self._waiting[0])]) <= _BATCH_BYTES:
            batch.append(self._waiting.popleft())
            total += weight
        self._waiting_bytes -= total
        self._has_room.set()
        return batch

    async def _parse(self, batch: list[Message], parser: ParserProcess) -> list[Ready]:
        secrets = self._state.sign_in.secrets and self._state.sign_in.secrets.copy()
        ready: list[Ready] = []
        tasks: dict[int, tuple[Fetched, Task]] = {}
        for place, message in enumerate(batch):
            if isinstance(message, Fetched) and (exchange := message.result.exchange):
                tasks[place] = self._task_for(message, exchange, secrets)
            ready.append(Parsed(message, Findings()) if isinstance(message, Fetched) else message)
        done = await parser.prepare([task for _, task in tasks.values()])
        for (place, (fetched, _)), prepared in zip(tasks.items(), done, strict=True):
            packed, found, media_type, digest, news = prepared
            ready[place] = Parsed(fetched, found, packed, media_type, digest)
            if news:
                self._state.learn_secrets(news)
            fetched.result.discard()
        return ready

    def _task_for(
        self, fetched: Fetched, exchange: Exchange, secrets: Secrets | None
    ) -> tuple[Fetched, Task]:
        """It is read in the best role that is known for it by now."""
        if fetched.entry is None:
            return fetched, Task(exchange, None, None, self._keep_secrets, secrets)
        entry, weight = self._store.current(fetched.entry), self._weights[id(fetched)]
        is_measured = entry.discovery.kind in DOCUMENTS and self._traps.measures(entry, weight)
        reading = (exchange, entry.discovery.kind, entry.discovery.import_map, self._keep_secrets, secrets)
        task = Task(*reading, is_measured, fetched.prior, self._state.sign_in.is_signed_in)
        return fetched if entry is fetched.entry else fetched._replace(entry=entry), task
