"""A selection of an archive as WACZ 1.1.1."""

import gzip
import hashlib
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.export import cdx
from webkeep.export.choice import Choice
from webkeep.export.manifest import DIGEST, MANIFEST
from webkeep.export.signatures import Key, signed_data
from webkeep.export.snapshot import start_page, text_as_shown
from webkeep.export.tools import sorted_on_disk
from webkeep.export.warc import WarcWriter
from webkeep.model import clock
from webkeep.model.collection import Collection
from webkeep.model.errors import WebkeepError
from webkeep.model.version import VERSION
from webkeep.warc.records import digest_of
from webkeep.warc.stream import bytes_between

_WARC, _INDEX = "data.warc.gz", "index.cdx.gz"
_LINES_IN_A_BLOCK = 300
_LONGEST_TEXT = 200_000
_TEXT_TO_GZIP = 20
"""At most. A ZIP entry must say in advance whether it may pass 2 GB."""


def write_wacz(
    archive: Archive,
    choice: Choice,
    writer: WarcWriter,
    file: BinaryIO,
    path: Path,
    collection: Collection | None,
    provenance: dict[str, Any],
    logs: Mapping[str, Iterable[bytes]],
    key: Key | None,
) -> None:
    """A draft lies beside `path`, since the index must come before the records."""
    with cast(BinaryIO, TemporaryFile(dir=path.parent)) as warc, zipfile.ZipFile(file, "w") as package:
        writer.write(warc, _WARC, collection.for_warcinfo() if collection else {})
        start = _start_of(archive, collection) if next(choice.pages(), None) else None
        main = max(choice.pages(at=start) if start else (), key=lambda each: each.time, default=None)
        main_first = chain(filter(None, [main]), (each for each in choice.pages() if each != main))
        blocks: list[bytes] = []
        size = warc.tell()
        resources = [  # In py-wacz's order: ReplayWeb.page cannot read a WARC file that comes first as ZIP64.
            _add(package, f"indexes/{_INDEX}", _index(warc, blocks)),
            _add(package, "indexes/index.idx", blocks),
            _add(package, f"archive/{_WARC}", bytes_between(warc, 0, size), size),
            _add(package, "pages/pages.jsonl", _pages(archive, main_first), size * _TEXT_TO_GZIP),
            *(_add(package, name, lines, size * _TEXT_TO_GZIP) for name, lines in logs.items()),
        ]
        described: dict[str, object] = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": path.stem,
            "resources": resources,
            "created": _date(clock.now()),
            "software": f"webkeep {VERSION}",
            "webkeep": provenance,
        }
        described |= _described(collection) if collection else {}
        described |= {"mainPageUrl": main.url, "mainPageDate": _date(main.time)} if main else {}
        added = _add(package, MANIFEST, [json.dumps(described, indent=2).encode()])
        digest = {"path": added["path"], "hash": added["hash"]}
        digest |= {"signedData": signed_data(added["hash"], key)} if key else {}
        _add(package, DIGEST, [json.dumps(digest, indent=2).encode()])


def _start_of(archive: Archive, collection: Collection | None) -> str:
    for seed_list in collection.seed_lists if collection else ():
        with suppress(WebkeepError):
            return start_page(archive, seed_list.urls[0])
    return start_page(archive)


def _described(collection: Collection) -> dict[str, object]:
    """By the names of a Frictionless data package, which has none for a rights statement."""
    curators = [{"title": collection.curator, "role": "maintainer"}] * bool(collection.curator)
    named = {"name": collection.name, "title": collection.title, "description": collection.description}
    return {
        name: value
        for name, value in {**named, "contributors": curators, "rights": collection.rights}.items()
        if value
    }


def _add(package: zipfile.ZipFile, path: str, chunks: Iterable[bytes], size: int = 0) -> dict[str, Any]:
    """`size` tells whether it needs ZIP64."""
    entry, state = zipfile.ZipInfo(path, clock.to_datetime(clock.now()).timetuple()[:6]), hashlib.sha256()
    entry.compress_type = zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
    entry.external_attr = 0o644 << 16
    entry.file_size = size
    with package.open(entry, "w") as member:
        for chunk in chunks:
            state.update(chunk)
            member.write(chunk)
    digest = f"sha256:{state.hexdigest()}"
    return {"name": path.rpartition("/")[2], "path": path, "hash": digest, "bytes": entry.file_size}


def _index(warc: BinaryIO, blocks: list[bytes]) -> Iterator[bytes]:
    """Sorted on disk and compressed in blocks. `blocks` gains a line for each."""
    blocks.append(b'!meta 0 {"format": "cdxj-gzip-1.0", "filename": "%s"}\n' % _INDEX.encode())
    entries = (each for each in cdx.index(warc, _WARC) if isinstance(each, cdx.IndexEntry))
    rest, offset = sorted_on_disk(each.as_cdxj(_key(each.keyed_url)) for each in entries), 0
    while lines := list(islice(rest, _LINES_IN_A_BLOCK)):
        block = gzip.compress("\n".join([*lines, ""]).encode(), mtime=0)
        about = {"offset": offset, "length": len(block), "digest": digest_of([block]), "filename": _INDEX}
        key, stamp, _ = lines[0].split(" ", 2)
        blocks.append(f"{key} {stamp} {json.dumps(about)}\n".encode())
        offset += len(block)
        yield block


def _key(address: str) -> str:
    """ReplayWeb.page finds a block by its own kind of key, which keeps final slashes and escapes."""
    url = urls.normalize(address) if urls.is_http(address) else None
    if url is None:
        return address.replace(" ", "%20")
    name, colon, port = re.sub(r"^www\d*\.", "", urls.host_of(url)).partition(":")
    path, _, query = url.removeprefix(urls.origin_of(url)).lower().partition("?")
    mark = "?" if query else ""
    arguments = "&".join(sorted(query.split("&"), key=lambda each: each.partition("=")[0]))
    return f"{','.join(reversed(name.split('.')))}{colon}{port}){path}{mark}{arguments}"


def _pages(archive: Archive, pages: Iterable[Capture]) -> Iterator[bytes]:
    yield b'{"format": "json-pages-1.0", "id": "pages", "title": "Pages", "hasText": true}\n'
    for page in pages:
        line = {
            "id": hashlib.sha256(f"{page.time} {page.url}".encode()).hexdigest()[:24],
            "url": page.url,
            "ts": _date(page.time),
            "title": page.title or page.url,
            "size": page.size,
            "text": "\n".join(text_as_shown(archive, page, page.url))[:_LONGEST_TEXT],
        }
        yield json.dumps(line).encode() + b"\n"


def _date(moment: int) -> str:
    return clock.iso(moment)[:23] + "Z"
