"""From answers to durable captures, in batches that grow with the load."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

from webkeep.archive.secrets.scrubbing import learn_cookies
from webkeep.archive.writer import Writer
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Visit
from webkeep.crawl.parser_process import ParserProcess
from webkeep.crawl.parsing import Task
from webkeep.frontier.entry import Entry
from webkeep.model.exchange import size_of
from webkeep.model.links import DOCUMENTS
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
    """`commit` is called with each batch of visits once their records are on disk."""

    def __init__(
        self,
        workers: Sequence[ParserProcess],
        writer: Writer,
        commit: Callable[[list[Visit]], None],
        keep_secrets: bool,
        sign_in: SignIn,
        measures: Callable[[Entry, int], bool],
    ) -> None:
        self.uncommitted = 0
        self._workers = workers
        self._writer = writer
        self._commit = commit
        self._keep_secrets = keep_secrets
        self._sign_in = sign_in
        self._measures = measures
        self._waiting: deque[Visit] = deque()
        self._waiting_bytes = self._uncommitted_bytes = 0
        self._prepared: list[Visit] = []
        self._has_waiting = asyncio.Event()
        self._has_prepared = asyncio.Event()
        self._has_room = asyncio.Event()
        self._hurried = asyncio.Event()
        self._committed = asyncio.Event()

    def put(self, visit: Visit) -> None:
        if visit.result.exchange:
            # A huge file takes seconds, which the other hosts must not have to wait for.
            visit.weight = min(size_of(visit.result.exchange.body), _BATCH_BYTES)
            if secrets := self._sign_in.secrets:  # The next answer may repeat it, and go to another worker.
                learn_cookies(secrets, visit.result.exchange)
        self._waiting.append(visit)
        self._waiting_bytes += visit.weight
        self._uncommitted_bytes += visit.weight
        self.uncommitted += 1
        self._has_waiting.set()

    async def room(self) -> None:
        """Returns when the pipeline can take more."""
        while (
            self._waiting_bytes > _MOST_WAITING_BYTES
            or self.uncommitted > _MOST_UNCOMMITTED
            or self._uncommitted_bytes > _MOST_UNCOMMITTED_BYTES
        ):
            if self._waiting_bytes <= _MOST_WAITING_BYTES:
                self.hurry()
            self._has_room.clear()
            await self._has_room.wait()

    async def next_commit(self) -> None:
        """Or a moment later, if none comes."""
        self.hurry()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_COMMIT_PAUSE):
                await self._committed.wait()

    def hurry(self) -> None:
        """Says that someone has nothing to do until the next commit."""
        self._hurried.set()

    async def run(self) -> None:
        """Runs until it is cancelled."""
        with ThreadPoolExecutor(1) as disk:
            async with asyncio.TaskGroup() as group:
                for worker in self._workers:
                    group.create_task(self._prepare_with(worker))
                group.create_task(self._commit_with(disk))

    async def _prepare_with(self, worker: ParserProcess) -> None:
        while True:
            while not self._waiting:
                self._has_waiting.clear()
                await self._has_waiting.wait()
            began = monotonic()
            batch = self._take_batch()
            secrets = self._sign_in.secrets and self._sign_in.secrets.copy()
            tasks = [(visit, task) for visit in batch if (task := self._task_for(visit, secrets))]
            for (visit, _), prepared in zip(
                tasks, await worker.prepare([task for _, task in tasks]), strict=True
            ):
                visit.packed, visit.found, visit.media_type, visit.digest, news = prepared
                self._sign_in.learn(news)
                visit.result.discard()
            self._prepared += batch
            self._has_prepared.set()
            if self._waiting_bytes < _BATCH_BYTES and not self._hurried.is_set():
                await asyncio.sleep(began + _BATCH_INTERVAL - monotonic())

    def _take_batch(self) -> list[Visit]:
        batch: list[Visit] = []
        total = 0
        while self._waiting and total + self._waiting[0].weight <= _BATCH_BYTES:
            batch.append(self._waiting.popleft())
            total += batch[-1].weight
        self._waiting_bytes -= total
        self._has_room.set()
        return batch

    def _task_for(self, visit: Visit, secrets: Secrets | None) -> Task | None:
        if visit.result.exchange is None:
            return None
        if visit.entry is None:
            return Task(visit.result.exchange, None, None, self._keep_secrets, secrets)
        discovery = visit.entry.discovery
        is_measured = discovery.kind in DOCUMENTS and self._measures(visit.entry, visit.weight)
        reading = (visit.result.exchange, discovery.kind, discovery.import_map)
        return Task(
            *reading, self._keep_secrets, secrets, is_measured, visit.held, self._sign_in.is_signed_in
        )

    async def _commit_with(self, disk: ThreadPoolExecutor) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._has_prepared.wait()
            self._has_prepared.clear()
            self._hurried.clear()
            began = monotonic()
            batch, self._prepared = self._prepared, []
            packed = [visit.packed for visit in batch if visit.packed]
            packed += [record for visit in batch for record in visit.records]
            await loop.run_in_executor(disk, self._writer.append, packed)
            self.uncommitted -= len(batch)
            self._uncommitted_bytes -= sum(visit.weight for visit in batch)
            self._commit(batch)
            for visit in batch:
                visit.is_committed = True
            self._committed.set()
            self._committed.clear()
            self._has_room.set()
            # A commit has a fixed cost. Pausing in proportion keeps that small at any rate.
            pause = min((monotonic() - began) * _PAUSE_PER_COMMIT_TIME, _LONGEST_COMMIT_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._hurried.wait()
