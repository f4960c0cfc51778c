"""Notices when a host answers every URL with one page, and leaves it alone for a while."""

import asyncio
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from webkeep import urls
from webkeep.extract import coding
from webkeep.extract.headers import redirect_target
from webkeep.fetch.host import Host, HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.model.devices import Device
from webkeep.model.exchange import Exchange, Request, Result
from webkeep.model.headers import Headers
from webkeep.policy import retry
from webkeep.policy.blocks import looks_like_block_page, speaks_of_a_block

_LARGEST = 200_000
_REFUSING = frozenset({401, 403, 405, 406, 412, 418, 429, 451, 503})
_TITLE = re.compile(rb"<title[^<>]*+>([^<]{0,300})", re.IGNORECASE)
_MARKUP = re.compile(rb"<[^<>]*+>")
_PLAIN_WORD = re.compile(rb"(?<!\S)[^\s\d/]++(?!\S)")
_REFERENCE = re.compile(rb"""(?:href|src)=["']?([^"'?#\s<>]{1,200})""")
_HAS_TOKEN = re.compile(rb"[\da-zA-Z]{16}").search
_NEAR_SIZE = 300
_SHORT_PAGE = 3000
_SUSPECT_RUN, _LONGEST_RUN = 5, 64
_PAUSES, _MOST_TRIED_AGAIN = 6, 20
_WITNESSES = 3

Look = tuple[int, int]
"""An answer's status, and a checksum of what it says apart from ids and addresses."""


class _Answer(NamedTuple):
    request: Request
    exchange: Exchange
    content: bytes
    title: bytes


@dataclass
class _Memory:
    run: deque[_Answer] = field(default_factory=lambda: deque(maxlen=_LONGEST_RUN))
    """The latest answers, for as long as they are alike."""
    witnesses: list[_Answer] = field(default_factory=list)
    seen: Counter[Look] = field(default_factory=Counter)
    tried_again: set[str] = field(default_factory=set)
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    block: Look | None = None


class BlockWatch:
    """Many URLs may honestly share a page. It is a block if one that had its own now gets it too.

    `disown` is handed a block page that was let through before it could be known for one.
    """

    def __init__(
        self,
        fetcher: PoliteFetcher,
        first_wait: float,
        notify: Callable[[str], None],
        disown: Callable[[Exchange], None],
    ) -> None:
        self._disown = disown
        self._fetcher = fetcher
        self._first_wait = first_wait
        self._notify = notify
        self._hosts: defaultdict[tuple[str, Device | None], _Memory] = defaultdict(_Memory)

    async def has_lifted(self, host: Host, request: Request, result: Result) -> bool:
        """Whether the result is a block's, and the URL can now be asked for again.

        Raises HostUnavailableError if the block stays, which leaves the host's URLs pending.
        """
        answer, memory = _read(request, result), self._hosts[host.name, request.device]
        if answer is None:
            return False
        if not (memory.run and _are_alike(memory.run[-1], answer)):
            memory.run.clear()
        memory.run.append(answer)
        is_known = memory.block is not None and _look(answer) == memory.block
        if not (
            is_known or len(memory.run) >= _SUSPECT_RUN or result.status in _REFUSING or _says_so(answer)
        ):
            if result.status == 200 and len(memory.witnesses) < _WITNESSES:
                memory.witnesses.append(answer._replace(request=request._replace(conditions=())))
            return False
        look, run = _look(answer), list(memory.run)
        async with memory.asking:
            if look != memory.block:
                memory.seen[look] += 1
                # Asking ever more rarely keeps a page that is honestly shared cheap.
                is_due = memory.seen[look].bit_count() == 1 or memory.seen[look] % _LONGEST_RUN == 0
                if not (is_due and await self._is_everywhere(host, answer)):
                    return _deserves_another_try(answer, memory)
                memory.block = look
                for earlier in run[:-1]:
                    self._disown(earlier.exchange)
                self._notify(f"{host.name} answers every URL with {_named(answer)}. Backing off.")
            await self._wait_out(host, answer)
        return True

    async def _wait_out(self, host: Host, blocked: _Answer) -> None:
        if blocked.exchange.time < host.unblocked_at:
            return
        for attempt in range(_PAUSES):
            host.pace.pause(monotonic() + retry.backoff(self._first_wait, attempt + 1))
            if not await self._is_everywhere(host, blocked):
                host.note_block_lifted()
                return
        host.unavailable = f"it blocks the crawl, and answers every URL with {_named(blocked)}"
        raise HostUnavailableError(host.name, host.unavailable)

    async def _is_everywhere(self, host: Host, answer: _Answer) -> bool:
        look = _look(answer)
        witness = next(
            (
                each.request
                for each in self._hosts[host.name, answer.request.device].witnesses
                if _look(each) != look
            ),
            None,
        )
        if witness is None and _says_so(answer):
            witness = answer.request._replace(url=urls.origin_of(answer.request.url) + "/favicon.ico")
        if witness is None:
            return False
        result = await self._fetcher.fetch(host, witness)
        again = _read(witness, result)
        result.discard()
        return again is not None and _look(again) == look


def _deserves_another_try(answer: _Answer, memory: _Memory) -> bool:
    """A short block may have lifted before it could be confirmed."""
    url = answer.request.url
    if (
        url in memory.tried_again
        or len(memory.tried_again) >= _MOST_TRIED_AGAIN
        or not _has_a_block_s_title(answer)
    ):
        return False
    memory.tried_again.add(url)
    return True


def _has_a_block_s_title(answer: _Answer) -> bool:
    return looks_like_block_page(answer.title.decode("latin-1").strip())


def _read(request: Request, result: Result) -> _Answer | None:
    """None for what is plainly no block page."""
    exchange = result.exchange
    if exchange is None or not isinstance(exchange.body, bytes) or len(exchange.body) > _LARGEST:
        return None
    status, content, head = exchange.status, exchange.body, exchange.response_head
    if status in (302, 303, 307):
        target = (redirect_target(exchange.url, status, Headers(head)) or "").partition("?")[0].encode()
        return _Answer(request, exchange, b"", target)
    if status not in _REFUSING and (status not in (200, 202) or b"text/html" not in head):
        return None
    if b"ncoding" in head:
        content, _ = coding.read_up_to(coding.decode([content], Headers(head)), _LARGEST)
    title = _TITLE.search(content, 0, 10_000)
    return _Answer(request, exchange, content, title[1] if title else b"")


def _are_alike(one: _Answer, other: _Answer) -> bool:
    """The cheap tests go first, since this runs for every page."""
    return (
        one.title == other.title
        and abs(len(one.content) - len(other.content)) < _NEAR_SIZE
        and one.request.url != other.request.url
        and _look(one) == _look(other)
    )


def _says_so(answer: _Answer) -> bool:
    if _has_a_block_s_title(answer):
        return True
    return len(answer.content) < _SHORT_PAGE and speaks_of_a_block(answer.content.decode("latin-1"))


def _look(answer: _Answer) -> Look:
    words = _PLAIN_WORD.findall(_MARKUP.sub(b" ", answer.content)) or [answer.title]
    own = urls.path_of(answer.request.url).encode()
    parts = [
        each
        for each in _REFERENCE.findall(answer.content)
        if not (each.endswith((own, b"/")) or _HAS_TOKEN(each))
    ]
    return answer.exchange.status, hash((*words, *parts))


def _named(answer: _Answer) -> str:
    title = " ".join(answer.title.decode(errors="replace").split())[:100]
    if not answer.content and title:
        return f"a redirect to {title}"
    return f"the same page (status {answer.exchange.status}" + (f", '{title}')" if title else ")")
