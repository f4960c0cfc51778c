"""Recognizes an archived body that a server has only compressed anew.

Servers vary gzip's header, its level, or the coding itself. WARC digests cover the coded bytes, so such an
answer can be a revisit record only as the payload that the archive has.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.extract import coding
from webkeep.extract.response import MAX_DOCUMENT
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Body, Exchange, chunks_of, discard
from webkeep.model.headers import SET_ASIDE, Headers
from webkeep.warc.records import digest_of

_OF_THE_CODED_BYTES = re.compile(
    rb"\n(?=(?:content-(?:length|md5|digest)|(?:repr-)?digest)[ \t]*:)", re.IGNORECASE
)
_CODING = re.compile(rb"\n(?=content-encoding[ \t]*:)", re.IGNORECASE)
_IS_A_GZIP_FILE = re.compile(r"[^?]*\.t?gz(?:\?|$)", re.IGNORECASE).match
"""Some servers call its compression a coding. But it is saved as it is, so each of its bytes counts."""


def as_archived(archive: Archive, exchange: Exchange, earlier: Capture | None) -> Exchange:
    """Swaps in the earlier capture's payload if both decode to the same, and discards the new body."""
    if earlier is None or not _are_comparable(exchange, earlier):
        return exchange
    with suppress(ArchiveError, coding.CodingError):
        now, then = Headers(exchange.response_head), Headers(archive.head(earlier))
        if not (coding.codings_of(now) or coding.codings_of(then)):
            return exchange
        received = digest_of(chunks_of(exchange.body))
        if received == earlier.digest:
            return exchange
        content = _digest_of_content(chunks_of(exchange.body), now)
        if content == _digest_of_content(archive.payload(earlier), then):
            head = describing(exchange.response_head, now, then, earlier.size)
            body = _in_place_of(exchange.body, archive.payload(earlier))
            return exchange._replace(response_head=head, body=body, received_digest=received)
    return exchange


def have_same_content(archive: Archive, one: Capture, other: Capture) -> bool:
    def digest(capture: Capture) -> str:
        return _digest_of_content(archive.payload(capture), Headers(archive.head(capture)))

    with suppress(ArchiveError, coding.CodingError):
        return one.digest == other.digest or digest(one) == digest(other)
    return False


def _are_comparable(exchange: Exchange, earlier: Capture) -> bool:
    is_whole = not (exchange.truncated or earlier.truncated) and exchange.status == earlier.status != 206
    has_room = earlier.size <= MAX_DOCUMENT or not isinstance(exchange.body, bytes)
    return is_whole and has_room and earlier.size > 0 and not _IS_A_GZIP_FILE(exchange.url)


def _digest_of_content(payload: Iterable[bytes], headers: Headers) -> str:
    return digest_of(coding.decode_unless_bomb(payload, headers))


def describing(head: bytes, now: Headers, then: Headers, size: int) -> bytes:
    """`head`, whose headers are `now`, made to agree with a payload that is coded as `then` says."""
    head, added = _OF_THE_CODED_BYTES.sub(SET_ASIDE, head), []
    if now.get("content-length") and not now.get("transfer-encoding"):
        added.append(f"Content-Length: {size}\r\n")
    if now.all("content-encoding") != then.all("content-encoding"):
        head = _CODING.sub(SET_ASIDE, head)
        added += [f"Content-Encoding: {value}\r\n" for value in then.all("content-encoding")]
    status_line, _, fields = head.partition(b"\n")
    return status_line + b"\n" + "".join(added).encode(errors="surrogateescape") + fields


def _in_place_of(body: Body, payload: Iterable[bytes]) -> Body:
    if isinstance(body, bytes):
        return b"".join(payload)
    copy = body.beside(".archived")
    with copy.open("wb") as file:
        file.writelines(payload)
    discard(body)
    return copy
