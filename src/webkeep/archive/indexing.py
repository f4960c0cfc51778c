"""Reads WARC files into the catalog: after a crash, and to rebuild it."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from webkeep.archive import reading
from webkeep.archive.folder import IMPORTED_PREFIX, Folder, writer_of
from webkeep.archive.pairing import Pairing
from webkeep.archive.revisits import resolve_revisits
from webkeep.db.catalog import Catalog
from webkeep.db.schema import captures, edition, imported_records, warc_files
from webkeep.warc import reader

_BATCH = 2000


@dataclass
class IndexReport:
    files: int = 0
    captures: int = 0
    problems: list[str] = field(default_factory=list)
    """What could not be read."""
    notes: list[str] = field(default_factory=list)


class Indexer:
    """Leaves alone the files of writers that are still at work."""

    def __init__(self, folder: Folder, catalog: Catalog) -> None:
        self._folder = folder
        self._catalog = catalog
        self._report = IndexReport()

    def recover(self, resolves_all: bool = False) -> IndexReport:
        """Keeps the whole records that a dead writer never committed, and cuts off its torn last one."""
        self._folder.sweep()
        with self._catalog.read() as connection:
            committed = {file.name: file.length for file in connection.execute(select(warc_files))}
        for name, size in self._folder.store.sizes("warcs").items():
            if not 0 < size <= committed.get(name, 0):
                self._index_if_free(name)
        return self._finished(resolves_all)

    def rebuild(self) -> IndexReport:
        with self._catalog.write() as connection:
            stored = self._folder.store.sizes("warcs")
            for file in connection.execute(select(warc_files)).all():
                if file.name not in stored and file.length:
                    forget_file(connection, file.id)
                    connection.execute(delete(warc_files).where(warc_files.c.id == file.id))
                    self._report.problems.append(f"{file.name} is missing, so its captures were dropped.")
        for name in stored:
            self._index_if_free(name, afresh=True)
        return self._finished()

    def _index_if_free(self, name: str, afresh: bool = False) -> None:
        if lock := self._folder.try_lock(writer_of(name) or "indexer"):
            try:
                if (size := self._folder.size_of_warc(name)) is not None:
                    self._index(name, size, afresh)
            finally:
                lock.release()

    def _index(self, name: str, size: int, afresh: bool) -> None:
        with self._catalog.write() as connection:
            known = connection.execute(select(warc_files).where(warc_files.c.name == name)).first()
            file_id = known.id if known else add_file(connection, name)
            if afresh:
                forget_file(connection, file_id)
        if self._folder.key and not size and (known is None or known.length):
            self._note_damage(name, 0, "it is not encrypted with this archive's key")
            return
        batch = _Batch(self._catalog, file_id, is_imported=name.startswith(IMPORTED_PREFIX))
        committed, length = known.length if known else 0, size
        if size < committed:  # Cut between two records, or two encrypted frames, it would seem whole.
            self._note_damage(name, size, f"it ends there, though it had {committed:,} bytes")
        with self._folder.open_warc(name, is_lenient=True) as file:
            for item in reader.scan(file, reading.read, 0 if afresh else committed):
                if not isinstance(item, reader.Damage):
                    batch.add(*item)
                    self._report.captures += item[0].capture is not None
                    self._note_damage(name, item[0].offset, *item[0].problems)
                elif self._folder.can_append and _is_torn_tail(name, item, committed, known is not None):
                    length = item.offset
                    break
                else:
                    self._note_damage(name, item.offset, item.description)
        if not length:
            self._folder.store.delete(f"warcs/{name}")
        elif length < size:
            with self._folder.open(self._folder.warcs / name, "r+b") as file:
                file.truncate(length)
        batch.commit(length)
        self._report.files += bool(length)

    def _note_damage(self, name: str, offset: int, *descriptions: str) -> None:
        self._report.problems += [f"{name} is damaged at byte {offset}: {each}." for each in descriptions]

    def _finished(self, resolves_all: bool = False) -> IndexReport:
        if self._report.captures or resolves_all:
            resolve_revisits(self._catalog)
        return self._report


class _Batch:
    """Rows of one file on their way into the catalog."""

    def __init__(self, catalog: Catalog, file_id: int, is_imported: bool) -> None:
        self._catalog = catalog
        self._file_id = file_id
        self._is_imported = is_imported
        self._pairing = Pairing()
        self._captures: list[dict[str, Any]] = []
        self._fingerprints: list[dict[str, Any]] = []
        self._about: dict[str, str] = {}

    def add(self, record: reading.Reading, end: int) -> None:
        self._pairing.note(record)
        if record.capture:
            record.capture.update(file_id=self._file_id, length=end - record.offset)
            self._captures.append(record.capture)
        if record.crawl:
            self._about = {"crawl": record.crawl}
        if self._is_imported:
            self._fingerprints.append({"fingerprint": record.fingerprint, "file_id": self._file_id})
        if len(self._captures) >= (_BATCH if self._pairing.is_between_pairs else 2 * _BATCH):
            self.commit(end)

    def commit(self, length: int) -> None:
        with self._catalog.write() as connection:
            for table, rows in ((captures, self._captures), (imported_records, self._fingerprints)):
                if rows:
                    connection.execute(insert(table), rows)
            this_file = update(warc_files).where(warc_files.c.id == self._file_id)
            connection.execute(this_file.values(length=length, **self._about))
        self._captures, self._fingerprints = [], []
        self._pairing.forget_responses()


def add_file(connection: Connection, name: str, crawl: str | None = None) -> int:
    new = insert(warc_files).values(name=name, crawl=crawl, length=0)
    return int(connection.execute(new.returning(warc_files.c.id)).scalar_one())


def forget_file(connection: Connection, file_id: int) -> None:
    for table in (captures, imported_records):
        connection.execute(delete(table).where(table.c.file_id == file_id))
    connection.execute(update(warc_files).where(warc_files.c.id == file_id).values(length=0))
    connection.execute(delete(edition))
    connection.execute(insert(edition).values(token=secrets.token_hex(8)))


def _is_torn_tail(name: str, damage: reader.Damage, committed: int, was_known: bool) -> bool:
    """Whether the damage is one of our own writes that never finished, and so may be cut off."""
    uncommitted = damage.offset >= committed and writer_of(name) is not None
    return uncommitted and (damage.cut_short or (was_known and damage.resumes_at is None))
