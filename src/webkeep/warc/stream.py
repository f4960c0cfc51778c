"""The bytes of a file of records, whether it is plain, one gzip stream, or many."""

import re
from collections.abc import Iterator
from typing import BinaryIO, cast

from zlib_ng import zlib_ng

from webkeep.model.exchange import CHUNK

GZIP_START = b"\x1f\x8b\x08"
_READ = 1 << 15
_BLANK_LINE = re.compile(rb"\n\r?\n").search

InflateError = cast(type[Exception], zlib_ng.error)  # Its stub calls it an instance.


class BrokenStreamError(Exception):
    """The bytes cannot be what the format requires."""


class CutShortError(BrokenStreamError):
    """The file ends in the middle of something."""


class Stream:
    """Reads on from the file's position, across gzip members. It takes `end` for the end of the file."""

    def __init__(self, file: BinaryIO, end: int | None = None) -> None:
        self._file, self._end = file, end
        self._file_position = self._member_start = file.tell()
        self._input = self._read_file()
        self.is_gzip = self._input.startswith(GZIP_START[:1])
        self._inflater: zlib_ng._Decompress | None = None
        self._output, self._taken = b"", 0

    @property
    def offset(self) -> int:
        """The place in the file. Inside a gzip member, that is where the member starts."""
        unread = len(self._output) - self._taken
        if self.is_gzip and (self._inflater or unread):
            return self._member_start
        return self._file_position - len(self._input) - unread

    @property
    def progress(self) -> int:
        """As `offset`, but inside a gzip member it is about how far the file has been read."""
        is_inside = self.is_gzip and (self._inflater or self._taken < len(self._output))
        return self._file_position - len(self._input) if is_inside else self.offset

    def peek(self, most: int) -> bytes:
        """What comes next, as far as it is at hand."""
        return self._output[self._taken : self._taken + most]

    def read(self, most: int) -> bytes:
        """Some bytes, and none only at the end."""
        if self._taken == len(self._output):
            self._fill()
        data = self._output[self._taken : self._taken + most]
        self._taken += len(data)
        return data

    def readline(self, most: int) -> bytes:
        parts = []
        while most and (self._taken < len(self._output) or self._fill()):
            end = self._output.find(b"\n", self._taken, self._taken + most)
            parts.append(self.read(most if end < 0 else end + 1 - self._taken))
            if end >= 0:
                break
            most -= len(parts[-1])
        return b"".join(parts)

    def read_through_a_blank_line(self, most: int) -> bytes:
        is_at_a_line_s_end = self.peek(1).isspace()
        if not is_at_a_line_s_end and (end := _BLANK_LINE(self._output, self._taken, self._taken + most)):
            return self.read(end.end() - self._taken)
        lines = []
        while line := self.readline(most):
            lines.append(line)
            most -= len(line)
            if line in (b"\r\n", b"\n"):
                break
        return b"".join(lines)

    def skip_line_ends(self) -> None:
        """Passes the gap after a record and checks its member's CRC, but enters no further member."""
        while self._taken < len(self._output) or self._fill(next_member=False):
            if self._output[self._taken] not in b"\r\n":
                break
            self._taken += 1

    def _fill(self, next_member: bool = True) -> bool:
        self._output, self._taken = b"", 0
        while not self._output:
            if self.is_gzip and not self._inflater and not next_member:
                return False
            self._input = self._input or self._read_file()
            if not self._input and not self._inflater:
                return False
            if self.is_gzip:
                self._inflate()
            else:
                self._output, self._input = self._input, b""
        return True

    def _inflate(self) -> None:
        if not self._inflater:
            self._member_start = self._file_position - len(self._input)
            self._inflater = zlib_ng.decompressobj(31)
        try:
            self._output = self._inflater.decompress(self._input, CHUNK)
        except InflateError as error:
            raise BrokenStreamError(f"bad gzip data ({str(error).rpartition(': ')[2]})") from None
        if self._inflater.eof:
            self._input, self._inflater = self._inflater.unused_data, None
        elif self._input or self._output:
            self._input = self._inflater.unconsumed_tail
        else:
            raise CutShortError("the file ends in the middle of a record")

    def _read_file(self) -> bytes:
        data = self._file.read(_READ if self._end is None else min(_READ, self._end - self._file_position))
        self._file_position += len(data)
        return data


def bytes_between(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    """As they are stored, in pieces."""
    file.seek(start)
    while start < end:
        if not (piece := file.read(min(CHUNK, end - start))):
            raise BrokenStreamError("it is cut short")
        start += len(piece)
        yield piece
