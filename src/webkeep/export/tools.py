"""Tools for any WARC or ARC file. They read as a stream, and need no archive."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple, TypeVar, cast

from webkeep import urls
from webkeep.archive.ingest import reading
from webkeep.export import cdx
from webkeep.export.destination import OutputFolder, new_file, writing
from webkeep.export.manifest import Checked, check_package
from webkeep.export.names import Names
from webkeep.extract import coding
from webkeep.extract.response import media_type_of
from webkeep.model.errors import UsageError
from webkeep.model.exchange import CHUNK, FTP_LISTING
from webkeep.model.headers import Headers, status_of
from webkeep.warc import digests, reader, records
from webkeep.warc.packages import ZIP_ERRORS, Package, is_a_package
from webkeep.warc.reader import Damage

T = TypeVar("T")
Complain = Callable[[str], None]


class Listed(NamedTuple):
    file: str
    offset: int
    type: str
    date: str
    status: int | None
    size: int
    url: str


def index(
    paths: Sequence[Path], algorithm: digests.Algorithm, complain: Complain
) -> Iterator[cdx.IndexEntry]:
    """For SHA-1 the files are read twice, since a revisit record has only its original's other digest."""
    with closing(sqlite3.connect("")) as known:
        known.execute("CREATE TABLE digests (stated PRIMARY KEY, sha1)")
        for path in paths if algorithm == "sha1" else ():
            pairs = filter(None, _each(path, _with_its_sha1, lambda _: None))
            known.executemany("INSERT OR IGNORE INTO digests VALUES (?, ?)", pairs)
        for path in paths:
            for entry in _undamaged(path, partial(cdx.index, name=path.name), complain):
                digest = digests.in_base32(entry.fields["digest"])
                if algorithm == "sha1" and not digest.startswith("sha1:"):
                    if row := known.execute("SELECT sha1 FROM digests WHERE stated = ?", [digest]).fetchone():
                        (digest,) = row
                    else:
                        complain(f"{path}: {entry.url} has no SHA-1, since its original is in another file.")
                entry.fields["digest"] = digest
                yield entry


def _with_its_sha1(record: reader.Record) -> tuple[str, str] | None:
    stated = digests.in_base32(record.fields.get("warc-payload-digest"))
    if not stated or record.type in ("revisit", "request"):
        return None
    return stated, digests.sha1_of(
        reading.head_and_payload(record)[1] if record.type == "response" else record.chunks()
    )


def listing(path: Path, complain: Complain) -> Iterator[Listed]:
    def read(record: reader.Record) -> Listed:
        size, date = record.remaining, record.fields.get("warc-date")
        status = status_of(record.read_head()) if record.type in ("response", "revisit") else 0
        return Listed(str(path), record.offset, record.type, date, status or None, size, record.target)

    return _each(path, read, complain)


def check(path: Path, complain: Complain) -> tuple[int, Checked | None]:
    """Returns the number of whole records, and for a WACZ file what its manifest has shown."""
    if not is_a_package(path):
        return _count_whole(str(path), _each(path, reading.read, complain), complain), None
    whole, checked = 0, Checked()
    try:
        with Package(path) as package:
            for problem in (checked := check_package(package)).problems:
                complain(f"{path}: {problem}.")
            for name in package.warc_names():
                with package.open(name) as member:
                    scanned = _sound(
                        f"{path}, {name}", reader.scan(cast(BinaryIO, member), reading.read), complain
                    )
                    whole += _count_whole(f"{path}, {name}", (each for each, _ in scanned), complain)
    except ZIP_ERRORS as error:
        complain(f"{path} cannot be unpacked: {error}.")
    return whole, checked


def _count_whole(name: str, found: Iterable[reading.Reading], complain: Complain) -> int:
    whole = 0
    for record in found:
        whole += 1
        for fault in record.problems + record.quirks:
            complain(f"{name}, at byte {record.offset}: {fault}.")
    return whole


def extract(paths: Sequence[Path], destination: Path, force: bool, complain: Complain) -> int:
    """Each good response as a file, with its compression undone. Returns their number."""
    if not force and destination.is_dir() and any(destination.iterdir()):
        raise UsageError(f"{destination} is not empty. Choose another folder, or pass --force.")
    folder = OutputFolder(destination)
    with closing(sqlite3.connect("")) as database, writing(destination):
        names = Names(database)

        def save(record: reader.Record) -> bool:
            url = urls.normalize(record.target) if record.type in ("response", "resource") else None
            head, payload = reading.head_and_payload(record) if url else (b"", iter(()))
            if url is None or status_of(head) != 200:
                return False
            headers, first = Headers(head), next(payload, b"")
            media_type = media_type_of(headers, [first]).replace(FTP_LISTING, "text/plain")
            path = names.for_url(url, media_type, names.root_for(urls.host_of(url), parent=""))
            folder.write(path, coding.decode_leniently(chain([first], payload), headers))
            return True

        return sum(sum(_each(path, save, complain)) for path in paths)


def concat(paths: Sequence[Path], output: Path, force: bool, complain: Complain) -> int:
    """Returns the number of records."""
    with new_file(output, force) as file:
        written = 0
        for path in paths:
            for _, chunks in _whole(path, output.suffix.lower() == ".gz", complain):
                file.writelines(chunks)
                written += 1
        return written


def sorted_on_disk(lines: Iterable[str]) -> Iterator[str]:
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE lines (line BLOB)")
        rows = ([line.encode(errors="replace")] for line in lines)
        database.executemany("INSERT INTO lines VALUES (?)", rows)
        yield from (line.decode() for (line,) in database.execute("SELECT line FROM lines ORDER BY line"))


def split(path: Path, destination: Path, size: int, force: bool, complain: Complain) -> list[Path]:
    """A request stays with its response, and each part starts with a warcinfo record."""
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    about = {"description": f"A part of {' '.join(path.name.split())}"}
    parts: list[Path] = []
    last_url = None
    with ExitStack() as stack, writing(destination):
        destination.mkdir(parents=True, exist_ok=True)
        file: BinaryIO | None = None
        for url, chunks in _whole(path, True, complain):
            if file is None or (file.tell() >= size and last_url and url != last_url):
                stack.close()
                parts.append(destination / f"{stem}-{len(parts) + 1:05}.warc.gz")
                file = stack.enter_context(new_file(parts[-1], force, clears_drafts=len(parts) == 1))
                if url:
                    file.write(records.warcinfo(parts[-1].name, about))
            file.writelines(chunks)
            last_url = url
    return parts


def _whole(path: Path, is_gzip: bool, complain: Complain) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each record's URL and bytes. A scratch file keeps a damaged one's start from being passed on."""
    with TemporaryFile() as scratch:

        def copy(record: reader.Record) -> str:
            scratch.seek(0)
            scratch.truncate()
            scratch.writelines(records.copy_of(record.header, record.chunks(), is_gzip))
            return record.target

        for url in _each(path, copy, complain):
            scratch.seek(0)
            yield url, iter(lambda: scratch.read(CHUNK), b"")


def _each(path: Path, read: Callable[[reader.Record], T], complain: Complain) -> Iterator[T]:
    return (value for value, _ in _undamaged(path, lambda file: reader.scan(file, read), complain))


def _undamaged(
    path: Path, scan: Callable[[BinaryIO], Iterator[T | Damage]], complain: Complain
) -> Iterator[T]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the name.") from None
    with file:
        if not file.seekable():
            raise UsageError(f"{path} is a pipe. Save it as a file first.")
        yield from _sound(str(path), scan(file), complain)


def _sound(name: str, items: Iterable[T | Damage], complain: Complain) -> Iterator[T]:
    for item in items:
        if not isinstance(item, Damage):
            yield item
        elif item.is_another_format:
            complain(f"{name} is not a WARC or ARC file.")
        else:
            complain(f"{name}, at byte {item.offset}: {item.description}.")
