"""How a worker takes its jobs, and hands them back."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any

from procrastinate import App
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from webkeep.cluster.monitoring import Metrics


class Intake(JobManager):
    def __init__(self, app: App, metrics: Metrics) -> None:
        super().__init__(app.connector)
        self.has_lost_track = asyncio.Event()
        """A job whose end could not be recorded keeps its lock while its worker's heartbeat lasts."""
        self._metrics = metrics
        self._room = 1

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        await self._recorded(super().finish_job(job, status, delete_job))

    async def retry_job(self, job: Job, *arguments: Any, **options: Any) -> None:
        await self._recorded(super().retry_job(job, *arguments, **options))

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        """At most doubles a worker's turns at each poll. Otherwise the first to look would take them all."""
        if "fetch" not in (queues or ()):
            return await super().fetch_job(queues, worker_id)
        job = await super().fetch_job(queues, worker_id) if self._room else None
        self._room = self._room - 1 if job else max(self._metrics.jobs, 2)
        return job

    async def _recorded(self, recording: Awaitable[None]) -> None:
        try:
            await recording
        except ConnectorException:
            self.has_lost_track.set()
