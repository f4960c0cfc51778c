"""The work on a response that needs CPU. Run as a program, this is a parser process."""

import gc
import pickle
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.packing import Packed, confirmation, pack, pack_unsearched
from webkeep.archive.secrets.scrubbing import learn_from, scrubbed, text_of
from webkeep.crawl.parsing import keep_freed_memory
from webkeep.crawl.parsing.harmful_links import harmful_links, may_have_commands
from webkeep.extract.document import Document
from webkeep.extract.response import find_references, media_type_of
from webkeep.model.exchange import Exchange, PriorCapture, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.policy.masking import Secret, Secrets


class Task(NamedTuple):
    exchange: Exchange
    kind: Kind | None
    """What it was fetched for, or None if it is only to be stored."""
    import_map: str | None
    keep_secrets: bool
    secrets: Secrets | None = None
    """Given if the crawl masks them. The tasks of a batch share it."""
    is_measured: bool = False
    prior: PriorCapture | None = None
    is_signed_in: bool = False


class Prepared(NamedTuple):
    packed: Packed | None
    found: Findings
    media_type: str
    digest: str
    news: Sequence[Secret] = ()
    """The secrets that the batch gave away."""


def prepare(tasks: list[Task]) -> list[Prepared]:
    if secrets := tasks[0].secrets:
        for task in tasks:
            learn_from(secrets, task.exchange)
        tasks = [_scrubbed(task, secrets) for task in tasks]
    # One step at a time over the whole batch, which is kinder to the CPU's caches.
    headers = [Headers(task.exchange.response_head) for task in tasks]
    findings = list(map(_find, tasks, headers))
    first, *rest = map(_pack, tasks, headers, findings)
    return [first._replace(news=secrets.take_news()) if secrets else first, *rest]


def _scrubbed(task: Task, secrets: Secrets) -> Task:
    prior = task.prior
    if prior and prior.confirmation:
        prior = prior._replace(confirmation=scrubbed(prior.confirmation, secrets))
    return task._replace(exchange=scrubbed(task.exchange, secrets), prior=prior)


def examine(exchange: Exchange) -> Findings:
    """For an answer that is only evidence."""
    return _find(Task(exchange, Kind.PAGE, None, False, is_measured=True), Headers(exchange.response_head))


def _find(task: Task, headers: Headers) -> Findings:
    if not task.kind:
        return Findings()
    exchange = task.exchange
    found = find_references(exchange, headers, task.kind, task.import_map, task.is_measured)
    found.drop_repeats()
    is_signed_in = task.is_signed_in
    if found.links.keys() & PAGES and (is_signed_in or may_have_commands(exchange.url, found)):
        document = Document(exchange.url, text_of(exchange), headers.get("content-type"))
        found.harmful = harmful_links(document, is_signed_in)
    return found


def _pack(task: Task, headers: Headers, found: Findings) -> Prepared:
    prior = task.prior
    media_type = prior.media_type if prior else media_type_of(headers, chunks_of(task.exchange.body))
    exchange = prior.confirmation if prior else task.exchange
    if exchange is None or (exchange.status != 200 and not urls.is_http(exchange.url)):
        return Prepared(None, found, media_type, prior.digest if prior else "")
    if exchange is not task.exchange:
        headers = Headers(exchange.response_head)
    if task.kind:
        packed = pack(
            exchange,
            headers,
            media_type,
            found.title,
            task.keep_secrets,
            not (task.is_signed_in or task.secrets),
        )
    else:
        packed = pack_unsearched(exchange, task.keep_secrets)
    packed = confirmation(packed, prior, task.exchange.response_head) if prior else packed
    return Prepared(packed, found, media_type, packed.description.digest)


def serve() -> None:
    """Answers calls until the crawl closes the pipe, as it also does by dying, or until memory runs out."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # The crawl needs its parsers while it winds down.
        signal.signal(stop, signal.SIG_IGN)
    keep_freed_memory()
    gc.freeze()
    gc.set_threshold(50_000)
    with suppress(EOFError, pickle.UnpicklingError, OSError, MemoryError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer: object = function(*arguments)
            except OSError as error:
                answer = error
            sys.stdout.buffer.write(pickle.dumps(answer))
            sys.stdout.buffer.flush()
