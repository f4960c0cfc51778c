"""The tasks that Procrastinate runs. Their arguments name a run and a key, and nothing else."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass

from procrastinate import App, JobContext, RetryStrategy
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status

from webkeep.cluster import coordinator, janitor
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.ending import end_run
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.node import Node
from webkeep.cluster.options import WorkerOptions
from webkeep.cluster.runs import Runs, Stage
from webkeep.frontier.history import History
from webkeep.model.errors import OutageError

CHORES = "chores"
_RETRY = RetryStrategy(max_attempts=3, linear_wait=1)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tasks:
    app: App
    archive: SharedArchive
    node: Node
    metrics: Metrics
    options: WorkerOptions

    def register(self) -> None:
        app = self.app
        for task, queue, function in (
            ("fetch", "fetch", self._lease),
            ("render", "render", self._lease),
            ("review", CHORES, self._review),
            ("end", CHORES, self._end),
            ("repeat", CHORES, self._repeat),
        ):
            app.task(name=task, queue=queue, pass_context=True, retry=_RETRY)(function)
        coordinating = app.task(name="coordinator", queue=CHORES, lock="coordinator")(self._coordinator)
        # It has no lock, since it is the one to free the lock of a node that died.
        tidying = app.task(name="janitor", queue=CHORES)(self.tidy_up)
        app.periodic(cron="* * * * * *")(coordinating)
        app.periodic(cron="* * * * * */3")(tidying)

    async def call_coordinator(self) -> None:
        """Not with a queueing lock, since the server would log every clash as an error."""
        if not list(await self.app.job_manager.list_jobs_async(task="coordinator", status="todo")):
            await self.app.configure_task("coordinator").defer_async()

    async def tidy_up(self, timestamp: int = 0, leaver: int = 0, is_to_blame: bool = False) -> None:
        """A stalled job is dropped, not retried, since a frozen node could wake and end the retry."""
        manager, catalog, lease = self.app.job_manager, self.archive.catalog, self.options.lease
        await asyncio.to_thread(janitor.tidy_up, catalog, catalog.client, lease, leaver, is_to_blame)
        await manager.prune_stalled_workers(lease)
        for job in await manager.get_stalled_jobs(seconds_since_heartbeat=lease):
            with suppress(ConnectorException):  # Another janitor was quicker.
                await manager.finish_job_by_id_async(job.id or 0, Status.FAILED, delete_job=True)

    async def _coordinator(self, timestamp: int = 0) -> None:
        listed = await self.app.job_manager.list_jobs_async()
        live = [job for job in listed if job.status in ("todo", "doing")]
        if sum(job.task_name == "coordinator" for job in live) > 3:
            return  # They have piled up. The last will do for all.
        try:
            lacking = await asyncio.to_thread(coordinator.lacking_jobs, self.archive.catalog, live)
        except OutageError:
            return
        except Exception:
            _log.exception("The coordinator has failed.")
            raise
        jobs = [
            self.app.configure_task(
                each.task, lock=each.lock, schedule_in={"seconds": round(each.wait)} if each.wait else None
            ).make_new_job(**each.arguments)
            for each in lacking
        ]
        if jobs:
            await self.app.job_manager.batch_defer_jobs_async(jobs)

    async def _lease(self, context: JobContext, run: int, start: str) -> None:
        with self.metrics.job():
            await self._tried(context, run, self.node.lease(context.job.task_name, run, start))

    async def _review(self, context: JobContext, run: int) -> None:
        await self._tried(context, run, self.node.review(run))
        await self.call_coordinator()

    async def _end(self, context: JobContext, run: int) -> None:
        def end() -> None:
            if (record := Runs(self.archive.catalog).numbered(run)) and record.stage is Stage.ENDING:
                reason = end_run(self.archive, record)
                ending = f"stopped: {reason}" if reason else "finished"
                _log.info("A crawl has %s.", ending, extra={"run": run})

        await self._tried(context, run, asyncio.to_thread(end))

    async def _repeat(self, context: JobContext, run: int) -> None:
        def repeat() -> None:
            runs, history = Runs(self.archive.catalog), History(self.archive.catalog)
            with self.archive.folder.turn():
                if (last := runs.numbered(run)) and last.next_round_in is not None and last.next_round_in < 1:
                    earlier = history.numbered(last.crawl_id)
                    crawl, _ = history.begin(last.identity, earlier.seeds, earlier.settings, fresh=False)
                    runs.begin(last.identity, crawl.id, last.divide, last.limits, order=None)

        await self._tried(context, run, asyncio.to_thread(repeat))

    async def _tried(self, context: JobContext, run_id: int, work: Awaitable[None]) -> None:
        """Procrastinate tries a failed job again. If its last try fails too, the run is stopped."""
        try:
            await work
        except OutageError:
            pass  # That is no fault of the job's, and the coordinator will make it again.
        except Exception as error:
            _log.error("A %s job has failed: %s", context.job.task_name, error, extra={"run": run_id})
            runs = Runs(self.archive.catalog)
            if context.job.attempts >= (_RETRY.max_attempts or 0) and (run := runs.numbered(run_id)):
                why = str(error).rstrip(".")
                runs.stop(run, f"its jobs keep failing, last on {self.options.name}: {why}")
            raise
