"""Appends captures to WARC files that no other writer touches."""

import os
import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, bindparam, insert, select, update

from webkeep.archive.captures import IS_WEB
from webkeep.archive.description import Asked, Description
from webkeep.archive.folder import Folder
from webkeep.archive.packing import Packed, revisit
from webkeep.db.bulk import Bulk, Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_ORIGINAL, captures, warc_files
from webkeep.model import clock
from webkeep.model.exchange import Body, chunks_of, discard
from webkeep.warc import records

IMPORTED_PREFIX = "imported-"

_FILE_NAME = re.compile(r"webkeep-\d{14}-\d{5,}-([\da-f]{8})\.warc\.gz")
_ORIGINALS = Lookup(
    select(captures.c.digest, captures.c.record_id, captures.c.url, captures.c.time).where(
        IS_ORIGINAL, IS_WEB, captures.c.truncated.is_(None)
    ),
    captures.c.digest,
)
_INSERT_CAPTURES = Bulk(
    insert(captures),
    (*Description._fields, *Asked._fields, "is_revisit", "borrows_head", "file_id", "offset", "length"),
)
_SET_LENGTH = update(warc_files).where(warc_files.c.id == bindparam("file_id"))


def writer_of(file_name: str) -> str | None:
    """The name of the writer that made a file, which is also that of its lock and its spool."""
    match = _FILE_NAME.fullmatch(file_name)
    return match[1] if match else None


@dataclass
class _File:
    id: int
    handle: BinaryIO
    length: int = 0


class Writer:
    """First `append`, which makes records durable, and then `commit`, which makes them known.

    Records left between the two by a crash are found by `recovery`.
    """

    def __init__(
        self, folder: Folder, catalog: Catalog, crawl: str, about: records.Fields, file_size: int
    ) -> None:
        self._folder = folder
        self._catalog = catalog
        self._crawl = crawl
        self._about = {**about, "isPartOf": crawl}
        self._file_size = file_size
        self._name = secrets.token_hex(4)
        self._serial = 0
        self._file: _File | None = None
        self._rows: list[tuple[object, ...]] = []
        self._lengths: dict[int, int] = {}
        self._lock = folder.try_lock(self._name)
        self.spool = folder.spools / self._name
        self.spool.mkdir(parents=True)

    def append(self, batch: Sequence[Packed]) -> None:
        """Blocks on the disk. A payload that the archive already holds becomes a revisit record."""
        originals = self._originals([packed.description.digest for packed in batch])
        for packed in batch:
            about = packed.description
            may_share = about.size and not (
                about.truncated or packed.is_confirmation or about.url.startswith("urn:")
            )
            original = originals.get(about.digest) if may_share else None
            if may_share and not original:
                originals[about.digest] = (about.record_id, about.url, about.time)
            file = self._file if self._file and self._file.length < self._file_size else self._next_file()
            # A response that a crash parts from its request is taken for the answer to a GET.
            is_get = packed.asked.method == "GET"
            self._write(file, b"" if is_get else packed.request)
            offset = file.length
            self._write(file, revisit(packed, *original) if original else packed.response)
            is_revisit = original is not None or packed.is_confirmation
            borrows_head = packed.is_confirmation or (is_revisit and not packed.head)
            self._rows.append(
                (*about, *packed.asked, is_revisit, borrows_head, file.id, offset, file.length - offset)
            )
            self._write(file, packed.request if is_get else b"")
            self._lengths[file.id] = file.length
            discard(packed.response)
        if batch:
            self._sync()

    def commit(self, connection: Connection) -> None:
        if self._rows:
            _INSERT_CAPTURES.run(connection, self._rows)
            connection.execute(
                _SET_LENGTH, [{"file_id": id_, "length": n} for id_, n in self._lengths.items()]
            )
        self._rows, self._lengths = [], {}

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # All that counts was synced. On a full disk the rest cannot be.
                self._file.handle.close()
        shutil.rmtree(self.spool, ignore_errors=True)
        if self._lock:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def _originals(self, digests: list[str]) -> dict[str, tuple[str, str, int]]:
        with self._catalog.read() as connection:
            rows = _ORIGINALS.run(connection, digests)
            return {digest: (record_id, url, time) for digest, record_id, url, time in rows}

    def _next_file(self) -> _File:
        if self._file:
            self._sync()
            self._file.handle.close()
        self._serial += 1
        name = f"webkeep-{clock.stamp(clock.now())}-{self._serial:05}-{self._name}.warc.gz"
        with self._catalog.write() as connection:
            row = insert(warc_files).values(name=name, crawl=self._crawl, length=0)
            file_id = connection.execute(row).lastrowid
        self._file = _File(file_id, (self._folder.warcs / name).open("xb", buffering=1 << 20))
        self._write(self._file, records.warcinfo(name, self._about))
        self._sync_folder()
        return self._file

    def _write(self, file: _File, record: Body) -> None:
        for chunk in chunks_of(record):
            file.length += file.handle.write(chunk)

    def _sync(self) -> None:
        assert self._file
        self._file.handle.flush()
        os.fsync(self._file.handle.fileno())

    def _sync_folder(self) -> None:
        """Makes a new file's name durable, where the system allows that."""
        with suppress(OSError):
            descriptor = os.open(self._folder.warcs, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
