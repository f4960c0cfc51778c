"""The event loop that fetching runs on."""

import asyncio
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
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
