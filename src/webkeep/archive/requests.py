"""Finds the request record of a capture. The catalog does not list it, but it is next to the response."""

from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from sqlalchemy import func, select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.ingest import reading
from webkeep.db.schema import captures, warc_files
from webkeep.warc.reader import read_record
from webkeep.warc.stream import BrokenStreamError

_NEIGHBOURS = 4
_LARGEST_BODY = 1 << 20


class StoredRequest(NamedTuple):
    offset: int
    length: int
    body: bytes


def request_of(archive: Archive, capture: Capture, previous_end: int) -> StoredRequest | None:
    """`previous_end` is where the capture before it in its file ends."""
    with suppress(OSError, BrokenStreamError), archive.folder.open_warc(capture.file) as file:
        ids, own_end = set(read_record(file, capture.offset).ids), capture.offset + capture.length
        return _from(file, previous_end, capture, ids) or _from(file, own_end, capture, ids)
    return None


def _from(file: BinaryIO, offset: int, capture: Capture, ids: set[str]) -> StoredRequest | None:
    with suppress(BrokenStreamError):
        for _ in range(_NEIGHBOURS):
            record = read_record(file, offset)
            if record.type not in ("request", "warcinfo", "metadata"):
                break
            is_its_own = ids.intersection(record.ids) or len(set(record.ids)) == len(ids) == 1
            if record.type == "request" and is_its_own and reading.url_of(record) == capture.url:
                is_read = record.remaining <= _LARGEST_BODY
                body = b"".join(reading.head_and_payload(record)[1]) if is_read else b""
                return StoredRequest(offset, record.finish() - offset, body)
            offset = record.finish()
    return None


def previous_ends(archive: Archive, file: str) -> Iterator[tuple[int, int]]:
    """The offset of each capture in a file, with the end of the capture before it."""
    c = captures.c
    ends = select(c.offset, func.lag(c.offset + c.length, 1, 0).over(order_by=c.offset))
    file_id = select(warc_files.c.id).where(warc_files.c.name == file).scalar_subquery()
    with archive.catalog.scan() as connection:
        yield from connection.execute(ends.where(c.file_id == file_id))
