"""Reads WARC files into the catalog: after a crash, and to rebuild it."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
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
        for spool in self._folder.spools.glob("*"):
            if lock := self._folder.try_lock(spool.name):
                shutil.rmtree(spool, ignore_errors=True)
                lock.release()
        with self._catalog.read() as connection:
            committed = {file.name: file.length for file in connection.execute(select(warc_files))}
        for path in self._paths():
            if not 0 < self._folder.size_of(path) <= committed.get(path.name, 0):
                with self._claim(path) as claimed:
                    if claimed:
                        self._index(path)
        return self._finished(resolves_all)

    def rebuild(self) -> IndexReport:
        with self._catalog.write() as connection:
            for file in connection.execute(select(warc_files)).all():
                if not (self._folder.warcs / file.name).exists() and file.length:
                    forget_file(connection, file.id)
                    connection.execute(delete(warc_files).where(warc_files.c.id == file.id))
                    self._report.problems.append(f"{file.name} is missing, so its captures were dropped.")
        for path in self._paths():
            with self._claim(path) as claimed:
                if claimed:
                    self._index(path, afresh=True)
        return self._finished()

    def _paths(self) -> list[Path]:
        return sorted(self._folder.warcs.glob("*.warc.gz"))

    @contextmanager
    def _claim(self, path: Path) -> Iterator[bool]:
        lock = self._folder.try_lock(writer_of(path.name) or "indexer")
        try:
            yield lock is not None and path.exists()
        finally:
            if lock:
                lock.release()

    def _index(self, path: Path, afresh: bool = False) -> None:
        with self._catalog.write() as connection:
            known = connection.execute(select(warc_files).where(warc_files.c.name == path.name)).first()
            new = insert(warc_files).values(name=path.name, length=0)
            file_id = known.id if known else connection.execute(new).lastrowid
            if afresh:
                forget_file(connection, file_id)
        if self._folder.key and not self._folder.size_of(path) and (known is None or known.length):
            self._note_damage(path, 0, "it is not encrypted with this archive's key")
            return
        batch = _Batch(self._catalog, file_id, is_imported=path.name.startswith(IMPORTED_PREFIX))
        committed, length = known.length if known else 0, self._folder.size_of(path)
        with self._folder.open(path, is_lenient=True) as file:
            for item in reader.scan(file, reading.read, 0 if afresh else committed):
                if not isinstance(item, reader.Damage):
                    batch.add(*item)
                    self._report.captures += item[0].capture is not None
                    self._note_damage(path, item[0].offset, *item[0].problems)
                elif _is_torn_tail(path, item, committed, was_known=known is not None):
                    length = item.offset
                    break
                else:
                    self._note_damage(path, item.offset, item.description)
        _cut(self._folder, path, length)
        batch.commit(length)
        self._report.files += bool(length)

    def _note_damage(self, path: Path, offset: int, *descriptions: str) -> None:
        self._report.problems += [
            f"{path.name} is damaged at byte {offset}: {each}." for each in descriptions
        ]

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


def forget_file(connection: Connection, file_id: int) -> None:
    for table in (captures, imported_records):
        connection.execute(delete(table).where(table.c.file_id == file_id))
    connection.execute(update(warc_files).where(warc_files.c.id == file_id).values(length=0))
    connection.execute(delete(edition))
    connection.execute(insert(edition).values(token=secrets.token_hex(8)))


def _is_torn_tail(path: Path, damage: reader.Damage, committed: int, was_known: bool) -> bool:
    """Whether the damage is one of our own writes that never finished, and so may be cut off."""
    uncommitted = damage.offset >= committed and writer_of(path.name) is not None
    return uncommitted and (damage.cut_short or (was_known and damage.resumes_at is None))


def _cut(folder: Folder, path: Path, length: int) -> None:
    if not length:
        path.unlink()
    elif length < folder.size_of(path):
        with folder.open(path, "r+b") as file:
            file.truncate(length)
