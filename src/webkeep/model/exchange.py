"""A request, and what came of it."""

from collections.abc import Iterator
from enum import Enum, StrEnum
from typing import NamedTuple

from webkeep.model.devices import Device
from webkeep.model.links import PLAIN, FetchOptions
from webkeep.model.spool import Spooled

CHUNK = 1 << 18
FTP_LISTING = "text/x-ftp-listing"

Body = bytes | Spooled
"""Small bodies stay in memory. A large one is a temporary file, which its last user discards."""


class Zone(StrEnum):
    """A class of network address. As a permission it means that class and the public internet."""

    PUBLIC = "public"
    LOOPBACK = "loopback"
    PRIVATE = "private"
    LINK_LOCAL = "link-local"
    ANY = "any"


class Request(NamedTuple):
    url: str
    reach: Zone = Zone.PUBLIC
    referrer: str | None = None
    requisite: bool = False
    """Whether it is a part of a page rather than a page."""
    method: str = "GET"
    body: bytes = b""
    browser_headers: tuple[tuple[str, str], ...] | None = None
    """Those of the browser that made the request. They replace ours, and its cookies those of our jar."""
    conditions: tuple[str, ...] = ()
    """Header lines that ask for it only if it has changed."""
    device: Device | None = None
    """None for the user agent of the settings."""
    options: FetchOptions = PLAIN
    variant: str | None = None
    """With `options`, how to ask if there are no `browser_headers`."""


class Exchange(NamedTuple):
    """A request as it was sent and its response as it arrived, less any chunk framing."""

    url: str
    time: int
    request_head: bytes
    response_head: bytes
    status: int
    body: Body
    address: str = ""
    protocol: str = ""
    """`h2` if the heads stand for HTTP/2 frames."""
    truncated: str = ""
    """Why the body is not whole, in the words of WARC-Truncated."""
    request_body: bytes = b""
    device: str | None = None
    received_digest: str = ""
    """The digest of the bytes that arrived, if `body` is an archived payload that decodes to the same."""
    user_named: tuple[str, ...] = ()
    """The headers that the user had added to the request, which are no part of its variant."""


class PriorCapture(NamedTuple):
    """An earlier capture that is reused, in place of downloading its URL again."""

    media_type: str
    digest: str
    size: int
    original_url: str
    original_time: int
    """The URL and the time of the record that has the payload."""
    confirmation: Exchange | None
    """The server's 304. None if it was not asked."""


class Cause(Enum):
    """Why a request got no whole response. The value is how reports put it."""

    NO_SUCH_HOST = "host name not found"
    NO_CONNECTION = "no connection"
    TIMEOUT = "timed out"
    CERTIFICATE = "untrusted certificate"
    TLS = "no secure connection"
    PROXY = "proxy failed"
    DISCONNECTED = "connection lost"
    ENDLESS = "an endless stream or poll"
    NO_ROOM = "too large for the free disk space"
    BAD_RESPONSE = "unreadable response"
    BAD_URL = "unusable URL"
    LOCAL_ADDRESS = "local address"
    ROBOTS = "forbidden by robots.txt"
    ROBOTS_UNAVAILABLE = "robots.txt unavailable"


class Failure(NamedTuple):
    cause: Cause
    detail: str = ""


class Result(NamedTuple):
    """A response that broke off has both an exchange and a failure."""

    exchange: Exchange | None
    failure: Failure | None = None
    first_byte: float = 0.0
    """Seconds from sending the request to the start of the answer."""
    zone: Zone = Zone.PUBLIC
    """Where the answer came from."""

    @property
    def status(self) -> int:
        return self.exchange.status if self.exchange else 0

    def discard(self) -> None:
        if self.exchange:
            discard(self.exchange.body)


def stand_in(url: str, time: int, status: int, headers: dict[str, str], body: Body) -> Exchange:
    """An exchange with a made-up HTTP head, for another protocol. That head is never stored."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return Exchange(url, time, b"", f"HTTP/1.1 {status} \r\n{lines}\r\n".encode(), status, body)


def in_memory(exchange: Exchange) -> Exchange:
    """With no more than the start of a large body, so that the file can be let go."""
    if isinstance(exchange.body, bytes):
        return exchange
    with exchange.body.open("rb") as file:
        return exchange._replace(body=file.read(64 * CHUNK))


def size_of(body: Body) -> int:
    return len(body) if isinstance(body, bytes) else body.size()


def chunks_of(body: Body) -> Iterator[bytes]:
    if isinstance(body, bytes):
        yield body
        return
    with body.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def discard(body: Body) -> None:
    if isinstance(body, Spooled):
        body.path.unlink(missing_ok=True)
