"""Where a gateway gets its answers."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from webkeep.extract import coding
from webkeep.fetch.tunnel import Tunnel as Tunnel
from webkeep.model.controls import Trigger
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import PLAIN, FetchOptions
from webkeep.model.reasons import Hazard
from webkeep.policy.harm import Guard
from webkeep.replay.answer import Answer

_FETCHERS_OWN = re.compile(
    r"host|connection|proxy-.*|content-length|accept-encoding|user-agent|if-.*|cache-control|pragma"
)


@dataclass
class BrowserRequest:
    """With what was last done to the page, by which its harm is judged."""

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

    @property
    def is_prefetch(self) -> bool:
        """Whether it says that it is made ahead of a click."""
        return any(
            "prefetch" in (value if name.lower().endswith("purpose") else name).lower()
            for name, value in self.headers
        )

    @property
    def options(self) -> FetchOptions:
        """Lets the fetcher ask as the browser did. Over plain http, a browser sends no Sec-Fetch-Dest."""
        if self.is_for_document:
            return PLAIN
        is_for_a_picture = self.headers.get("accept").startswith("image/")
        destination = self.headers.get("sec-fetch-dest") or ("image" if is_for_a_picture else "empty")
        return FetchOptions(destination, bool(self.headers.get("origin")))

    def hazard(self, guard: Guard) -> Hazard | None:
        return guard.of_request(self.method, self.url, self.headers, self.body, self.trigger)

    def headers_to_pass_on(self) -> tuple[tuple[str, str], ...]:
        """Without a range of bytes, so that the whole file is stored."""
        return tuple(
            (name, value)
            for name, value in self.headers
            if not (_FETCHERS_OWN.fullmatch(name.lower()) or (name.lower(), value[:5]) == ("range", "bytes"))
        )


class Refused(NamedTuple):
    """No response. The browser sees a failed connection."""

    reason: str


class Source(Protocol):
    finds: list[str]
    """What the page has asked for that nobody had heard of."""

    def note_secret(self, password: str) -> None: ...

    async def answer(self, request: BrowserRequest) -> Answer | Refused: ...

    async def has_page(self, url: str) -> bool:
        """Whether the site gave the crawl a page at that address."""

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused: ...

    def may_send(self, message: BrowserRequest) -> bool:
        """On a WebSocket."""


class PassiveSource:
    """The base of a source that only shows a page. No flow is played, so no password is typed."""

    def __init__(self) -> None:
        self.finds: list[str] = []

    def note_secret(self, password: str) -> None:
        pass

    async def has_page(self, url: str) -> bool:
        return False

    async def connect(self, request: BrowserRequest) -> Tunnel | Refused:
        return Refused("it may open no WebSocket")

    def may_send(self, message: BrowserRequest) -> bool:
        return False


def from_exchange(exchange: Exchange) -> Answer:
    headers = Headers(exchange.response_head)
    return Answer(exchange.status, headers, {}, coding.decode_leniently(chunks_of(exchange.body), headers))
