import asyncio
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from webkeep.fetch.loop import LoopThread


def test_work_runs_on_another_thread_and_its_errors_come_back():
    async def where():
        return threading.current_thread()

    async def fail():
        raise KeyError("there")

    with closing(LoopThread()) as thread:
        there = asyncio.run(thread.run(where()))
        with pytest.raises(KeyError, match="there"):
            asyncio.run(thread.run(fail()))
        assert there is not threading.current_thread()
    assert not there.is_alive()


@pytest.mark.parametrize("ending", ["cancel", "close"])
def test_work_that_is_cut_short_can_still_clean_up(ending):
    began, cleaned = threading.Event(), threading.Event()

    async def work():
        try:
            began.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            cleaned.set()

    async def cut_short(thread):
        caller = asyncio.create_task(thread.run(work()))
        await asyncio.to_thread(began.wait)
        caller.cancel() if ending == "cancel" else thread.close()
        with pytest.raises(asyncio.CancelledError):
            await caller

    with closing(LoopThread()) as thread:
        asyncio.run(cut_short(thread))
        assert cleaned.wait(30)


def test_anyio_is_loaded_on_demand_and_an_open_thread_does_not_hold_up_the_exit():
    program = """
import sys, webkeep.api
from webkeep.fetch.loop import LoopThread
assert "anyio" not in sys.modules
thread = LoopThread()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
