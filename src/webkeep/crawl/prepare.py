"""The work on a response that needs CPU. Run as a program, this is a worker process."""

import gc
import pickle
import signal
import sys
from contextlib import suppress
from typing import NamedTuple

from webkeep.archive.packing import Packed, pack
from webkeep.extract.response import find_references, media_type_of
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import Findings, Kind


class Task(NamedTuple):
    exchange: Exchange
    kind: Kind | None
    """What it was fetched for, or None if it is only to be stored."""
    import_map: str | None
    keep_secrets: bool


def prepare(task: Task) -> tuple[Packed, Findings]:
    exchange = task.exchange
    headers = Headers(exchange.response_head)
    found = Findings()
    if task.kind:
        found = find_references(
            exchange.url, exchange.status, headers, exchange.body, task.kind, task.import_map
        )
        found.links = {kind: list(dict.fromkeys(links)) for kind, links in found.links.items() if links}
    media_type = media_type_of(headers, chunks_of(exchange.body))
    return pack(exchange, headers, media_type, found.title, task.keep_secrets), found


def serve() -> None:
    """Answers batches until the crawl closes the pipe, as it also does by dying."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # The crawl needs its workers while it winds down.
        signal.signal(stop, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000)
    with suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            tasks = pickle.load(sys.stdin.buffer)
            try:
                answer: object = [prepare(task) for task in tasks]
            except OSError as error:
                answer = error
            sys.stdout.buffer.write(pickle.dumps(answer))
            sys.stdout.buffer.flush()
