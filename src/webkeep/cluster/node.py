"""The thread on which a worker crawls. Heartbeats have another, which a long query cannot silence."""

import asyncio
import tempfile
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from webkeep.archive.shared import SharedArchive
from webkeep.cluster import review
from webkeep.cluster.coordinator import is_over
from webkeep.cluster.membership import Membership
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.options import WorkerOptions
from webkeep.cluster.orders import Order, open_order
from webkeep.cluster.paces import Paces
from webkeep.cluster.run import Station, Stint
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.crawl.parser_process import ParserProcess, parser_count
from webkeep.fetch.loop import new_event_loop
from webkeep.model.errors import WebkeepError
from webkeep.policy.scope import Scope


class Floor:
    """After a stint has failed, `failure` has the error, and the floor must be closed."""

    def __init__(
        self,
        archive: SharedArchive,
        member: Membership,
        metrics: Metrics,
        options: WorkerOptions,
        call_steward: Callable[[], object],
    ) -> None:
        self.failure: Future[None] = Future()
        self._options = options
        self._runs = Runs(archive.catalog)
        with ExitStack() as stack:
            paces = stack.enter_context(closing(Paces(archive.catalog, member.id)))
            parsers = [stack.enter_context(closing(ParserProcess())) for _ in range(parser_count())]
            self._resources = stack.pop_all()
        connections = asyncio.Semaphore(options.max_connections)
        self._station = Station(
            archive, member, paces, connections, parsers, metrics, options.has_browser, call_steward
        )
        self._orders: dict[int, tuple[Order, Scope, tempfile.TemporaryDirectory[str]]] = {}
        self._stints: dict[Stint, asyncio.Task[None]] = {}
        self._is_closing = False
        self._loop = new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def take_turn(self, task: str, run_id: int, start: str) -> None:
        await self._here(self._take_turn(task, run_id, start))

    async def review(self, run_id: int) -> None:
        await self._here(self._review(run_id))

    async def wind_down(self) -> None:
        """Stores what has been fetched, and gives back the rest."""
        await self._here(self._wind_down())

    async def close(self) -> None:
        await self._here(self._abandon())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _here(self, work: Coroutine[None, None, None]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _take_turn(self, task: str, run_id: int, start: str) -> None:
        run = self._runs.numbered(run_id)
        if run is None or is_over(run) or self._is_closing:
            return
        stint = next(
            (
                each
                for each in self._stints
                if each.run.id == run_id and each.takes_turns and not each.is_review
            ),
            None,
        )
        if stint is None:
            stint = self._new_stint(run)
            self._start(stint, stint.work())
        await stint.take_turn(task, start, run)

    async def _review(self, run_id: int) -> None:
        run = self._runs.numbered(run_id)
        if run and run.stage is Stage.REVIEW and not self._is_closing:
            stint = self._new_stint(run)
            self._station.member.note_busy(stint, run_id)
            await self._start(stint, review.review(stint, self._station.archive.catalog))

    def _new_stint(self, run: RunRecord) -> Stint:
        going = {each.id for each in self._runs.all() if each.stage is not Stage.ENDED}
        for ended in self._orders.keys() - going - {stint.run.id for stint in self._stints}:
            self._orders.pop(ended)[2].cleanup()
        if run.id not in self._orders:
            if (box := self._runs.order_of(run)) is None:
                raise WebkeepError("Its order has been withdrawn.")
            scratch, key = (
                tempfile.TemporaryDirectory(prefix="webkeep-"),
                self._station.archive.folder.cluster_key,
            )
            order = open_order(box, key, Path(scratch.name), self._options.browser_path)
            self._orders[run.id] = (order, Scope(order.seeds.urls, order.settings), scratch)
        return Stint(self._station, run, *self._orders[run.id][:2])

    def _start(self, stint: Stint, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def on_done(task: asyncio.Task[Any]) -> None:
            del self._stints[stint]
            if not self.failure.done() and (task.cancelled() or task.exception()):
                self.failure.set_exception(
                    WebkeepError("A job was cancelled.") if task.cancelled() else task.exception()
                )

        task = self._stints[stint] = asyncio.create_task(work)
        task.add_done_callback(on_done)
        return task

    async def _wind_down(self) -> None:
        self._is_closing = True
        for stint in self._stints:
            stint.is_closing = True
        await asyncio.gather(*(task for stint, task in self._stints.items() if not stint.is_review))

    async def _abandon(self) -> None:
        self._is_closing = True
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in self._stints.values():
            task.cancel()
        await asyncio.gather(*self._stints.values(), return_exceptions=True)
        for other in others:
            other.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        for *_, scratch in self._orders.values():
            scratch.cleanup()
        with suppress(WebkeepError):
            self._resources.close()
