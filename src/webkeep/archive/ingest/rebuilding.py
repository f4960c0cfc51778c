"""Indexes WARC files into a draft catalog, so that the real one changes in one step or not at all."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from webkeep.archive.ingest.indexing import CONTENT_COLUMNS, Indexer, IndexReport, add_file
from webkeep.archive.ingest.revisits import resolve_revisits, resolve_revisits_in
from webkeep.archive.storage.folder import Folder
from webkeep.db.catalog import Catalog
from webkeep.db.schema import captures, edition, imported_records, warc_files
from webkeep.db.sqlite import DamagedCatalogError, SqliteCatalog

_c = captures.c
_CONTENT = [_c[name] for name in CONTENT_COLUMNS]
_BATCH = 2000


def rebuild(folder: Folder, catalog: Catalog) -> IndexReport:
    """Crawls may write meanwhile. Their files are left as the catalog has them."""
    with _draft_in(folder) as draft:
        indexer = Indexer(folder, draft)
        report = indexer.index(folder.store.sizes("warcs"), catalog)
        resolve_revisits(draft)
        with folder.indexing():
            with catalog.read() as connection:
                listed = connection.scalars(select(warc_files.c.name).where(warc_files.c.length > 0)).all()
            stored = folder.store.sizes("warcs")
            missing = [name for name in listed if name not in stored]
            _merge(draft, catalog, [*missing, *indexer.unreadable])
    report.problems += [f"{name} is missing, so its captures were dropped." for name in missing]
    return report


def replace_files(folder: Folder, catalog: Catalog, old: Collection[str], new: Iterable[str]) -> None:
    with _draft_in(folder) as draft:
        Indexer(folder, draft).index(new, catalog)
        with folder.indexing():
            _merge(draft, catalog, old)


def replace_catalog(folder: Folder) -> IndexReport:
    """Rebuilds a lost or damaged catalog. The old one is not touched until the new one is whole."""
    with folder.rebuilding() as scratch:
        if _is_sound(folder):  # Another process has just replaced it.
            return IndexReport()
        path = scratch / folder.catalog.name
        with closing(SqliteCatalog(path, folder.key)) as draft:
            report = Indexer(folder, draft).index(folder.store.sizes("warcs"))
            resolve_revisits(draft)
            with draft.write() as connection:
                _renew_edition(connection)
            draft.checkpoint()
        if not folder.lacks_catalog():
            aside = folder.set_catalog_aside()
            report.notes.append(
                f"The damaged catalog was moved to {aside}. Unfinished crawls will start again."
            )
        for suffix in ("-wal", "-shm"):  # SQLite would apply a lost catalog's journal to the new one.
            Path(f"{folder.catalog}{suffix}").unlink(missing_ok=True)
        folder.store.put(folder.catalog.name, path)
    return report


def _is_sound(folder: Folder) -> bool:
    if folder.lacks_catalog():
        return False
    try:
        with closing(SqliteCatalog(folder.catalog, folder.key)) as catalog:
            catalog.check()
    except DamagedCatalogError:
        return False
    return True


@contextmanager
def _draft_in(folder: Folder) -> Iterator[Catalog]:
    with (
        folder.rebuilding() as scratch,
        closing(SqliteCatalog(scratch / "draft.sqlite", folder.key)) as draft,
    ):
        yield draft


class _File(NamedTuple):
    id: int
    name: str
    crawl: str | None
    length: int
    is_private: bool | None
    first: int
    last: int
    """The numbers between which its captures lie."""


class _Difference(NamedTuple):
    file: _File
    """As the draft has it."""
    removed: list[int]
    added: dict[int, int | None]
    """The draft's captures, each with the number of the one that it corrects."""
    fingerprints: set[bytes] | None
    """None if they are the same."""


def _merge(draft: Catalog, catalog: Catalog, dropped: Collection[str]) -> None:
    """Only what differs is written, so that a crawl hardly waits for the write lock."""
    with draft.read() as source:
        with catalog.read() as connection:
            listed = _files_in(connection)
            differences = [
                difference
                for name, file in _files_in(source).items()
                if (difference := _compare(source, file, connection, listed.get(name)))
            ]
        # A file of format 0001 does not say that it is private, and its successor has another name.
        private = {each.crawl for name, each in listed.items() if each.is_private and name in dropped}
        with catalog.write() as connection:
            if ids := [listed[name].id for name in dropped if name in listed]:
                for table in (captures, imported_records):
                    connection.execute(delete(table).where(table.c.file_id.in_(ids)))
                connection.execute(delete(warc_files).where(warc_files.c.id.in_(ids)))
            changed = [_apply(source, each, connection, listed.get(each.file.name)) for each in differences]
            successors = warc_files.c.id.in_(changed) & warc_files.c.crawl.in_(private)
            connection.execute(update(warc_files).where(successors).values(is_private=True))
            # Their originals may be in files that the draft does not have.
            resolve_revisits_in(catalog, connection, changed)
            _renew_edition(connection)


def _files_in(connection: Connection) -> dict[str, _File]:
    by_file = select(_c.file_id, func.min(_c.id), func.max(_c.id)).group_by(_c.file_id)
    spans = {file_id: (first, last) for file_id, first, last in connection.execute(by_file)}
    return {
        row.name: _File(row.id, row.name, row.crawl, row.length, row.is_private, *spans.get(row.id, (0, 0)))
        for row in connection.execute(select(warc_files).order_by(warc_files.c.id))
    }


def _compare(source: Connection, new: _File, target: Connection, old: _File | None) -> _Difference | None:
    unmatched = {(offset, content): id_ for id_, offset, content in _hashed_captures(source, new)}
    fingerprints, removed = _fingerprints(source, new), {}
    for id_, offset, content in _hashed_captures(target, old) if old else ():
        if unmatched.pop((offset, content), None) is None:
            removed[id_] = offset
    at_offset = {offset: id_ for id_, offset in removed.items()}
    added = {id_: at_offset.get(offset) for (offset, _), id_ in unmatched.items()}
    has_same_records = fingerprints == (_fingerprints(target, old) if old else set())
    is_described_alike = old and (old.crawl, old.length) == (new.crawl or old.crawl, new.length)
    turns_private = new.is_private and not (old and old.is_private)
    if is_described_alike and has_same_records and not (removed or added or turns_private):
        return None
    return _Difference(new, list(removed), added, None if has_same_records else fingerprints)


def _hashed_captures(connection: Connection, file: _File) -> Iterator[tuple[int, int, int]]:
    """Each one's number, its offset and a hash of its columns. Whole rows might not fit in memory."""
    query = select(_c.id, *_CONTENT).where(_c.file_id == file.id, _c.id <= file.last).order_by(_c.id)
    last = file.first - 1
    while rows := connection.execute(query.where(_c.id > last).limit(_BATCH)).all():
        yield from ((row.id, row.offset, hash(row[1:])) for row in rows)
        last = rows[-1].id


def _fingerprints(connection: Connection, file: _File) -> set[bytes]:
    c = imported_records.c
    return set(connection.scalars(select(c.fingerprint).where(c.file_id == file.id)))


def _apply(source: Connection, difference: _Difference, target: Connection, old: _File | None) -> int:
    """Returns the file's number in the target."""
    file, removed, added, fingerprints = difference
    file_id = old.id if old else add_file(target, file.name)
    about = {"length": file.length, "crawl": file.crawl or (old.crawl if old else None)}
    about |= {"is_private": True} if file.is_private else {}
    target.execute(update(warc_files).where(warc_files.c.id == file_id).values(about))
    for batch in _batches(list(set(removed).difference(added.values()))):
        target.execute(delete(captures).where(_c.id.in_(batch)))
    for batch in _batches(list(added)):
        rows = source.execute(select(_c.id, *_CONTENT).where(_c.id.in_(batch)).order_by(_c.id)).mappings()
        new, corrected = [], []
        for row in map(dict, rows):
            if old_id := added[row.pop("id")]:
                corrected.append(row | {"old_id": old_id})
            else:
                new.append(row | {"file_id": file_id})
        if corrected:  # They keep their numbers, which say in which order captures were made.
            target.execute(update(captures).where(_c.id == bindparam("old_id")), corrected)
        if new:
            target.execute(insert(captures), new)
    if fingerprints is not None:
        target.execute(delete(imported_records).where(imported_records.c.file_id == file_id))
    if fingerprints:
        prints = [{"fingerprint": each, "file_id": file_id} for each in fingerprints]
        target.execute(insert(imported_records), prints)
    return file_id


def _batches(ids: list[int]) -> Iterator[list[int]]:
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def _renew_edition(connection: Connection) -> None:
    connection.execute(delete(edition))
    connection.execute(insert(edition).values(token=secrets.token_hex(8)))
