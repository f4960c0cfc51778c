"""Event loops: the kind that fetching needs, one on a thread of its own, and ways to run work on them."""

import asyncio
import sys
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

T = TypeVar("T")

if sys.platform == "win32":

    def new_event_loop() -> asyncio.AbstractEventLoop:
        """libcurl's sockets need a selector loop, which is not the default on Windows."""
        return asyncio.SelectorEventLoop()

else:
    import uvloop

    def new_event_loop() -> asyncio.AbstractEventLoop:
        """uvloop saves a tenth of the crawl process's CPU."""
        return uvloop.new_event_loop()


def run(work: Coroutine[None, None, T]) -> T:
    """Also from a thread that has a loop of its own, as a notebook's does."""

    def here() -> T:
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            return runner.run(work)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return here()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(here).result()


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int) -> None:
    waiting = iter(items)

    async def take_turns() -> None:
        for item in waiting:
            await work(item)

    tasks = [asyncio.create_task(take_turns()) for _ in range(at_once)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def until_one_ends(*coroutines: Coroutine[None, None, object]) -> list[object]:
    """Then cancels the others. Gives each one's result or exception."""
    tasks = [asyncio.create_task(each) for each in coroutines]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    return outcomes


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[None, None, T]) -> T:
    """Awaits work that must run on another thread's loop. Cancelling the caller cancels the work."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class LoopThread:
    """An event loop on a thread of its own. One task there is anyio's, so never cancel `all_tasks()`."""

    def __init__(self, loop_factory: Callable[[], asyncio.AbstractEventLoop] = new_event_loop) -> None:
        from anyio.from_thread import start_blocking_portal  # A crawl without a browser never needs it.

        stack = ExitStack()
        portal = stack.enter_context(start_blocking_portal(backend_options={"loop_factory": loop_factory}))
        self._loop = portal.call(asyncio.get_running_loop)
        # Left to the interpreter's last collection, it would wait for a thread that no longer runs.
        self._stop = weakref.finalize(self, stack.close)

    def submit(self, coroutine: Coroutine[None, None, T]) -> Future[T]:
        """Not through the portal, whose cancel scopes would also cancel each `await` of a clean-up."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def run(self, coroutine: Coroutine[None, None, T]) -> T:
        return await on_loop(self._loop, coroutine)

    def close(self) -> None:
        """Cancels the tasks that are left, and waits for them and for the thread."""
        self._stop()
