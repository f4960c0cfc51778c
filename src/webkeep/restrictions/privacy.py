"""Which crawls, imports and recordings are private."""

from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import source_of
from webkeep.archive.recordings import is_a_recording
from webkeep.db.schema import warc_files


class Privacy(IntEnum):
    PUBLIC = 0
    SIGNED_IN = 1
    RECORDED = 2


class StoredFile(NamedTuple):
    name: str
    source: str
    is_private: bool


def stored_files(archive: Archive) -> list[StoredFile]:
    with archive.catalog.read() as connection:
        rows = connection.execute(select(warc_files)).all()
    return [StoredFile(each.name, source_of(each.name, each.crawl), bool(each.is_private)) for each in rows]


def private_sources(archive: Archive) -> dict[str, Privacy]:
    return {
        each.source: Privacy.RECORDED if is_a_recording(each.source) else Privacy.SIGNED_IN
        for each in stored_files(archive)
        if each.is_private
    }
