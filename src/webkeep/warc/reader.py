"""Reads WARC and ARC records as a stream, and resumes at the next whole record after damage."""

import math
import re
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple, TypeVar

from zlib_ng import zlib_ng

from webkeep.model.exchange import CHUNK
from webkeep.model.headers import Headers
from webkeep.warc.records import VARIANT_MARK
from webkeep.warc.stream import GZIP_START, BrokenStreamError, CutShortError, InflateError, Stream

MAX_HEAD = 1 << 20
"""Bytes of a record's fields, or of the HTTP headers in it."""
NO_RECORD = "no record starts here"

_WARC_LINE = rb"WARC/\d+\.\d+\r?\n"
_ARC_LINE = rb"([a-z]+:[^\n]{1,9000}?) ([\da-fA-F.:-]+) (\d{12}|\d{14}) (\S++)[^\n]{0,2000} (\d{1,19})\r?\n"
_IS_WARC, _IS_ARC = re.compile(_WARC_LINE).match, re.compile(_ARC_LINE).match
_IN_PLAIN_FILE = re.compile(rb"%s(?=[\w-]+:)|(?<=\n)(?:https?|dns):(?=[^\n]{0,9000}? \d{14} )" % _WARC_LINE)
_IN_ANY_FILE = re.compile(re.escape(GZIP_START))
_MOST_MENDED = 64_000_000
_LOOK_AHEAD = 1 << 14
_MOST_READINGS = 8

T = TypeVar("T")


class Damage(NamedTuple):
    offset: int
    description: str
    cut_short: bool = False
    """Whether the file merely stops early, as it does when its writer is killed."""
    resumes_at: int | None = None
    """Where whole records start again, if they do."""

    @property
    def is_another_format(self) -> bool:
        return self.offset == 0 and self.description == NO_RECORD and not self.resumes_at


class NoRecordError(BrokenStreamError):
    """The bytes can be read, but they are no record."""


class Record:
    """A record whose block can be read once, from start to end. One from an ARC file gets WARC's fields."""

    def __init__(self, stream: Stream, offset: int, header: bytes) -> None:
        self.offset = offset
        self.header = header
        self.fields = Headers(header)
        self.type = self.fields.get("warc-type").lower()
        if (size := _length_in(self.fields)) is None:
            raise NoRecordError("a record has no length")
        self.remaining: int = size
        self.taps: list[Callable[[bytes], object]] = []
        """Each is given every byte of the block as it is read."""
        self.has_checksum = stream.is_gzip
        """Whether gzip vouches that its bytes are as they were written."""
        self._stream = stream

    @property
    def stated_target(self) -> str:
        """As other tools read it."""
        return self.fields.get("warc-target-uri").strip("<>")

    @property
    def target(self) -> str:
        """Without the mark that we put on a variant."""
        stated, get = self.stated_target, self.fields.get
        if VARIANT_MARK not in stated or not (get("webkeep-variant-mark") or get("webkeep-variant")):
            return stated
        path = re.split(r"[?#]", stated, maxsplit=1)[0]
        return path.removesuffix(VARIANT_MARK) + stated[len(path) :]

    @property
    def ids(self) -> list[str]:
        """Its own, and then those of the records that it goes with."""
        return [self.fields.get("warc-record-id"), *self.fields.all("warc-concurrent-to")]

    def read_head(self) -> bytes:
        """The HTTP headers at the start of the block, with the blank line after them."""
        return self._taken(self._stream.read_through_a_blank_line(min(self.remaining, MAX_HEAD)))

    def chunks(self) -> Iterator[bytes]:
        """The rest of the block."""
        while self.remaining:
            chunk = self._stream.read(min(self.remaining, CHUNK))
            if not chunk:
                raise CutShortError("the file ends in the middle of a record")
            yield self._taken(chunk)

    def skip(self) -> None:
        for _ in self.chunks():
            pass

    def end_in_a_plain_file(self) -> int | None:
        """Where its block ends, before the line ends that follow. None in gzip."""
        self.skip()
        return None if self._stream.is_gzip else self._stream.offset

    def finish(self) -> int:
        """Checks that the record is whole, and returns the offset of its end."""
        self.skip()
        self._stream.skip_line_ends()
        return self._stream.offset

    def _taken(self, data: bytes) -> bytes:
        self.remaining -= len(data)
        for tap in self.taps:
            tap(data)
        return data


def read_record(file: BinaryIO, offset: int) -> Record:
    file.seek(offset)
    stream = Stream(file)
    return _record(stream, offset, stream.readline(MAX_HEAD))


def mend_last_record(file: BinaryIO, damage: Damage) -> bytes | None:
    """A plain file's last record with its true length, if its HTTP message is whole."""
    if damage.resumes_at or not damage.cut_short:
        return None
    try:
        record = read_record(file, damage.offset)
        if record.has_checksum or record.remaining > _MOST_MENDED:
            return None
        head, body = record.read_head(), bytearray()
        record.taps.append(body.extend)
    except BrokenStreamError:
        return None
    with suppress(CutShortError):
        record.finish()
    length = _length_in(Headers(head))
    if length is None or length > len(body):
        return None
    block = head + body[:length]
    return re.sub(rb"(?im)^(content-length:) *\d+", rb"\1 %d" % len(block), record.header) + block


def scan(file: BinaryIO, read: Callable[[Record], T], start: int = 0) -> Iterator[tuple[T, int] | Damage]:
    """Yields `read(record)` and the record's end, once the record has proved whole. Or else the damage."""
    position: int | None = start
    reached, read_twice = start, 0
    while position is not None:
        end = None
        # Each record that overstates its length has the ones after it read again. Once that has cost
        # too much, a record may run no further than the next that seems to start.
        if position < reached and read_twice > _MOST_READINGS * (reached - start) + CHUNK:
            file.seek(position)
            end = _find_record(file, position + 1, is_gzip=file.read(1) == GZIP_START[:1])
        file.seek(position)
        position, read_to = yield from _scan_on(file, Stream(file, end), read, end)
        reached, read_twice = max(reached, read_to), read_twice + max(read_to - (position or 0), 0)


def _scan_on(
    file: BinaryIO, stream: Stream, read: Callable[[Record], T], last: int | None
) -> Generator[tuple[T, int] | Damage, None, tuple[int | None, int]]:
    """Reads as far as this stream leads. Returns where a new one is to start, and how far it has read."""
    is_lost = False
    try:
        while True:
            offset, shown_offset = stream.offset, stream.progress
            if not (line := stream.readline(MAX_HEAD)):
                return last, stream.progress
            if not line.strip():
                continue
            try:
                record = _record(stream, offset, line)
            except NoRecordError as error:
                if not stream.is_gzip:
                    raise
                if not is_lost:  # Within gzip, the only way on is line by line.
                    yield Damage(shown_offset, str(error))
                is_lost = True
                continue
            is_lost = False
            value = read(record)
            end = record.finish()
            if not _may_start_record(stream.peek(8)):
                _check_for_overrun(file, stream, offset, end)
            yield value, end
    except BrokenStreamError as error:
        resumes_at = _find_record(file, offset + 1, stream.is_gzip)
        cut_short = isinstance(error, CutShortError)
        why = "a record is shorter than it says" if cut_short and resumes_at else str(error)
        yield Damage(shown_offset, why, cut_short, resumes_at)
        return resumes_at, stream.progress


def _length_in(headers: Headers) -> int | None:
    length = headers.get("content-length")
    return int(length) if length.isascii() and length.isdigit() and len(length) < 20 else None


def _may_start_record(start: bytes) -> bool:
    return start.startswith((b"WARC/", b"http", b"dns:")) or b"WARC/".startswith(start)


def _check_for_overrun(file: BinaryIO, stream: Stream, offset: int, end: int) -> None:
    """A record that is shorter than it says has swallowed the start of the next."""
    reading_at = file.tell()
    following = _find_record(file, offset + 1, stream.is_gzip, last=end - (not stream.is_gzip))
    file.seek(reading_at)
    if following is not None:
        raise BrokenStreamError("a record is shorter than it says")


def _record(stream: Stream, offset: int, line: bytes) -> Record:
    if _IS_WARC(line):
        header = line + stream.read_through_a_blank_line(MAX_HEAD)
        if not header.endswith((b"\n\n", b"\n\r\n")):
            error = CutShortError if len(header) < MAX_HEAD else NoRecordError
            raise error("a record's fields have no end")
        return Record(stream, offset, header)
    if arc := _IS_ARC(line):
        return Record(stream, offset, _warc_header(arc))
    raise NoRecordError(NO_RECORD)


def _warc_header(arc: re.Match[bytes]) -> bytes:
    url, address, date, media_type, size = (part.decode("latin-1") for part in arc.groups())
    is_http = url.startswith("http")
    date = date.ljust(14, "0")
    fields = {
        "WARC-Type": "response" if is_http else "warcinfo" if url.startswith("filedesc:") else "resource",
        # Made from the record, so that importing it again gives the same.
        "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, f'{url} {date} {size}').urn}>",
        "WARC-Date": f"{date[:4]}-{date[4:6]}-{date[6:8]}T{date[8:10]}:{date[10:12]}:{date[12:]}Z",
        "WARC-Filename" if url.startswith("filedesc:") else "WARC-Target-URI": url.replace(" ", "%20"),
        "WARC-IP-Address": address if is_http else "",
        "Content-Type": "application/http;msgtype=response" if is_http else media_type,
        "Content-Length": size,
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value)
    return f"WARC/1.1\r\n{lines}\r\n".encode("latin-1")


def _find_record(file: BinaryIO, position: int, is_gzip: bool, last: float = math.inf) -> int | None:
    """The next offset at which a record starts. A file whose start is lost may yet be gzip."""
    while position <= last:
        file.seek(position)
        window = file.read(CHUNK + _LOOK_AHEAD)
        members = (each.start() for each in _IN_ANY_FILE.finditer(window) if _is_member(window, each.start()))
        plain = None if is_gzip else _IN_PLAIN_FILE.search(window)
        found = plain.start() if plain else next(members, None)
        if found is not None and found <= CHUNK:
            return position + found if position + found <= last else None
        if len(window) <= CHUNK:
            return None
        position += CHUNK
    return None


def _is_member(window: bytes, start: int) -> bool:
    try:
        content = zlib_ng.decompressobj(31).decompress(window[start : start + _LOOK_AHEAD], _LOOK_AHEAD)
    except InflateError:
        return False
    return bool(_IS_WARC(content) or _IS_ARC(content))
