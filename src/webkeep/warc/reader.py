"""Reads WARC records as a stream, and finds its footing again after damage."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, TypeVar

from zlib_ng import zlib_ng

from webkeep.model.exchange import CHUNK
from webkeep.model.headers import Headers
from webkeep.warc.stream import GZIP_START, BrokenStreamError, CutShortError, InflateError, Stream

MAX_HEAD = 1 << 20
"""Bytes of a record's fields, or of the HTTP headers in it."""

_VERSION_LINE = re.compile(rb"WARC/\d+\.\d+\r?\n")

T = TypeVar("T")


class Damage(NamedTuple):
    offset: int
    description: str
    cut_short: bool
    """Whether the file merely stops early, as it does when its writer is killed."""
    resumes_at: int | None
    """Where whole records start again, if they do."""


class Record:
    """A record whose block can be read once, from start to end."""

    def __init__(self, stream: Stream, offset: int, fields: Headers, size: int) -> None:
        self.offset = offset
        self.fields = fields
        self.type = fields.get("warc-type").lower()
        self.remaining = size
        self._stream = stream

    def read_head(self) -> bytes:
        """The HTTP headers at the start of the block, with the blank line after them."""
        head = _read_head(self._stream, min(self.remaining, MAX_HEAD))
        self.remaining -= len(head)
        return head

    def chunks(self) -> Iterator[bytes]:
        """The rest of the block."""
        while self.remaining:
            chunk = self._stream.read(min(self.remaining, CHUNK))
            if not chunk:
                raise CutShortError("the file ends in the middle of a record")
            self.remaining -= len(chunk)
            yield chunk

    def finish(self) -> int:
        """Checks that the record is whole, and returns the offset of its end."""
        for _ in self.chunks():
            pass
        self._stream.skip_line_ends()
        return self._stream.offset


def read_record(file: BinaryIO, offset: int) -> Record:
    file.seek(offset)
    record = _next_record(Stream(file))
    if record is None:
        raise CutShortError("the file ends before the record")
    return record


def scan(file: BinaryIO, read: Callable[[Record], T], start: int = 0) -> Iterator[tuple[T, int] | Damage]:
    """What `read` makes of each record and where the record ends, given only once it proved whole."""
    position: int | None = start
    while position is not None:
        file.seek(position)
        stream = Stream(file)
        try:
            while record := _next_record(stream):
                value = read(record)
                position = record.finish()
                yield value, position
            return
        except BrokenStreamError as error:
            damaged, position = position, _find_record(file, position + 1)
            yield Damage(damaged, str(error), isinstance(error, CutShortError), position)


def _next_record(stream: Stream) -> Record | None:
    offset = stream.offset
    head = _read_head(stream, MAX_HEAD)
    if not head:
        return None
    fields = Headers(head)
    size = fields.get("content-length")
    if not _VERSION_LINE.match(head) or not (size.isascii() and size.isdigit() and len(size) < 20):
        raise BrokenStreamError("no WARC record starts here")
    return Record(stream, offset, fields, int(size))


def _read_head(stream: Stream, most: int) -> bytes:
    lines = []
    while line := stream.readline(most):
        lines.append(line)
        most -= len(line)
        if line in (b"\r\n", b"\n"):
            break
    return b"".join(lines)


def _find_record(file: BinaryIO, position: int) -> int | None:
    """The next offset at which a gzip member holds a record."""
    while True:
        file.seek(position)
        window = file.read(CHUNK + 4096)
        for match in re.compile(re.escape(GZIP_START)).finditer(window, 0, CHUNK + len(GZIP_START) - 1):
            try:
                if _VERSION_LINE.match(
                    zlib_ng.decompressobj(31).decompress(window[match.start() :][:4096], 16)
                ):
                    return position + match.start()
            except InflateError:
                continue
        if len(window) <= CHUNK:
            return None
        position += CHUNK
