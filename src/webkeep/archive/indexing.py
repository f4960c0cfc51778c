"""Reads WARC files into the catalog: after a crash, and to rebuild it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from webkeep import urls
from webkeep.archive.folder import Folder
from webkeep.archive.packing import Description, key_of
from webkeep.archive.writer import writer_of
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_ORIGINAL, captures, warc_files
from webkeep.extract.headers import redirect_target
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_title, media_type_of
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.headers import Headers, status_of
from webkeep.warc import reader, records
from webkeep.warc.stream import BrokenStreamError

_BATCH = 2000

Row = dict[str, Any]

_original = captures.alias("original")


def _of_original(column: str) -> ColumnElement[Any]:
    same_payload = select(_original.c[column]).where(IS_ORIGINAL, _original.c.digest == captures.c.digest)
    return func.coalesce(same_payload.limit(1).scalar_subquery(), captures.c[column])


# A revisit record has no payload from which to learn these.
_DESCRIBE_REVISITS = (
    update(captures)
    .where(captures.c.is_revisit, captures.c.size == 0)
    .values(
        size=_of_original("size"),
        title=_of_original("title"),
        media_type=func.coalesce(func.nullif(captures.c.media_type, ""), _of_original("media_type")),
    )
)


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

    def recover(self) -> IndexReport:
        """Keeps the whole records that a dead writer never committed, and cuts off its torn last one."""
        for spool in self._folder.spools.iterdir():
            if lock := self._folder.try_lock(spool.name):
                shutil.rmtree(spool, ignore_errors=True)
                lock.release()
        with self._catalog.read() as connection:
            committed = {file.name: file.length for file in connection.execute(select(warc_files))}
        for path in self._paths():
            if not 0 < path.stat().st_size <= committed.get(path.name, 0):
                with self._claim(path) as claimed:
                    if claimed:
                        self._index(path)
        return self._finished()

    def rebuild(self) -> IndexReport:
        with self._catalog.write() as connection:
            for file in connection.execute(select(warc_files)).all():
                if not (self._folder.warcs / file.name).exists() and file.length:
                    connection.execute(delete(captures).where(captures.c.file_id == file.id))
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
            this_file = update(warc_files).where(warc_files.c.id == file_id)
            if afresh:
                connection.execute(delete(captures).where(captures.c.file_id == file_id))
                connection.execute(this_file.values(length=0))
        rows: list[Row] = []
        about: Row = {}

        def commit(length: int) -> None:
            with self._catalog.write() as connection:
                if rows:
                    connection.execute(insert(captures), rows)
                connection.execute(this_file.values(length=length, **about))
            self._report.captures += len(rows)
            rows.clear()

        committed = known.length if known else 0
        length = path.stat().st_size
        with path.open("rb") as file:
            for item in reader.scan(file, _read, 0 if afresh else committed):
                if isinstance(item, reader.Damage):
                    if _is_torn_tail(path, item, committed, was_known=known is not None):
                        length = item.offset
                        break
                    self._report.problems.append(
                        f"{path.name} is damaged at byte {item.offset}: {item.description}."
                    )
                    continue
                row, end = item
                if "url" in row:
                    rows.append({**row, "file_id": file_id, "length": end - row["offset"]})
                else:
                    about.update(row)
                if len(rows) >= _BATCH:
                    commit(end)
        _cut(path, length)
        commit(length)
        self._report.files += bool(length)

    def _finished(self) -> IndexReport:
        if self._report.captures:
            with self._catalog.write() as connection:
                connection.execute(_DESCRIBE_REVISITS)
        return self._report


def _read(record: reader.Record) -> Row:
    """A row for a capture, what a warcinfo says of its file, or nothing."""
    if record.type == "warcinfo":
        about = Headers(b"\n" + record.read_head())
        return (
            {"crawl": about.get("ispartof") or None} if about.get("software").startswith("webkeep/") else {}
        )
    url = urls.normalize(record.fields.get("warc-target-uri").strip("<>"))
    if record.type not in ("response", "revisit") or not url:
        return {}
    try:
        time = clock.period(record.fields.get("warc-date"))[0]
    except UsageError:
        raise BrokenStreamError("a record has no valid date") from None
    head = record.read_head()
    status, headers, size = status_of(head), Headers(head), record.remaining
    payload = b"".join(record.chunks()) if size <= MAX_DOCUMENT else next(record.chunks())
    media_type = media_type_of(headers, [payload])
    is_revisit = record.type == "revisit"
    description = Description(
        url=url,
        key=key_of(url),
        time=time,
        status=status,
        media_type=media_type,
        title=find_title(headers, payload) if media_type in HTML_TYPES and size <= MAX_DOCUMENT else None,
        location=redirect_target(url, status, headers),
        digest=record.fields.get("warc-payload-digest")
        or records.digest_of(chain([payload], record.chunks())),
        size=size,
        truncated=None if is_revisit else record.fields.get("warc-truncated") or None,
        record_id=record.fields.get("warc-record-id"),
    )
    return {**description._asdict(), "is_revisit": is_revisit, "offset": record.offset}


def _is_torn_tail(path: Path, damage: reader.Damage, committed: int, was_known: bool) -> bool:
    """Whether the damage is one of our own writes that never finished, and so may be cut off."""
    uncommitted = damage.offset >= committed and writer_of(path.name) is not None
    return uncommitted and (damage.cut_short or (was_known and damage.resumes_at is None))


def _cut(path: Path, length: int) -> None:
    if not length:
        path.unlink()
    elif length < path.stat().st_size:
        with path.open("r+b") as file:
            file.truncate(length)
