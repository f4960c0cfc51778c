"""Reads one record of any tool's making, checks its digests, and says what the catalog is to know of it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from webkeep import urls
from webkeep.archive.description import Asked, Description, key_of, stable_key_of
from webkeep.archive.recordings import is_a_recording
from webkeep.extract import coding
from webkeep.extract.headers import redirect_target
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_title, media_type_of
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.headers import Headers, status_of
from webkeep.warc import digests
from webkeep.warc.reader import Record
from webkeep.warc.records import PRIVATE

DAMAGED = "damaged"
"""In place of a reason for truncation, for a record whose block is not what its digest says."""
_DESCRIBED, _UNASKED = (*Description._fields, *Asked._fields), Asked()


@dataclass
class Reading:
    type: str
    offset: int
    url: str | None
    ids: list[str]
    """Its own, and then those of the records that it goes with."""
    fingerprint: bytes = b""
    """A digest of all its bytes, by which a repeated import is recognized."""
    capture: dict[str, Any] | None = None
    asked: Asked | None = None
    crawl: str | None = None
    is_private: bool = False
    has_sound_payload: bool = False
    problems: list[str] = field(default_factory=list)
    quirks: list[str] = field(default_factory=list)
    """Faults of the tool that wrote it, which do its content no harm."""


def read(record: Record) -> Reading:
    fields = record.fields
    reading = Reading(record.type, record.offset, url_of(record), record.ids)
    fingerprint, block = hashlib.sha256(record.header), digests.Check(fields.get("warc-block-digest"))
    record.taps += [fingerprint.update, block.update]
    try:
        time = clock.start_of(fields.get("warc-date")) if reading.url else 0
    except UsageError:
        reading.problems.append("a record has no valid date")
    else:
        _read_block(record, reading, time)
    record.skip()
    reading.fingerprint = fingerprint.digest()[:16]
    # Some tools give a revisit record the block digest of its original.
    if not block.holds and record.type != "revisit":
        _note_mismatch(record, reading, "block")
        if reading.capture and not reading.has_sound_payload:
            reading.capture["truncated"] = DAMAGED
    return reading


def _note_mismatch(record: Record, reading: Reading, digest: str) -> None:
    notes = reading.quirks if record.has_checksum else reading.problems
    if not notes:
        notes.append(f"a record does not match its {digest} digest")


def head_and_payload(record: Record) -> tuple[bytes, Iterator[bytes]]:
    """A record's HTTP head, made up if it has none, and its body without chunk framing."""
    if record.type == "resource":
        return _made_up_head(record.fields.get("content-type")), record.chunks()
    head = record.read_head()
    if record.type == "response" and not status_of(head):  # HTTP/0.9, which old ARC files hold.
        return _made_up_head(""), chain([head], record.chunks())
    is_chunked = b"chunked" in head.lower() and "chunked" in Headers(head).get("transfer-encoding").lower()
    return head, coding.dechunk(record.chunks()) if is_chunked else record.chunks()


def _read_block(record: Record, reading: Reading, time: int) -> None:
    if record.type == "warcinfo":
        about = Headers(b"\n" + record.read_head())
        if about.get("software").startswith("webkeep/"):
            reading.crawl = _printable(about.get("ispartof")) or None
            reading.is_private = any(map(about.get, PRIVATE)) or is_a_recording(reading.crawl)
    elif record.type == "request" and reading.url:
        head, body = head_and_payload(record)
        reading.asked = Asked.of(head, coding.read_up_to(body, MAX_DOCUMENT)[0], time)
    elif record.type in ("response", "resource", "revisit") and reading.url:
        _read_capture(record, reading, reading.url, time)


def _read_capture(record: Record, reading: Reading, url: str, time: int) -> None:
    fields, is_revisit = record.fields, record.type == "revisit"
    is_empty = record.type == "response" and not record.remaining
    head, payload = head_and_payload(record)
    # Tools differ on whether this digest covers the chunk framing.
    declared = fields.get("warc-payload-digest")
    framed = unframed = digests.Check(declared)
    if b"chunked" in head.lower():
        record.taps.append((framed := digests.Check(declared)).update)
    content, size, digest = _measure(payload, unframed)
    record.skip()
    truncated = None if is_revisit else fields.get("warc-truncated") or ("unspecified" if is_empty else None)
    status, headers = status_of(head), Headers(head)
    media_type = media_type_of(headers, [content])
    if media_type in HTML_TYPES and size and not url.startswith("urn:"):
        title = find_title(headers, content)
    else:
        title = _printable(fields.get("webkeep-title")) or None
    description = Description(
        url=url,
        key=key_of(url),
        stable_key=stable_key_of(url, time),
        time=time,
        status=status,
        media_type=media_type,
        title=title,
        location=redirect_target(url, status, headers),
        # Our own digest, since a wrong one that we trusted would give a later capture another's body.
        digest=(framed.expected or "") if is_revisit else digest,
        size=size,
        truncated=truncated,
        record_id=reading.ids[0],
        device=PHONE if fields.get("webkeep-device") == PHONE else None,
    )
    reading.capture = dict(
        zip(_DESCRIBED, (*description, *_UNASKED), strict=True),
        variant=_printable(fields.get("webkeep-variant")) or None,
        alias=framed.expected if framed.expected != digest and (framed.holds or unframed.holds) else None,
        is_revisit=is_revisit,
        borrows_head=is_revisit and status in (0, 304),
        refers_to=_referred_to(fields) if is_revisit else None,
        record_id=_printable(reading.ids[0]),
        truncated=truncated and _printable(truncated),
    )
    reading.has_sound_payload = bool(framed.expected) and (framed.holds or unframed.holds)
    if not (is_revisit or truncated or framed.holds or unframed.holds):
        _note_mismatch(record, reading, "payload")


def _referred_to(fields: Headers) -> str:
    return _printable(
        f"{fields.get('warc-refers-to-date')} {fields.get('warc-refers-to-target-uri').strip('<>')}"
    )


def _measure(payload: Iterable[bytes], check: digests.Check) -> tuple[bytes, int, str]:
    """The payload's start, its size and its digest."""
    state, start, size = hashlib.sha256(), [], 0
    for chunk in payload:
        state.update(chunk)
        check.update(chunk)
        if size < MAX_DOCUMENT // 16:
            start.append(chunk)
        size += len(chunk)
    return b"".join(start), size, "sha256:" + state.hexdigest()


def url_of(record: Record) -> str | None:
    """Also of a resource that is not on the web, such as a screenshot, but not of a crawler's own logs."""
    target = urls.escape_bytes(record.target)
    if record.type == "resource" and re.match(r"(?!https?:|ftps?:|dns:|metadata:)[a-z]+:", target):
        return re.sub(r"[\x00-\x20]", lambda blank: f"%{ord(blank[0]):02X}", target)
    return urls.normalize(target)


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()[:10_000]


def _made_up_head(content_type: str) -> bytes:
    typed = f"Content-Type: {content_type}\r\n" if content_type else ""
    return f"HTTP/1.1 200 OK\r\n{typed}\r\n".encode(errors="surrogateescape")
