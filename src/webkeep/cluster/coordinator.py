"""Decides which jobs are lacking, and moves each run from stage to stage.

It goes only by what the tables say now, so a job that is lost is simply made again. It keeps Procrastinate's
queue short, since taking a job costs time in proportion to that. The long queue is the frontier.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from procrastinate.jobs import Job
from sqlalchemy import Connection, func, select, text

from webkeep.cluster.partitioner import ByHost, Span, partitioner_of, reversed_host
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.crawl.work import GRACE
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW
from webkeep.frontier.renders import UNCLAIMED

BATCH = 25
"""URLs in a job from the shared queue."""
_READY_JOBS, _MOST_PROBES = 100, 1000
_EVERYTHING = Span("", "\x7f")
_WORK = {
    "fetch": "FROM entries WHERE crawl_id = :crawl AND state = 'queued' AND part >= :start AND {gate}",
    "render": "FROM renders WHERE crawl_id = :crawl AND state = :state AND part >= :start AND holder IS NULL",
}
_IS_HELD = text(
    """SELECT EXISTS (SELECT FROM members WHERE :run = ANY(runs))
    OR EXISTS (SELECT FROM entries WHERE holder IS NOT NULL AND crawl_id + 0 = :crawl)
    OR EXISTS (SELECT FROM renders WHERE holder IS NOT NULL AND crawl_id + 0 = :crawl)"""
)
_PAUSE = text(f"SELECT next_start - {NOW.name} FROM paces WHERE host = :host")


class NewJob(NamedTuple):
    task: str
    arguments: dict[str, Any]
    lock: str | None
    wait: float = 0


def gate_of(run: RunRecord) -> str:
    """Which entries may be claimed, in SQL."""
    if run.stopped_by or run.is_spent:
        return "priority = 0"
    return "(priority = 0 OR is_seed)" if run.stage is Stage.SEEDS else "true"


def is_over(run: RunRecord) -> bool:
    """Whether nothing more may be started."""
    return run.stage not in (Stage.SEEDS, Stage.CRAWL) or (run.stopped_for or 0) > GRACE


def lacking_jobs(catalog: Catalog, live: Sequence[Job]) -> list[NewJob]:
    """`live` are the jobs that wait or run. List them first, or one that has just ended is made again."""
    runs, jobs = Runs(catalog), list[NewJob]()
    with catalog.read() as connection:
        for run in runs.all():
            own = [job for job in reversed(live) if job.task_kwargs.get("run") == run.id]
            jobs += _Round(connection, runs, run, partitioner_of(catalog, run), own).jobs()
    return jobs


@dataclass(eq=False)
class _Round:
    _connection: Connection
    _runs: Runs
    _run: RunRecord
    _partitioner: ByHost
    _live: list[Job]

    def __post_init__(self) -> None:
        now = self._connection.execute(select(func.now())).scalar_one()
        self._ready = Counter(
            job.task_name for job in self._live if job.status == "todo" and (job.scheduled_at or now) <= now
        )

    def jobs(self) -> list[NewJob]:
        run = self._run
        if run.stage is Stage.ENDED:
            return self._once("repeat", run.next_round_in) if run.next_round_in is not None else []
        if run.stage is Stage.ENDING:
            return self._once("end")
        if run.stage is Stage.REVIEW and not run.stopped_by:
            return self._once("review")
        self._keep_to_limits()
        # Before the look at the queues, since whoever holds something may add to them.
        is_held = self._connection.scalar(_IS_HELD, {"run": run.id, "crawl": run.crawl_id})
        tasks = [] if is_over(run) else ["fetch", *["render"] * (run.limits.renders and not run.stopped_by)]
        cursors, jobs = dict(run.cursors), list[NewJob]()
        for task in tasks:
            jobs += self._leases(task, cursors) if self._partitioner.is_exclusive else self._batches(task)
        if cursors != run.cursors:
            self._runs.change(run, cursors=cursors)
        # A job that still waits has nothing to do once the run is over.
        is_awaited = any(not is_over(run) and job.task_name in tasks for job in self._live)
        if not (jobs or is_held or is_awaited):
            return self._move_on()
        return jobs

    def _move_on(self) -> list[NewJob]:
        run = self._runs.numbered(self._run.id)
        if run is None or run.is_spent != self._run.is_spent:
            return []
        if run.stage is Stage.SEEDS and not run.stopped_by:
            self._runs.change(run, stage=Stage.CRAWL)
            return []
        is_done = run.stopped_by or run.reviewed_at == run.work_done
        self._runs.change(self._run, stage=Stage.ENDING if is_done else Stage.REVIEW)
        return self._once("end" if is_done else "review")

    def _keep_to_limits(self) -> None:
        run, limits = self._run, self._run.limits
        for option, used, most in (
            ("--max-time", run.seconds, limits.max_time),
            ("--max-size", run.counts.bytes_received, limits.max_size),
        ):
            if most is not None and used >= most and not run.stopped_by:
                self._runs.stop(run, f"{option} was reached")

    def _once(self, task: str, wait: float = 0) -> list[NewJob]:
        is_live = any(job.task_name == task for job in self._live)
        return [] if is_live else [NewJob(task, {"run": self._run.id}, f"{task} {self._run.id}", wait)]

    def _leases(self, task: str, cursors: dict[str, str]) -> list[NewJob]:
        """It goes round the sites, and round each one's spans, so that all get their turn."""
        taken = {_start_of(job) for job in self._live if job.task_name == task}
        busy = Counter(map(self._partitioner.site_of, taken))
        jobs, room = list[NewJob](), _READY_JOBS - self._ready[task]
        sites = self._round_from(task, _EVERYTHING, cursors.get(task, ""), self._partitioner.site_of)
        for site in islice(sites, _MOST_PROBES if room > 0 else 0):
            cursors[task] = site.end
            free = (span for span in self._spans_of(task, site) if span.start not in taken)
            # More leases than the site allows connections would only wait, in the place of other sites.
            most = min(self._run.limits.connections - busy[site], room - len(jobs))
            for span in islice(free, max(most, 0)):
                taken.add(span.start)
                arguments = {"run": self._run.id, "start": span.start}
                lock = f"{task} {self._run.id} {span.start}"
                jobs.append(NewJob(task, arguments, lock, self._pause(task, span)))
            if len(jobs) >= room:
                break
        return jobs

    def _spans_of(self, task: str, site: Span) -> Iterable[Span]:
        if site.is_one_key:
            return [site]
        latest = next((start for job in self._live if site.holds(start := _start_of(job))), site.start)
        return self._round_from(task, site, latest, self._partitioner.span_of)

    def _round_from(
        self, task: str, within: Span, first: str, span_of: Callable[[str], Span]
    ) -> Iterator[Span]:
        """The spans that have work, from a key to the end and then from the start to that key."""
        for start, end in ((first, within.end), (within.start, first)):
            while (
                key := min(filter(None, self._ask(task, "SELECT min(part) {}", start)), default=end)
            ) < end:
                yield (span := span_of(key))
                start = span.end

    def _batches(self, task: str) -> list[NewJob]:
        counting = f"SELECT count(*) FROM (SELECT {{}} LIMIT {_READY_JOBS * BATCH}) AS few"
        waiting = sum(self._ask(task, counting, ""))
        wanted = -(-waiting // BATCH) if task == "fetch" else min(waiting, _READY_JOBS // 10)
        return [NewJob(task, {"run": self._run.id, "start": ""}, None)] * (wanted - self._ready[task])

    def _ask(self, task: str, query: str, start: str) -> list[Any]:
        asking = text(query.format(_WORK[task].format(gate=gate_of(self._run))))
        values = {"crawl": self._run.crawl_id, "start": start}
        states = [state.value for state in UNCLAIMED] if task == "render" else ["queued"]
        return [self._connection.scalar(asking, values | {"state": state}) for state in states]

    def _pause(self, task: str, span: Span) -> float:
        """Seconds to delay its job, so that a host that has asked for a pause takes up no node."""
        if task != "fetch" or not span.is_one_key:
            return 0
        pause = self._connection.scalar(_PAUSE, {"host": reversed_host(span.start)}) or 0
        return min(pause - 1, 60) if pause > 2 else 0


def _start_of(job: Job) -> str:
    return str(job.task_kwargs.get("start", ""))
