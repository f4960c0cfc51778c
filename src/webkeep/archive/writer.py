"""Appends captures to WARC files that no other writer touches."""

import io
import os
import secrets
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, bindparam, select, update

from webkeep.archive.archive import Archive
from webkeep.archive.captures import IS_WEB
from webkeep.archive.description import Asked, Description
from webkeep.archive.ingest.indexing import add_file
from webkeep.archive.packing import Packed, revisit
from webkeep.archive.storage import space, swap
from webkeep.archive.storage.folder import GIVES_WAY
from webkeep.archive.storage.store import sync_folder
from webkeep.db.bulk import Bulk, Lookup
from webkeep.db.schema import IS_ORIGINAL, captures, warc_files
from webkeep.model import clock
from webkeep.model.errors import QuotaError
from webkeep.model.exchange import Body, chunks_of, discard, size_of
from webkeep.model.headers import status_of
from webkeep.model.spool import Spool
from webkeep.policy.variants import NAVIGATION
from webkeep.warc import records
from webkeep.warc.reader import read_record

_ORIGINALS = Lookup(
    select(captures.c.digest, captures.c.record_id, captures.c.url, captures.c.time).where(
        IS_ORIGINAL, IS_WEB, captures.c.truncated.is_(None)
    ),
    captures.c.digest,
)
_PAGES = Lookup(
    select(captures.c.url, captures.c.digest).where(
        captures.c.variant == NAVIGATION, captures.c.status == 200, captures.c.media_type == "text/html"
    ),
    captures.c.key,
)
_INSERT_CAPTURES = Bulk(
    captures,
    (*Description._fields, *Asked._fields, "is_revisit", "borrows_head", "file_id", "offset", "length"),
)
_ROW_SIZE = 700
"""About what a capture adds to the catalog."""
_SET_LENGTH = update(warc_files).where(warc_files.c.id == bindparam("file_id"))


@dataclass
class _File:
    id: int
    path: Path
    handle: BinaryIO
    length: int = 0


class Writer:
    """First `append`, which makes records durable, and then `commit`, which makes them known.

    Records left between the two by a crash are found by `Archive.recover`.
    """

    def __init__(
        self,
        archive: Archive,
        crawl: str,
        about: records.Fields,
        file_size: int = 10**9,
        gives_way: bool = False,
        upload: Callable[[str, Path], None] | None = None,
    ) -> None:
        """One that gives way uses `store` alone, and lets a purge happen between its batches."""
        self._folder = folder = archive.folder
        self._catalog = archive.catalog
        self._upload = upload or folder.store.put
        self._crawl = crawl
        self._about = {**about, "isPartOf": crawl}
        self._file_size = file_size
        self._name = secrets.token_hex(4)
        self._serial = 0
        self._file: _File | None = None
        self._rows: list[tuple[object, ...]] = []
        self._lengths: dict[int, int] = {}
        self.spool = Spool(folder.spools / self._name, is_encrypted=folder.key is not None)
        with folder.turn():
            swap.finish(folder, self._catalog)
            self._lock = folder.try_lock(self._name)
            self.spool.folder.mkdir(parents=True)
            if gives_way:
                (self.spool.folder / GIVES_WAY).touch()

    def store(self, batch: Sequence[Packed], heeds_quota: bool = True) -> None:
        """No file stays open between batches, since Windows would not let a purge delete it."""
        with self._folder.writing(), self._folder.turn():
            swap.finish(self._folder, self._catalog)
            try:
                if batch:
                    self._reopen_file()
                self.append(batch, heeds_quota)
                if self._file:
                    self._file.handle.close()
                with self._catalog.write() as connection:
                    self.commit(connection)
            except BaseException:
                self._abandon_file()
                raise

    def append(self, batch: Sequence[Packed], heeds_quota: bool = True) -> None:
        """Blocks on the disk. A payload that the archive already holds becomes a revisit record."""
        originals = self.originals_of([packed.description.digest for packed in batch])
        if batch and heeds_quota:
            self._check_quota(batch, originals)
        self.write(batch, originals)
        for packed in batch:
            discard(packed.response)

    def write(self, batch: Sequence[Packed], originals: dict[str, tuple[str, str, int]]) -> None:
        """As `append`, but the batch's files are left to the caller."""
        beside_pages = self._beside_pages(batch)
        for packed in batch:
            about = packed.description
            original = originals.get(about.digest) if packed.may_share else None
            if packed.may_share and not original:
                originals[about.digest] = (about.record_id, about.url, about.time)
            file = self._file if self._file and self._file.length < self._file_size else self._next_file()
            # A response that a crash parts from its request is taken for the answer to a GET.
            is_get = packed.asked.method == "GET"
            self._write(file, [] if is_get else [packed.request])
            offset = file.length
            response = revisit(packed, *original) if original else packed.response
            is_marked = (about.url, about.digest) in beside_pages and not packed.is_plain
            self._write(file, _as_a_variant(response) if is_marked else chunks_of(response))
            is_revisit = original is not None or packed.is_confirmation
            borrows_head = is_revisit and status_of(packed.head) in (0, 304)
            self._rows.append(
                (*about, *packed.asked, is_revisit, borrows_head, file.id, offset, file.length - offset)
            )
            self._write(file, [packed.request] if is_get else [])
            self._lengths[file.id] = file.length
        if batch and self._folder.can_append:
            self._sync()
        elif batch:
            self._end_file()

    def commit(self, connection: Connection) -> None:
        if self._rows:
            _INSERT_CAPTURES.run(connection, self._rows)
            connection.execute(
                _SET_LENGTH, [{"file_id": id_, "length": n} for id_, n in self._lengths.items()]
            )
        self._rows, self._lengths = [], {}

    def close(self) -> None:
        self._abandon_file()
        shutil.rmtree(self.spool.folder, ignore_errors=True)
        if self._lock:
            self._lock.release()
            with suppress(OSError):
                (self._folder.locks / self._name).unlink()

    def _reopen_file(self) -> None:
        if file := self._file:
            try:
                file.handle = self._folder.open(file.path, "r+b")
            except FileNotFoundError:  # A purge has written it anew.
                self._file = None
            else:
                file.handle.seek(file.length)

    def _abandon_file(self) -> None:
        if self._file:
            with suppress(OSError):  # All that counts was synced. On a full disk the rest cannot be.
                self._file.handle.close()
        self._file, self._rows, self._lengths = None, [], {}

    def _check_quota(self, batch: Sequence[Packed], held: Container[str]) -> None:
        if (room := space.room(self._folder, self._catalog)) is not None:
            new = {each.description.digest: each for each in batch if each.description.digest not in held}
            needed = sum(size_of(each.response) for each in new.values())
            needed += sum(len(each.request) + len(each.head) + 2 * _ROW_SIZE for each in batch)
            if needed > room:
                raise QuotaError(needed)

    def originals_of(self, digests: list[str]) -> dict[str, tuple[str, str, int]]:
        """The id, URL and time of the record that has each payload."""
        with self._catalog.read() as connection:
            rows = _ORIGINALS.run(connection, digests)
            return {digest: (record_id, url, time) for digest, record_id, url, time in rows}

    def _beside_pages(self, batch: Sequence[Packed]) -> set[tuple[str, str]]:
        """The URLs and digests of what scripts were given at the address of a page."""
        variants = [each.description for each in batch if not each.is_plain and each.asked.method == "GET"]
        if not variants:
            return set()
        pages = {
            (about.url, about.digest)
            for each in batch
            if each.is_plain and (about := each.description).media_type == "text/html" and about.status == 200
        }
        with self._catalog.read() as connection:
            pages.update(
                (url, digest) for url, digest in _PAGES.run(connection, [each.key for each in variants])
            )
        addresses = {url for url, _ in pages}
        return {(each.url, each.digest) for each in variants if each.url in addresses} - pages

    def _next_file(self) -> _File:
        self._end_file()
        self._serial += 1
        name = f"webkeep-{clock.stamp(clock.now())}-{self._serial:05}-{self._name}.warc.gz"
        with self._catalog.write() as connection:
            file_id = add_file(connection, name, self._crawl, records.PRIVATE.items() <= self._about.items())
        path = (self._folder.warcs if self._folder.can_append else self.spool.folder) / name
        self._file = _File(file_id, path, self._folder.open(path, "xb"))
        self._write(self._file, [records.warcinfo(name, self._about)])
        sync_folder(path.parent)
        return self._file

    def _end_file(self) -> None:
        if file := self._file:
            self._sync()
            file.handle.close()
            self._file = None
            if not self._folder.can_append:
                self._upload(f"warcs/{file.path.name}", file.path)

    def _write(self, file: _File, record: Iterable[bytes]) -> None:
        for chunk in record:
            file.length += file.handle.write(chunk)

    def _sync(self) -> None:
        assert self._file
        self._file.handle.flush()
        os.fsync(self._file.handle.fileno())


def _as_a_variant(packed: Body) -> Iterator[bytes]:
    with io.BytesIO(packed) if isinstance(packed, bytes) else packed.open("rb") as file:
        record = read_record(file, 0)
        yield from records.with_fields(record.header, record.chunks(), records.variant_target(record.target))
