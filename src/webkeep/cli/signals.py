"""Ctrl-C and SIGTERM during a crawl."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from webkeep.cli.common import Status

_PATIENCE, _PATIENCE_IF_REPEATED = 15, 5


@contextmanager
def stopping_on_signals(stop: Callable[[], None], is_bounded: bool) -> Iterator[None]:
    """If it is bounded, the program ends even if winding down hangs. A crawl survives any kill."""
    timers: list[threading.Timer] = []

    def on_signal(*_: object) -> None:
        stop()
        if is_bounded:
            timers.append(threading.Timer(_PATIENCE_IF_REPEATED if timers else _PATIENCE, _cut_off))
            timers[-1].start()

    handlers = {each: signal.signal(each, on_signal) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for timer in timers:
            timer.cancel()


def _cut_off() -> None:
    try:
        os.write(2, b"\nThe crawl was cut off, as it did not wind down. The same command resumes it.\n")
    finally:
        os._exit(Status.INCOMPLETE)
