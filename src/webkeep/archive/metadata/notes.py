"""What curators write. Each note is a record, so it outlasts the catalog, and a later one takes its place."""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, CURATION, Capture, is_latest_of
from webkeep.archive.packing import pack_json
from webkeep.archive.writer import Writer
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json


class Notes:
    """Safe in any thread. All that it writes until it is closed goes into one file."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.read = lru_cache(10_000)(self._read)
        self._writer: Writer | None = None
        self._lock = threading.Lock()
        self._last_time = 0

    def write(self, urn: str, value: object, title: str) -> int:
        """`title` is what the catalog can be searched by. Returns the note's time."""
        with self._lock, self.archive.folder.writing():
            time = self._last_time = max(clock.now(), self._last_time + 1)
            self._writer = self._writer or Writer(self.archive, CURATION, {}, gives_way=True)
            self._writer.store([pack_json(urn, time, value, title)], heeds_quota=False)
        return time

    def latest(self, prefix: str, *conditions: ColumnElement[bool]) -> list[Capture]:
        """The latest note on each subject, the newest first."""
        query = ALL_CAPTURES.where(is_latest_of(prefix), *conditions)
        return self.archive.select(query.order_by(captures.c.time.desc()))

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer.close()
            self._writer = None

    def _read(self, record: Capture) -> dict[str, Any]:
        """Empty if it is damaged."""
        with suppress(ArchiveError, ValueError, TypeError):
            return dict(parse_json(self.archive.document(record).content))
        return {}
