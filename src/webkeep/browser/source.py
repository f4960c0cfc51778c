"""Where a gateway gets its answers."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from webkeep.extract import coding
from webkeep.fetch.tunnel import Tunnel as Tunnel
from webkeep.model.controls import Trigger
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.reasons import Hazard
from webkeep.policy.harm import Guard
from webkeep.replay.answer import Answer

_FETCHERS_OWN = re.compile(
    r"host|connection|proxy-.*|content-length|accept-encoding|user-agent|range|if-.*|cache-control|pragma"
)


@dataclass
class BrowserRequest:
    """A request from the browser."""

    method: str
    url: str
    headers: Headers
    body: bytes = b""
    trigger: Trigger = field(default_factory=Trigger)
    is_queued: bool = False
    """Set by the source while the request waits for its turn, which is not the page's fault."""

    @property
    def is_for_document(self) -> bool:
        return self.headers.get("upgrade-insecure-requests") == "1"

    def hazard(self, guard: Guard) -> Hazard | None:
        return guard.of_request(self.method, self.url, self.headers, self.body, self.trigger)

    def headers_to_pass_on(self) -> tuple[tuple[str, str], ...]:
        """Without Range, so that the whole file is stored."""
        return tuple(
            (name, value) for name, value in self.headers if not _FETCHERS_OWN.fullmatch(name.lower())
        )


class Refused(NamedTuple):
    """No response. The browser sees a failed connection."""

    reason: str


class Source(Protocol):
    finds: list[str]
    """What the page has asked for that nobody had heard of."""

    def note_secret(self, password: str) -> None: ...

    async def answer(self, request: BrowserRequest) -> Answer | Refused: ...

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused: ...


class PassiveSource:
    """The base of a source that only shows a page. No flow is played, so no password is typed."""

    def __init__(self) -> None:
        self.finds: list[str] = []

    def note_secret(self, password: str) -> None:
        pass

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused:
        return Refused("WebSockets are not archived")


def from_exchange(exchange: Exchange) -> Answer:
    headers = Headers(exchange.response_head)
    return Answer(exchange.status, headers, {}, coding.decode_leniently(chunks_of(exchange.body), headers))
