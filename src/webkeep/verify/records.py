"""Checks that every record is whole, matches its digests, and lies where the catalog says."""

import os
from dataclasses import dataclass, field

from sqlalchemy import select

from webkeep.archive.archive import Archive
from webkeep.archive.ingest import reading
from webkeep.archive.storage.folder import IMPORTED_PREFIX
from webkeep.db.schema import captures, warc_files
from webkeep.model.units import count_of
from webkeep.warc import reader


@dataclass
class RecordCheck:
    records: int = 0
    problems: list[str] = field(default_factory=list)


def check_records(archive: Archive) -> RecordCheck:
    check = RecordCheck()
    with archive.catalog.read() as connection:
        for file in connection.execute(select(warc_files).where(warc_files.c.length > 0)).all():
            # A running crawl may have added more since, which is left for next time.
            listed = select(captures.c.offset, captures.c.record_id).where(
                captures.c.file_id == file.id, captures.c.offset < file.length
            )
            expected = {(offset, record_id) for offset, record_id in connection.execute(listed)}
            try:
                _check_file(archive, file.name, file.length, expected, check)
            except OSError as error:
                check.problems.append(f"{file.name} cannot be read: {error.strerror}.")
            if expected:
                lacking = count_of(len(expected), "capture")
                check.problems.append(
                    f"{file.name} lacks {lacking} that the catalog lists. Run 'webkeep reindex'."
                )
    if unresolved := archive.unresolved_revisits():
        check.problems.append(f"The originals of {count_of(unresolved, 'revisit record')} are missing.")
    return check


def _check_file(
    archive: Archive, name: str, length: int, expected: set[tuple[int, str]], check: RecordCheck
) -> None:
    with archive.folder.open_warc(name, is_lenient=True) as file:
        for item in reader.scan(file, reading.read):
            if isinstance(item, reader.Damage):
                check.problems.append(f"{name} is damaged at byte {item.offset}: {item.description}.")
                continue
            record, end = item
            check.records += 1
            if record.capture:
                expected.discard((record.offset, record.capture["record_id"]))
            # Another tool's wrong digest over a sound payload was reported on import, and harms nothing.
            if not (name.startswith(IMPORTED_PREFIX) and record.has_sound_payload):
                where = f"{name}, at byte {record.offset} ({record.url})"
                check.problems += [f"{where}: {fault}." for fault in record.problems + record.quirks]
            if end >= length:
                return
        if (size := file.seek(0, os.SEEK_END)) < length:
            check.problems.append(f"{name} ends at byte {size}, though it had {length:,} bytes.")
