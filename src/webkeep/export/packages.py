"""Writes a selection as one file, with what its collection says of itself."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Selection
from webkeep.archive.metadata.collections import Collections
from webkeep.archive.metadata.notes import Notes
from webkeep.export.wacz import write_wacz
from webkeep.export.warc import write_warc


def write_package(archive: Archive, selection: Selection, kind: str, file: BinaryIO, path: Path) -> int:
    """`kind` is `wacz` or `warc`. A draft may lie beside `path`. Returns the number of captures."""
    collections = Collections(Notes(archive))
    name = selection.collection or (selection.crawl and collections.label_of(selection.crawl).collection)
    collection = collections.named(name) if selection.collection and name else collections.find(name or "")
    if selection.collection and collection:
        selection = replace(selection, collection=collection.name)
    if kind == "wacz":
        return write_wacz(archive, selection, file, path.parent, path.stem, collection)
    return len(write_warc(archive, selection, file, path.name, collection=collection))
