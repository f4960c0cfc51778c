"""Where a gateway gets its answers."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from webkeep.extract import coding
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import Headers
from webkeep.policy.harm import Cause, Guard, Hazard
from webkeep.replay.answer import Answer

_FETCHERS_OWN = re.compile(
    r"host|connection|proxy-.*|content-length|accept-encoding|user-agent|range|if-.*|cache-control|pragma"
)


@dataclass
class Asking:
    """A request from the browser."""

    method: str
    url: str
    headers: Headers
    body: bytes = b""
    cause: Cause = Cause.LOADING
    is_queued: bool = False
    """Set by the source while the request waits for its turn, which is not the page's fault."""

    @property
    def is_for_document(self) -> bool:
        return self.headers.get("upgrade-insecure-requests") == "1"

    def hazard(self, guard: Guard) -> Hazard | None:
        accept, content_type = self.headers.get("accept"), self.headers.get("content-type")
        # Frameworks let a POST stand for another method. It is never believed to be a milder one.
        claimed = (self.headers.get("x-http-method-override") or self.headers.get("x-http-method")).upper()
        method = claimed if claimed in ("PUT", "PATCH", "DELETE", "MERGE") else self.method
        return guard.of_request(method, self.url, accept, content_type, self.body, self.cause)

    def headers_to_pass_on(self) -> tuple[tuple[str, str], ...]:
        """Without Range, so that the whole file is stored."""
        return tuple(
            (name, value) for name, value in self.headers if not _FETCHERS_OWN.fullmatch(name.lower())
        )


class Refused(NamedTuple):
    """No response. The browser sees a failed connection."""

    reason: str


class Tunnel(Protocol):
    """A raw connection, for a WebSocket. Neither call blocks, and both raise OSError once it has ended."""

    def send(self, data: bytes) -> int: ...

    def receive(self) -> bytes: ...

    def close(self) -> None: ...


class Source(Protocol):
    finds: list[str]
    """What the page has asked for that nobody had heard of."""

    def note_secret(self, password: str) -> None: ...

    async def answer(self, asking: Asking) -> Answer | Refused: ...

    async def connect(self, asking: Asking) -> Tunnel | Refused: ...


def from_exchange(exchange: Exchange) -> Answer:
    headers = Headers(exchange.response_head)
    return Answer(exchange.status, headers, {}, coding.decode_leniently(chunks_of(exchange.body), headers))
