"""Reads WARC files into a catalog."""

import marshal
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, insert, select, update
from zlib_ng import zlib_ng

from webkeep.archive.ingest.reading import Reading, read
from webkeep.archive.ingest.revisits import resolve_revisits
from webkeep.archive.storage.folder import IMPORTED_PREFIX, Folder, writer_of
from webkeep.db.bulk import Bulk
from webkeep.db.catalog import Catalog
from webkeep.db.schema import captures, imported_records, warc_files
from webkeep.warc import reader

_BATCH = 2000
CONTENT_COLUMNS = [column.name for column in captures.c if column.name not in ("id", "file_id")]
_VALUES = itemgetter(*CONTENT_COLUMNS)
_INSERT_CAPTURES = Bulk(captures, [*CONTENT_COLUMNS, "file_id"])
_INSERT_FINGERPRINTS = Bulk(imported_records, ["fingerprint", "file_id"])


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
        self.unreadable: list[str] = []

    def recover(self, resolves_all: bool = False) -> IndexReport:
        """Keeps the whole records that a dead writer never committed, and cuts off its torn last one."""
        self._folder.sweep()
        with self._catalog.read() as connection:
            committed = {file.name: file.length for file in connection.execute(select(warc_files))}
        sizes = self._folder.store.sizes("warcs")
        unfinished = [
            name
            for name, size in sizes.items()
            if not 0 < size <= committed.get(name, 0) and not self._is_being_written(name)
        ]
        if unfinished or resolves_all:
            with self._folder.indexing():
                for name in unfinished:
                    known = _length_in(self._catalog, name)
                    self._index(name, known, start=known or 0)
                if self._report.captures or resolves_all:
                    resolve_revisits(self._catalog)
        return self._report

    def index(self, names: Iterable[str], earlier: Catalog | None = None) -> IndexReport:
        """Whole files, into a new catalog. `earlier` says how much of each was once committed."""
        for name in names:
            if not self._is_being_written(name):
                with self._folder.indexing():
                    self._index(name, _length_in(earlier, name) if earlier else None, start=0)
        return self._report

    def _is_being_written(self, name: str) -> bool:
        writer = writer_of(name)
        return writer is not None and self._folder.is_locked(writer)

    def _index(self, name: str, known: int | None, start: int) -> None:
        if (size := self._folder.size_of_warc(name)) is None:
            return
        if self._folder.key and not size and known != 0:
            self._note_damage(name, 0, "it is not encrypted with this archive's key")
            self.unreadable.append(name)  # If it were listed as empty, the next recovery would delete it.
            return
        with self._catalog.write() as connection:
            file_id = connection.scalar(select(warc_files.c.id).where(warc_files.c.name == name))
            file_id = file_id or add_file(connection, name)
        batch = FileRows(is_imported=name.startswith(IMPORTED_PREFIX))
        committed, length = known or 0, size
        if size < committed:  # Cut between two records, or two encrypted frames, it would seem whole.
            self._note_damage(name, size, f"it ends there, though it had {committed:,} bytes")
        with self._folder.open_warc(name, is_lenient=True) as file:
            for item in reader.scan(file, read, start):
                if not isinstance(item, reader.Damage):
                    batch.add(item[0], item[0].offset, item[1])
                    if batch.has_a_batch:
                        batch.commit(self._catalog, file_id, item[1])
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
        batch.commit(self._catalog, file_id, length)
        self._report.files += bool(length)

    def _note_damage(self, name: str, offset: int, *descriptions: str) -> None:
        self._report.problems += [f"{name} is damaged at byte {offset}: {each}." for each in descriptions]


class FileRows:
    """The rows of one file on their way into the catalog."""

    def __init__(self, is_imported: bool) -> None:
        self._is_imported = is_imported
        self._pairing = _Pairing()
        self._captures: list[dict[str, Any]] = []
        self._fingerprints: list[bytes] = []
        self._batches: list[bytes] = []
        """Compressed, since an import holds a whole file's until that is in place."""
        self._about: dict[str, object] = {}

    @property
    def has_a_batch(self) -> bool:
        return bool(self._batches)

    def add(self, record: Reading, start: int, end: int) -> None:
        self._pairing.note(record)
        if record.capture:
            record.capture.update(offset=start, length=end - start)
            self._captures.append(record.capture)
        if record.crawl:
            self._about["crawl"] = record.crawl
        if record.is_private:
            self._about["is_private"] = True
        if self._is_imported:
            self._fingerprints.append(record.fingerprint)
        if len(self._captures) >= (_BATCH if self._pairing.is_between_pairs else 2 * _BATCH):
            self._end_batch()

    def commit(self, catalog: Catalog, file_id: int, length: int) -> None:
        self._end_batch()
        with catalog.write() as connection:
            for batch in self._batches:
                rows = marshal.loads(zlib_ng.decompress(batch))
                _INSERT_CAPTURES.run(connection, [(*row, file_id) for row in rows])
            _INSERT_FINGERPRINTS.run(connection, [(each, file_id) for each in sorted(self._fingerprints)])
            this_file = update(warc_files).where(warc_files.c.id == file_id)
            connection.execute(this_file.values(length=length, **self._about))
        self._batches, self._fingerprints = [], []

    def _end_batch(self) -> None:
        if self._captures:
            self._batches.append(zlib_ng.compress(marshal.dumps(list(map(_VALUES, self._captures))), 1))
        self._captures = []
        self._pairing.forget_responses()


class _Pairing:
    """Tells each response which request it answers.

    Either may come first, name the other or not, and lie some records away from it.
    """

    def __init__(self) -> None:
        self._single: dict[str, Reading] = {}
        self._previous: Reading | None = None

    @property
    def is_between_pairs(self) -> bool:
        return self._previous is None

    def note(self, reading: Reading) -> None:
        """A capture's row gains its method and body when the second of the two is noted."""
        if not (reading.asked or reading.capture):
            return
        named = (self._single.get(record_id) for record_id in reading.ids)
        previous = self._previous if self._previous and len(self._previous.ids + reading.ids) == 2 else None
        for other in (*named, previous):
            if other and other.url == reading.url and bool(other.asked) != bool(reading.asked):
                capture, asked = reading.capture or other.capture, reading.asked or other.asked
                assert capture
                assert asked
                capture.update(asked._asdict(), variant=capture["variant"] or asked.variant)
                for record_id in other.ids:
                    self._single.pop(record_id, None)
                self._previous = None
                return
        self._single.update((record_id, reading) for record_id in reading.ids if record_id)
        self._previous = reading

    def forget_responses(self) -> None:
        """Their rows are stored, and can change no more."""
        self._single = {key: reading for key, reading in list(self._single.items())[-1000:] if reading.asked}


def add_file(connection: Connection, name: str, crawl: str | None = None, is_private: bool = False) -> int:
    new = insert(warc_files).values(name=name, crawl=crawl, length=0, is_private=is_private or None)
    return int(connection.execute(new.returning(warc_files.c.id)).scalar_one())


def _length_in(catalog: Catalog, name: str) -> int | None:
    with catalog.read() as connection:
        length: int | None = connection.scalar(select(warc_files.c.length).where(warc_files.c.name == name))
    return length


def _is_torn_tail(name: str, damage: reader.Damage, committed: int, was_known: bool) -> bool:
    """Whether the damage is one of our own writes that never finished, and so may be cut off."""
    uncommitted = damage.offset >= committed and writer_of(name) is not None
    return uncommitted and (damage.cut_short or (was_known and damage.resumes_at is None))
