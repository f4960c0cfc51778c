"""What checks have fetched to fill gaps. A patch belongs to no crawl."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, PATCH, Capture
from webkeep.db.schema import captures, warc_files
from webkeep.model.verification import PageCheck

_FILES = warc_files.select().with_only_columns(warc_files.c.id).where(warc_files.c.crawl.startswith(PATCH))


def patches(archive: Archive, *conditions: ColumnElement[bool]) -> list[Capture]:
    return archive.select(ALL_CAPTURES.where(captures.c.file_id.in_(_FILES), *conditions))


def urls_used_by(checks: Iterable[PageCheck]) -> set[str]:
    return {url for check in checks for url in (*check.used, *check.patched)}
