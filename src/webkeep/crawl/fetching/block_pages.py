"""Notices when a host answers every URL with one page, and leaves it alone for a while."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple
from weakref import WeakKeyDictionary

from webkeep import urls
from webkeep.crawl.messages import Blocked
from webkeep.extract import coding
from webkeep.extract.headers import redirect_target
from webkeep.fetch.host import Host, HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.model.devices import Device, mark_of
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
_CANARIES = 3

Signature = tuple[int, int]
"""An answer's status, and a checksum of what it says apart from ids and addresses."""


class _Answer(NamedTuple):
    request: Request
    exchange: Exchange
    content: bytes
    title: bytes


class _Summary(NamedTuple):
    """What is remembered of an answer. Its body would cost a page's size for every host."""

    url: str
    time: int
    title: int
    size: int
    signature: Signature | None
    """None for the first of a run. That is nearly every answer, and a signature is costly."""


@dataclass
class _HostMemory:
    run: list[_Summary] = field(default_factory=list)
    """The latest answers, for as long as they are alike."""
    canaries: list[tuple[Request, Signature]] = field(default_factory=list)
    seen: Counter[Signature] = field(default_factory=Counter)
    tried_again: set[str] = field(default_factory=set)
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    block: Signature | None = None


@dataclass(eq=False)
class BlockWatch:
    """Many URLs may honestly share a page. It is a block if one that had its own now gets it too.

    `disown` is told of each block page that was let through before it was known.
    """

    _fetcher: PoliteFetcher
    _first_wait: float
    _notify: Callable[[str], None]
    _disown: Callable[[Blocked], None]

    def __post_init__(self) -> None:
        self._hosts: WeakKeyDictionary[Host, dict[Device | None, _HostMemory]] = WeakKeyDictionary()

    async def has_lifted(self, host: Host, request: Request, result: Result) -> bool:
        """Whether the result is a block's, and the URL can now be asked for again.

        Raises HostUnavailableError if the block stays, which leaves the host's URLs pending.
        """
        answer, memory = _read(request, result), self._memory_of(host, request.device)
        if answer is None:
            return False
        memory.run = _extended(memory.run, answer)
        is_known = memory.block is not None and _signature(answer) == memory.block
        is_suspect = len(memory.run) >= _SUSPECT_RUN or result.status in _REFUSING
        if not (is_known or is_suspect or _reads_as_a_block(answer)):
            if result.status == 200 and len(memory.canaries) < _CANARIES:
                memory.canaries.append((request._replace(conditions=()), _signature(answer)))
            return False
        signature, run = _signature(answer), memory.run
        async with memory.asking:
            if signature != memory.block:
                memory.seen[signature] += 1
                # Asking ever more rarely keeps a page that is honestly shared cheap.
                is_due = memory.seen[signature].bit_count() == 1 or memory.seen[signature] % _LONGEST_RUN == 0
                if not (is_due and await self._is_everywhere(host, answer)):
                    return _deserves_another_try(answer, memory)
                memory.block = signature
                for earlier in run[:-1]:
                    self._disown(Blocked(earlier.url, earlier.time, mark_of(request.device)))
                self._notify(f"{host.name} answers every URL with {_named(answer)}. Backing off.")
            await self._wait_out(host, answer)
        return True

    def _memory_of(self, host: Host, device: Device | None) -> _HostMemory:
        """It is dropped with the host, when `Hosts` forgets that."""
        by_device = self._hosts.setdefault(host, {})
        return by_device.get(device) or by_device.setdefault(device, _HostMemory())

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
        signature = _signature(answer)
        canaries = self._memory_of(host, answer.request.device).canaries
        canary = next((request for request, its_own in canaries if its_own != signature), None)
        if canary is None and _reads_as_a_block(answer):
            canary = answer.request._replace(url=urls.origin_of(answer.request.url) + "/favicon.ico")
        if canary is None:
            return False
        result = await self._fetcher.fetch(host, canary)
        again = _read(canary, result)
        result.discard()
        return again is not None and _signature(again) == signature


def _deserves_another_try(answer: _Answer, memory: _HostMemory) -> bool:
    """A short block may have lifted before it could be confirmed."""
    url, tried = answer.request.url, memory.tried_again
    if url in tried or len(tried) >= _MOST_TRIED_AGAIN or not _has_a_block_s_title(answer):
        return False
    tried.add(url)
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


def _extended(run: list[_Summary], answer: _Answer) -> list[_Summary]:
    """With the answer if it is like the last, or else a new run. The cheap tests go first."""
    now = _Summary(answer.request.url, answer.exchange.time, hash(answer.title), len(answer.content), None)
    last = run[-1] if run else None
    if not last or last.title != now.title or abs(last.size - now.size) >= _NEAR_SIZE or last.url == now.url:
        return [now]
    now = now._replace(signature=_signature(answer))
    return [*run[1 - _LONGEST_RUN :], now] if last.signature in (None, now.signature) else [now]


def _reads_as_a_block(answer: _Answer) -> bool:
    if _has_a_block_s_title(answer):
        return True
    return len(answer.content) < _SHORT_PAGE and speaks_of_a_block(answer.content.decode("latin-1"))


def _signature(answer: _Answer) -> Signature:
    words = _PLAIN_WORD.findall(_MARKUP.sub(b" ", answer.content)) or [answer.title]
    own = urls.path_of(answer.request.url).encode()
    references = _REFERENCE.findall(answer.content)
    parts = [each for each in references if not (each.endswith((own, b"/")) or _HAS_TOKEN(each))]
    return answer.exchange.status, hash((*words, *parts))


def _named(answer: _Answer) -> str:
    title = " ".join(answer.title.decode(errors="replace").split())[:100]
    if not answer.content and title:
        return f"a redirect to {title}"
    return f"the same page (status {answer.exchange.status}" + (f", '{title}')" if title else ")")
