"""The way in to an archive."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from sqlalchemy import Row, Select, func, select

from webkeep import urls
from webkeep.archive.captures import ALL_CAPTURES, Capture, Selection, by_any_method, by_device, of_url
from webkeep.archive.description import key_of
from webkeep.archive.ingest.indexing import Indexer, IndexReport
from webkeep.archive.ingest.reading import head_and_payload, url_of
from webkeep.archive.ingest.rebuilding import rebuild, replace_catalog
from webkeep.archive.secrets import keys
from webkeep.archive.storage import swap
from webkeep.archive.storage.folder import Folder, writer_of
from webkeep.db import schema
from webkeep.db.bulk import Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.sqlite import DamagedCatalogError, SqliteCatalog
from webkeep.extract import coding
from webkeep.extract.document import Document
from webkeep.extract.response import MAX_DOCUMENT
from webkeep.extract.text import lines_of
from webkeep.model import clock
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Zone
from webkeep.model.headers import Headers, status_of
from webkeep.model.seed import Seed
from webkeep.policy import addresses, masking, variants
from webkeep.warc.reader import Record, read_record
from webkeep.warc.stream import BrokenStreamError

_c = schema.captures.c
_MOST_COMPARED = 10


class Totals(NamedTuple):
    captures: int
    revisits: int
    files: int
    stored_bytes: int


class Archive:
    """An open archive. It may be read while crawls write to it."""

    _problems: Sequence[str] = ()
    """The problems met while replacing a lost catalog on opening. `recover` reports them."""

    def __init__(
        self, path: str | os.PathLike[str], *, create: bool = False, passphrase: str | None = None
    ) -> None:
        """Once an encrypted archive has been opened, the same process needs no passphrase for it again."""
        self.address = Address.of(path)
        self.folder: Folder
        self.catalog: Catalog
        if self.address.is_database:
            from webkeep.archive.shared import open_shared

            self.folder, self.catalog = open_shared(self.address)
            return
        self.folder = _unlocked(Path(path), passphrase)
        is_lost = self.folder.lacks_catalog() and _has_warcs(self.folder)
        if create:
            self.folder.create()
            if is_lost:  # An empty one would show readers a part of the captures while it filled.
                with self.folder.writing():
                    self._problems = replace_catalog(self.folder).problems
        elif is_lost or not os.path.exists(self.folder.catalog):  # noqa: PTH110 (Path.exists raises where access is denied.)
            if os.path.isdir(self.folder.warcs):  # noqa: PTH112
                raise ArchiveError(f"{path} has no catalog. Run 'webkeep reindex' to rebuild it.")
            raise ArchiveError(
                f"There is no archive in {path}. Name one with -a, or start one with 'webkeep crawl'."
            )
        self.catalog = SqliteCatalog(self.folder.catalog, self.folder.key)
        self._finish_purge()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalog.close()

    def captures(self, selection: Selection | None = None, limit: int | None = None) -> Iterator[Capture]:
        """In the order of their URLs' keys, and then oldest first."""
        query = ALL_CAPTURES.where(*(selection or Selection()).conditions()).order_by(_c.key, _c.time)
        return map(Capture._make, self.rows(query, limit, is_long=True))

    def rows(
        self, query: Select[Any], limit: int | None = None, offset: int = 0, is_long: bool = False
    ) -> Iterator[Row[Any]]:
        """`query` is `ALL_CAPTURES`, narrowed, and perhaps with further columns.

        Whatever a reader is shown must come through here, since a restricted archive leaves rows out.
        """
        with self.catalog.scan() if is_long else self.catalog.read() as connection:
            yield from connection.execute(query.limit(limit).offset(offset or None))

    def select(self, query: Select[Any], limit: int | None = None, offset: int = 0) -> list[Capture]:
        return list(map(Capture._make, self.rows(query, limit, offset)))

    def first(self, query: Select[Any]) -> Capture | None:
        return next(iter(self.select(query, 1)), None)

    def count(self, query: Select[Any]) -> int:
        with self.catalog.read() as connection:
            return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()

    def times(self, query: Select[Any]) -> list[int]:
        """Each once, in order."""
        with self.catalog.read() as connection:
            return list(connection.scalars(query.with_only_columns(_c.time).distinct().order_by(_c.time)))

    def find(
        self, url: str, at: str | None = None, device: str | None = None, variant: str = variants.NAVIGATION
    ) -> Capture | None:
        """The latest capture of exactly this URL, or the one nearest to the end of a date.

        A desktop's is preferred, or with `device="phone"` a phone's. The page goes before a script's data.
        """
        seed = Seed(url) if url.startswith("urn:") or urls.normalize(url) == url else Seed.parse(url)
        nearest = func.abs(_c.time - clock.period(at)[1]) if at else _c.time.desc()
        named = list(filter(None, (seed.url, seed.fallback)))
        for candidate in chain(named, (form for each in named for form in self.masked_forms(each))):
            query = of_url(candidate).order_by(_c.device.is_distinct_from(device), nearest)
            if found := self.select(query, _MOST_COMPARED):
                return variants.fitting(self._with_each_variant(found, query), variant)[0]
        return None

    def masked_forms(self, url: str) -> Iterator[str]:
        """The addresses under which a URL may be stored if it held a credential."""
        if not url.startswith("urn:") and (key := self.folder.mask_key()):
            yield from masking.masked_forms(url, key)

    def latest_posted(self, url: str) -> Capture | None:
        return self.first(by_any_method(url).where(_c.method != "GET").order_by(_c.time.desc()))

    def captured_at(self, url: str, time: int) -> Capture | None:
        return self.first(by_any_method(url).where(_c.time == time))

    def versions(
        self, url: str, before: int, most: int, device: str | None = None, variant: str = variants.NAVIGATION
    ) -> list[Capture]:
        """The latest first, without a server's passing faults and without the answers to other scripts."""
        query = of_url(url).where(by_device(device), _c.time < before)
        query = query.where(_c.status < 500, _c.status.not_in([304, 429])).order_by(_c.time.desc())
        found = variants.fitting(self.select(query, most + _MOST_COMPARED), variant)
        own = variants.set_by_script(variant).items()
        return [
            each for each in found if not each.variant or own <= variants.set_by_script(each.variant).items()
        ][:most]

    def unchanged_since(self, capture: Capture) -> int:
        """When its URL was first captured with this payload."""
        first = of_url(capture.url).with_only_columns(func.min(_c.time)).where(_c.digest == capture.digest)
        with self.catalog.read() as connection:
            return connection.scalar(first) or capture.time

    def has_captures_before(self, time: int) -> bool:
        with self.catalog.read() as connection:
            return (connection.scalar(select(_c.time).order_by(_c.id).limit(1)) or time) < time

    def made_of(self, kind: str, page: str, since: int = 0, device: str | None = None) -> bytes:
        """The content of a page's latest `urn:` record of a kind. Empty if it has no readable one since."""
        record = self.find(f"urn:{kind}:{page}", device=device)
        with suppress(ArchiveError):
            if record and record.time >= since and record.device == device:
                return self.document(record).content
        return b""

    def having(self, kind: str, pages: Iterable[str]) -> set[str]:
        """Those of the pages that have such a `urn:` record, as a thumbnail."""
        keys = {key_of(f"urn:{kind}:{url}"): url for url in pages}
        with self.catalog.read() as connection:
            return {keys[key] for (key,) in Lookup(select(_c.key), _c.key).run(connection, list(keys))}

    def head(self, capture: Capture) -> bytes:
        """The status line and headers, as stored. A revisit record without its own has its original's."""
        with self._record(capture) as record:
            head, _ = head_and_payload(record)
        is_borrowed = capture.is_revisit and status_of(head) != capture.status
        return self.head(self.original_of_head(capture)) if is_borrowed else head

    def zone_of(self, capture: Capture) -> Zone:
        """Where it came from. An imported file could claim anything, so its captures count as public."""
        with suppress(ValueError, ArchiveError), self._record(capture) as record:
            if self._is_own(capture):
                return addresses.zone_of(record.fields.get("warc-ip-address"))
        return Zone.PUBLIC

    def payload(self, capture: Capture) -> Iterator[bytes]:
        """The body as the server sent it, in pieces."""
        with self._record(self.original(capture)) as record:
            yield from head_and_payload(record)[1]
            record.finish()

    def content(self, capture: Capture) -> Iterator[bytes]:
        """The body with gzip or any other content coding undone, in pieces."""
        try:
            yield from coding.decode(self.payload(capture), Headers(self.head(capture)))
        except coding.CodingError as error:
            raise ArchiveError(f"The server compressed {capture.url} wrongly ({error}). Try --raw.") from None

    def document(self, capture: Capture) -> Document:
        """The decoded body for extractors, cut off at the largest size that they take."""
        headers = Headers(self.head(capture))
        content, _ = coding.read_up_to(coding.decode(self.payload(capture), headers), MAX_DOCUMENT)
        return Document(capture.url, content, headers.get("content-type"))

    def text(self, capture: Capture) -> list[str]:
        """The lines that a reader would see."""
        return lines_of(self.document(capture), capture.media_type)

    def unresolved_revisits(self) -> int:
        with self.catalog.read() as connection:
            return connection.execute(select(func.count(_c.id)).where(schema.IS_UNRESOLVED)).scalar_one()

    def totals(self) -> Totals:
        files = schema.warc_files.c
        with self.catalog.read() as connection:
            counts = select(func.count(_c.id), func.count().filter(_c.is_revisit))
            counted = connection.execute(counts.where(*Selection().conditions()))
            stored = select(func.count(), func.coalesce(func.sum(files.length), 0)).where(files.length > 0)
            return Totals(*counted.one(), *connection.execute(stored).one())

    def recover(self) -> IndexReport:
        """Tidies up after writers that were killed."""
        with self.folder.writing():
            report = Indexer(self.folder, self.catalog).recover()
        report.problems, self._problems = list(dict.fromkeys([*self._problems, *report.problems])), ()
        return report

    @classmethod
    def reindex(cls, path: str | os.PathLike[str]) -> IndexReport:
        """Rebuilds the captures from the WARC files, in one step. A damaged catalog is set aside."""
        if Address.of(path).is_database:
            with cls(path) as archive, archive.folder.writing(), archive.folder.alone():
                archive._finish_purge()
                return rebuild(archive.folder, archive.catalog)
        folder = _unlocked(Path(path))
        if not folder.warcs.is_dir():
            raise ArchiveError(f"There is no archive in {path}: it has no 'warcs' folder. Name one with -a.")
        with folder.writing():
            folder.create()
            if not folder.lacks_catalog():
                with suppress(DamagedCatalogError), cls(path) as archive:
                    archive.catalog.check()
                    return rebuild(folder, archive.catalog)
            report = replace_catalog(folder)
            cls(path).close()  # Which finishes a purge that was cut off.
        return report

    def original(self, capture: Capture) -> Capture:
        """The capture whose record has the payload."""
        if not capture.is_revisit:
            return capture
        query = ALL_CAPTURES.where(schema.IS_ORIGINAL, _c.digest == capture.digest)
        # Its own URL's first, in case the headers are needed too.
        own = query.where(_c.key == key_of(capture.url), _c.status == capture.status)
        if (original := self.first(own) or self.first(query)) is None:
            raise ArchiveError(f"The body of {capture.url} is in a WARC file that this archive lacks.")
        return original

    def original_of_head(self, capture: Capture) -> Capture:
        """The latest capture that has the headers which a 304 confirmed."""
        earlier = of_url(capture.url).where(_c.digest == capture.digest, _c.time <= capture.time)
        order = (_c.variant.is_distinct_from(capture.variant), _c.time.desc())
        return self.first(earlier.where(~_c.borrows_head).order_by(*order)) or self.original(capture)

    def _with_each_variant(self, found: list[Capture], query: Select[Any]) -> list[Capture]:
        """The first few will do, unless scripts have asked in so many ways that others are crowded out."""
        is_crowded = len(found) == _MOST_COMPARED and not all(each.is_plain for each in found)
        return self.select(query) if is_crowded else found

    def _finish_purge(self) -> None:
        with self.folder.writing():
            if swap.is_under_way(self.folder):
                with self.folder.turn():
                    swap.finish(self.folder, self.catalog)

    def _is_own(self, capture: Capture) -> bool:
        return writer_of(capture.file) is not None

    def _file_of(self, capture: Capture) -> BinaryIO:
        return self.folder.open_warc(capture.file)

    @contextmanager
    def _record(self, capture: Capture) -> Iterator[Record]:
        try:
            with self._file_of(capture) as file:
                record = read_record(file, capture.offset)
                if record.type == "request" or capture.url not in (record.target, url_of(record)):
                    raise BrokenStreamError("a different record is at that position")
                yield record
        except (OSError, BrokenStreamError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            path = f"{self.folder.store}/warcs/{capture.file}"
            raise ArchiveError(
                f"Cannot read {path} at byte {capture.offset}: {why}. Restore it, or run 'webkeep reindex'."
            ) from None


def _has_warcs(folder: Folder) -> bool:
    with suppress(OSError):
        return any(folder.warcs.glob("*.warc.gz"))
    return False


def _unlocked(root: Path, passphrase: str | None = None) -> Folder:
    folder = Folder(root)
    if os.path.exists(folder.draft_key):  # noqa: PTH110
        raise ArchiveError(f"{root} is only partly encrypted. Run 'webkeep encrypt' again to finish.")
    if os.path.exists(folder.key_file):  # noqa: PTH110
        folder.key = keys.unlock(folder.key_file, passphrase)
    return folder
