"""The thread on which a node crawls. Heartbeats have another, which a long query cannot silence."""

import asyncio
import tempfile
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.coordinator import is_over
from webkeep.cluster.membership import Membership
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.options import WorkerOptions
from webkeep.cluster.orders import Order, open_order
from webkeep.cluster.paces import Paces
from webkeep.cluster.review import review
from webkeep.cluster.run import NodeParts, NodeRun
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.parsing.process import ParserProcess, parser_count
from webkeep.fetch.connections import Connections
from webkeep.fetch.loop import LoopThread
from webkeep.model.errors import WebkeepError
from webkeep.policy.scope import Scope


class Node:
    """After a run has failed on it, `failure` has the error, and it must be closed."""

    def __init__(
        self,
        archive: SharedArchive,
        member: Membership,
        metrics: Metrics,
        options: WorkerOptions,
        call_coordinator: Callable[[], object],
    ) -> None:
        self.failure: Future[None] = Future()
        self._options = options
        self._runs = Runs(archive.catalog)
        with ExitStack() as stack:
            paces = stack.enter_context(closing(Paces(archive.catalog, member.id)))
            parsers = [stack.enter_context(closing(ParserProcess())) for _ in range(parser_count())]
            self._resources = stack.pop_all()
        connections = Connections(options.max_connections)
        self._parts = NodeParts(
            archive, member, paces, connections, parsers, metrics, options.has_browser, call_coordinator
        )
        self._orders: dict[int, tuple[Order, Scope, tempfile.TemporaryDirectory[str]]] = {}
        self._running: dict[NodeRun, asyncio.Task[None]] = {}
        self._is_closing = False
        self._thread = LoopThread()

    async def lease(self, task: str, run_id: int, start: str) -> None:
        await self._thread.run(self._lease(task, run_id, start))

    async def review(self, run_id: int) -> None:
        await self._thread.run(self._review(run_id))

    async def wind_down(self) -> None:
        """Stores what has been fetched, and gives back the rest."""
        await self._thread.run(self._wind_down())

    async def close(self) -> None:
        await self._thread.run(self._abandon())
        self._thread.close()

    async def _lease(self, task: str, run_id: int, start: str) -> None:
        run = self._runs.numbered(run_id)
        if run is None or is_over(run) or self._is_closing:
            return
        own = (each for each in self._running if each.run.id == run_id)
        fit = (each for each in own if each.takes_leases and not each.is_review)
        if (part := next(fit, None)) is None:
            part = self._new_part(run)
            self._start(part, part.work())
        await part.lease(task, start, run)

    async def _review(self, run_id: int) -> None:
        run = self._runs.numbered(run_id)
        if run and run.stage is Stage.REVIEW and not self._is_closing:
            part = self._new_part(run)
            self._parts.member.note_busy(part, run_id)
            await self._start(part, review(part, self._parts.archive.catalog))

    def _new_part(self, run: RunRecord) -> NodeRun:
        going = {each.id for each in self._runs.all() if each.stage is not Stage.ENDED}
        for ended in self._orders.keys() - going - {part.run.id for part in self._running}:
            self._orders.pop(ended)[2].cleanup()
        if run.id not in self._orders:
            if (box := self._runs.order_of(run)) is None:
                raise WebkeepError("Its order has been withdrawn.")
            scratch = tempfile.TemporaryDirectory(prefix="webkeep-")
            key = self._parts.archive.folder.cluster_key
            order = open_order(box, key, Path(scratch.name), self._options.browser_path)
            seeds = SignIn(
                order.settings, order.seeds, self._parts.archive.folder.mask_key, order.login
            ).seeds
            self._orders[run.id] = (order, Scope(seeds.urls, order.settings), scratch)
        return NodeRun(self._parts, run, *self._orders[run.id][:2])

    def _start(self, part: NodeRun, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def on_done(task: asyncio.Task[None]) -> None:
            del self._running[part]
            error = WebkeepError("A job was cancelled.") if task.cancelled() else task.exception()
            if error and not self.failure.done():
                self.failure.set_exception(error)

        task = self._running[part] = asyncio.create_task(work)
        task.add_done_callback(on_done)
        return task

    async def _wind_down(self) -> None:
        self._is_closing = True
        for part in self._running:
            part.close_soon()
        await asyncio.gather(*(task for part, task in self._running.items() if not part.is_review))

    async def _abandon(self) -> None:
        self._is_closing = True
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        for *_, scratch in self._orders.values():
            scratch.cleanup()
        with suppress(WebkeepError):
            self._resources.close()
