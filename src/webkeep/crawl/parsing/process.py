"""A parser process, as the crawl sees it.

It is a plain subprocess rather than one of multiprocessing's, which would outlive a killed crawl and
would make every program that uses the library guard its `__main__`.
"""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from webkeep.model.errors import WebkeepError
from webkeep.model.exchange import size_of
from webkeep.model.reasons import CRASHED_PARSER

if TYPE_CHECKING:
    from webkeep.crawl.parsing.tasks import Prepared, Task

PATIENCE = 60.0
"""Seconds for a batch, and one more for each MB. Some markup takes parsers all but for ever."""
MOST_MEMORY = 4 << 30
"""Bytes for one process. Only Linux can enforce that."""

_TRIES = 3
"""A process may have been killed for reasons that have nothing to do with its work."""
_TIMER_SLACK = 0.01
_PROGRAM = "from webkeep.crawl.parsing.tasks import serve; serve()"

T = TypeVar("T")


class ParserProcess:
    """With `gives_way` it leaves the CPU to the crawl's own process. A browser would then starve it."""

    def __init__(self, gives_way: bool = False) -> None:
        self._gives_way = gives_way
        self._process = _start(gives_way)
        self._thread = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()

    async def prepare(self, tasks: "list[Task]") -> "list[Prepared]":
        """A response that crashes or stalls the parser is stored without being read."""
        if not tasks:
            return []
        if (prepared := await self._try(tasks)) is not None:
            return prepared
        if len(tasks) > 1:
            return [pair for task in tasks for pair in await self.prepare([task])]
        if (prepared := await self._try([tasks[0]._replace(kind=None)])) is None:
            raise WebkeepError("A parser process keeps dying. Check that the machine has free memory.")
        prepared[0].found.problem = CRASHED_PARSER
        return prepared

    def close(self) -> None:
        _end(self._process)
        self._thread.shutdown()

    async def call(self, function: Callable[..., T], *arguments: object, megabytes: float = 0) -> T | None:
        """Runs a module's function in the process. None if that stalled, or crashed it each time."""
        loop = asyncio.get_running_loop()
        message = pickle.dumps((function, arguments))
        async with self._turn:
            for tries_left in reversed(range(_TRIES)):
                watchdog = loop.call_later(PATIENCE + megabytes, self._process.kill)
                try:
                    answer: T | OSError = await loop.run_in_executor(self._thread, self._ask, message)
                    break
                except (EOFError, OSError, pickle.UnpicklingError):
                    _end(self._process)
                    self._process = _start(self._gives_way)
                    if not tries_left or loop.time() >= watchdog.when() - _TIMER_SLACK:
                        return None
                finally:
                    watchdog.cancel()
        if isinstance(answer, OSError):
            raise answer
        return answer

    async def _try(self, tasks: "list[Task]") -> "list[Prepared] | None":
        from webkeep.crawl.parsing.tasks import prepare  # Not sooner, so that parsers can start without it.

        megabytes = sum(size_of(task.exchange.body) for task in tasks) / 1e6
        return await self.call(prepare, tasks, megabytes=megabytes)

    def _ask(self, message: bytes) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(message)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


def parser_count() -> int:
    """Beyond four, the crawl's own process is the limit. Two keep a slow page from holding up all."""
    return min(max(os.cpu_count() or 1, 2), 4)


def _start(gives_way: bool) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pipesize=1 << 20,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        process_group=0,  # Ctrl-C must not reach it while it is still starting.
    )
    if gives_way and sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, process.pid, min(os.getpriority(os.PRIO_PROCESS, 0) + 7, 19))
    if sys.platform == "linux":
        import resource

        # Not RLIMIT_AS, which counts the vast ranges that a JavaScript engine reserves for yt-dlp.
        limits = resource.getrlimit(resource.RLIMIT_DATA)
        most = min(each for each in (MOST_MEMORY, *limits) if each != resource.RLIM_INFINITY)
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (most, most))
    return process


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        assert pipe
        with suppress(OSError):
            pipe.close()
