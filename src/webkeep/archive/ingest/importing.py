"""Copies other tools' WARC, ARC and WACZ files into an archive.

Each record is kept byte for byte, in a gzip member of its own, so that it can be read alone.
"""

import io
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, cast

from sqlalchemy import Connection
from zlib_ng import zlib_ng

from webkeep.archive.archive import Archive
from webkeep.archive.captures import source_of
from webkeep.archive.ingest import reading
from webkeep.archive.ingest.indexing import FileRows, add_file
from webkeep.archive.ingest.revisits import resolve_revisits
from webkeep.archive.metadata.collections import Collections, Label
from webkeep.archive.metadata.notes import Notes
from webkeep.archive.storage import space
from webkeep.archive.storage.folder import IMPORTED_PREFIX
from webkeep.db.bulk import Exists
from webkeep.db.schema import captures, imported_records
from webkeep.model import clock
from webkeep.model.collection import LONGEST_LINE
from webkeep.model.errors import ArchiveError, QuotaError
from webkeep.warc import reader, records
from webkeep.warc.packages import ZIP_ERRORS, Package, starts_as_a_zip

_FILE_SIZE = 1_000_000_000
_RECORDS_IN_A_FILE = 300_000
_MOST_PROBLEMS = 50
_SMALL = 1 << 20
_IDENTITY = ("key", "time", "record_id", "digest")


@dataclass
class ImportReport:
    source: str
    captures: int = 0
    other_records: int = 0
    """Requests, metadata, screenshots, and whatever else is not from the web. They are kept too."""
    already_held: int = 0
    problems: list[str] = field(default_factory=list)
    quirks: list[str] = field(default_factory=list)
    """Faults that cost nothing."""
    names: list[str] = field(default_factory=list)
    """The source names under which its captures are labelled and reviewed. A large file has several."""
    signer: str | None = None
    """Who signed it, if it is a WACZ file with a valid signature."""
    collection: str | None = None
    crawls: list[str] = field(default_factory=list)
    """Those whose settings, logs and verdicts came with it."""


@contextmanager
def importing(archive: Archive, collection: str | None = None) -> Iterator[Callable[[Path], ImportReport]]:
    """Gives a function that imports one file. No other import can run meanwhile."""
    with archive.folder.writing(), ExitStack() as stack:
        lock = archive.folder.try_lock("import")
        if lock is None:
            raise ArchiveError(f"Another import into {archive.folder.root} is running. Wait for it to end.")
        stack.callback(lock.release)
        collections = Collections(stack.enter_context(closing(Notes(archive))))
        collection = collection and collections.named(collection).name
        archive.recover()
        spool = archive.folder.spools / "import"
        with archive.folder.turn():
            spool.mkdir(exist_ok=True)
        stack.callback(shutil.rmtree, spool, ignore_errors=True)

        def import_file(path: Path) -> ImportReport:
            report = ImportReport(str(path))
            with archive.catalog.read() as connection:
                _Import(archive, connection, spool / "next", report).run(path)
            for name in report.names if collection else ():
                collections.label(Label(name, collection, path.name[:LONGEST_LINE], begun=clock.now()))
            return report

        yield import_file


class _Import:
    """Writes to the spool, and moves each file among the archive's own only once it is whole."""

    def __init__(self, archive: Archive, connection: Connection, draft: Path, report: ImportReport) -> None:
        self._archive = archive
        self._is_imported = Exists(connection, imported_records, ["fingerprint"])
        self._had_captures = archive.has_captures_before(clock.NEVER)
        self._is_captured = Exists(connection, captures, _IDENTITY)
        self._draft = draft
        self._report = report
        self._kept = 0
        self._last_url: str | None = None
        self._archived_ids: list[str] = []
        self._about: dict[str, str] = {}
        """Extra warcinfo fields for each further file."""
        self._begin_file()

    def run(self, path: Path) -> None:
        try:
            for label, file in self._parts(path):
                self._copy_all(label, file)
            report = self._report
            if not (report.problems or report.captures or report.already_held or self._fingerprints):
                self._problem("it holds no records")
            self._end_file()
        finally:
            self._out.close()

    def _parts(self, path: Path) -> Iterator[tuple[str, BinaryIO]]:
        try:
            file = path.open("rb")
        except OSError as error:
            self._problem(f"it cannot be read: {error.strerror}")
            return
        with file:
            if not file.seekable():
                self._problem("it is a pipe. Save it as a file first")
            elif not starts_as_a_zip(file):
                yield "", file
            elif not zipfile.is_zipfile(file):
                size = path.stat().st_size
                self._problem(f"its ZIP directory is missing at byte {size}, so it was cut short")
                # WACZ stores its WARC files uncompressed, so their records can still be found.
                yield "", file
            else:
                yield from self._zipped_parts(file)

    def _zipped_parts(self, file: BinaryIO) -> Iterator[tuple[str, BinaryIO]]:
        with self._zip_errors("its ZIP directory"), Package(file) as package:
            for name in package.warc_names():
                with self._zip_errors(name), package.open(name) as member:
                    yield f" of {name}", cast(BinaryIO, member)

    @contextmanager
    def _zip_errors(self, part: str) -> Iterator[None]:
        try:
            yield
        except ZIP_ERRORS as error:
            self._problem(f"{part} cannot be unpacked: {error}")

    def _copy_all(self, label: str, file: BinaryIO) -> None:
        with self._zip_errors(label.removeprefix(" of ")):
            for item in reader.scan(file, self._copy):
                if not isinstance(item, reader.Damage):
                    self._keep_if_new(item[0], label)
                elif mended := reader.mend_last_record(file, item):
                    quirk = f"the record at byte {item.offset}{label} overstates its length"
                    _note(self._report.quirks, quirk)
                    self._copy_all(label, io.BytesIO(mended))
                elif item.is_another_format:
                    self._problem(f"the content{label} is not WARC, ARC or WACZ, from byte 0")
                else:
                    self._problem(f"damage at byte {item.offset}{label}: {item.description}")

    def _copy(self, record: reader.Record) -> reading.Reading:
        """Writes past the kept length, where the next record overwrites it unless it is kept."""
        is_full = self._kept > _FILE_SIZE or len(self._fingerprints) > _RECORDS_IN_A_FILE
        if is_full and record.target != self._last_url:  # A request stays with its response.
            self._end_file()
            self._begin_file()
        self._last_url = record.target
        if self._out.tell() != self._kept:
            self._out.seek(self._kept)
        if record.remaining <= _SMALL:
            pieces = [record.header]
            record.taps.append(pieces.append)
            result = reading.read(record)
            self._out.write(records.compressed(b"".join(pieces)))
            return result
        packer = zlib_ng.compressobj(3, wbits=31)
        self._out.write(packer.compress(record.header))
        record.taps.append(lambda data: self._out.write(packer.compress(data)))
        result = reading.read(record)
        self._out.write(packer.compress(b"\r\n\r\n") + packer.flush())
        return result

    def _keep_if_new(self, record: reading.Reading, label: str) -> None:
        for problem in record.problems:
            self._problem(f"damage at byte {record.offset}{label}: {problem}")
        for quirk in record.quirks:
            _note(self._report.quirks, f"at byte {record.offset}{label}, {quirk}, though its checksum holds")
        if record.is_private and not self._about:
            self._about = records.PRIVATE
        if self._is_archived(record):
            self._archived_ids = record.ids
            self._report.already_held += _is_a_response(record)
            return
        start = self._kept
        self._kept = self._out.tell()
        self._rows.add(record, start, self._kept)
        self._fingerprints.add(record.fingerprint)
        self._has_content |= record.type != "warcinfo"
        self._report.captures += _is_a_response(record)
        self._report.other_records += not _is_a_response(record) and record.type != "warcinfo"

    def _is_archived(self, record: reading.Reading) -> bool:
        if record.fingerprint in self._fingerprints:
            return True
        if record.is_private:  # It must stand in each file that has any of its captures.
            return False
        if self._is_imported(record.fingerprint):
            return True
        if record.capture:  # The file may be one that this very archive wrote.
            return self._had_captures and self._is_captured(*(record.capture[name] for name in _IDENTITY))
        return record.asked is not None and any(other in self._archived_ids[:1] for other in record.ids[1:])

    def _begin_file(self) -> None:
        self._name = f"{IMPORTED_PREFIX}{clock.exact_stamp(clock.now())}-{secrets.token_hex(4)}.warc.gz"
        self._out = self._archive.folder.open(self._draft, "wb")
        source = " ".join(Path(self._report.source).name.split())
        first = records.warcinfo(self._name, {"description": f"Imported from {source}", **self._about})
        self._kept = self._out.write(first)
        self._rows: FileRows = FileRows(is_imported=True)
        self._rows.add(reading.read(reader.read_record(io.BytesIO(first), 0)), 0, self._kept)
        self._fingerprints: set[bytes] = set()
        self._has_content: bool = False

    def _end_file(self) -> None:
        self._out.truncate(self._kept)
        self._out.flush()
        os.fsync(self._out.fileno())
        self._out.close()
        if self._has_content:
            room, size = space.room(self._archive.folder, self._archive.catalog), self._draft.stat().st_size
            if room is not None and size > room:
                raise QuotaError(size)
            folder, catalog = self._archive.folder, self._archive.catalog
            with folder.indexing():  # After a crash in between, recovery reads the file.
                folder.store.put(f"warcs/{self._name}", self._draft)
                with catalog.write() as connection:
                    file_id = add_file(connection, self._name)
                self._rows.commit(catalog, file_id, self._kept)
                resolve_revisits(catalog)
            self._report.names.append(source_of(self._name))

    def _problem(self, text: str) -> None:
        _note(self._report.problems, text)


def _note(notes: list[str], text: str) -> None:
    if len(notes) <= _MOST_PROBLEMS:
        notes.append(
            text if len(notes) < _MOST_PROBLEMS else "it has more faults like these, which are not listed"
        )


def _is_a_response(record: reading.Reading) -> bool:
    return record.capture is not None and not record.capture["url"].startswith("urn:")
