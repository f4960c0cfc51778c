"""A person's visits and pins. Each is a record, so they outlast the catalog."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple
from urllib.parse import unquote

from sqlalchemy import ColumnElement

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, key_starts_with
from webkeep.archive.metadata.listings import form_answer
from webkeep.archive.packing import Packed, pack_json
from webkeep.archive.views.database import View
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.json_input import parse_json

VISIT, PIN = "urn:visit:", "urn:pin:"
_LONGEST_TRAIL = _MOST_WORDS = 50


class Visit(NamedTuple):
    url: str
    time: int
    title: str = ""
    came_from: str | None = None
    seconds: float = 0
    """How long it was in view."""
    version: int = 0
    """The time of the stored version that was seen."""
    size: int = 0
    """The bytes of the page and its parts."""

    def as_record(self) -> Packed:
        """A later record of the same URL and time tells more of the same visit."""
        return pack_json(VISIT + self.url, self.time, self._asdict())

    @classmethod
    def read(cls, archive: Archive, record: Capture) -> "Visit | None":
        with suppress(ArchiveError, ValueError, TypeError):
            given = cls(**parse_json(archive.document(record).content))
            url, source = record.url.removeprefix(VISIT), given.came_from
            if urls.is_web(url):
                source = source if isinstance(source, str) and urls.is_web(source) else None
                figures = float(given.seconds), int(given.version), int(given.size)
                return cls(url, record.time, str(given.title), source, *figures)
        return None


_COLUMNS = ", ".join(Visit._fields)


class Visits(View):
    name = "visits-2"
    batch = 5000
    tables: ClassVar = {
        "visits": "CREATE TABLE IF NOT EXISTS visits"
        " (url, time, title, came_from, seconds, version, size, site, answer, folded,"
        " PRIMARY KEY (url, time));"
        " CREATE INDEX IF NOT EXISTS by_time ON visits (time)",
        "pins": "CREATE TABLE IF NOT EXISTS pins (url PRIMARY KEY, time, is_pinned)",
    }

    def wanted(self) -> list[ColumnElement[bool]]:
        return [key_starts_with(VISIT) | key_starts_with(PIN)]

    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None:
        for record in batch:
            if record.url.startswith(PIN):
                database.execute(
                    "INSERT INTO pins VALUES (?1, ?2, ?3)"
                    " ON CONFLICT DO UPDATE SET time = ?2, is_pinned = ?3 WHERE ?2 >= time",
                    (record.url.removeprefix(PIN), record.time, record.title == "pinned"),
                )
            elif visit := Visit.read(self._archive, record):
                answer = form_answer(self._archive, visit.url, visit.version)
                folded = f"{visit.title} {visit.url} {unquote(visit.url)}".casefold()
                database.execute(
                    "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
                    " title = ?3, seconds = ?5, version = ?6, size = ?7, answer = ?9, folded = ?10"
                    " WHERE ?5 >= seconds",
                    (*visit, urls.site_of(visit.url), answer.digest if answer else "", folded),
                )

    def latest(self, limit: int = -1, url: str | None = None, before: int = clock.NEVER) -> list[Visit]:
        query = f"SELECT {_COLUMNS} FROM visits WHERE time < ?1 AND "
        query += "url = ?2" if url else "?2 IS NULL"
        return list(map(Visit._make, self.query(f"{query} ORDER BY time DESC LIMIT ?3", before, url, limit)))

    def history(self, words: str, until: int, limit: int, offset: int = 0) -> list[Visit]:
        """Those whose title or address holds all the words, the latest first."""
        wanted = words.casefold().split()
        if len(wanted) > _MOST_WORDS:
            raise UsageError(f"A search may have at most {_MOST_WORDS} words. Shorten it.")
        conditions = " AND ".join(["time <= ?", *["instr(folded, ?)"] * len(wanted)])
        query = f"SELECT {_COLUMNS} FROM visits WHERE {conditions}"
        rows = self.query(f"{query} ORDER BY time DESC, url LIMIT ? OFFSET ?", until, *wanted, limit, offset)
        return list(map(Visit._make, rows))

    def most_visited(self, limit: int) -> list[tuple[Visit, int]]:
        """Each page's latest visit, and their number. Each answer to a form is a page of its own."""
        query = f"SELECT {_COLUMNS}, max(time), count(*) AS visits FROM visits"
        rows = self.query(f"{query} GROUP BY url, answer ORDER BY visits DESC, url LIMIT ?", limit)
        return [(Visit._make(row[:-2]), row[-1]) for row in rows]

    def trail(self, url: str, until: int = clock.NEVER) -> list[Visit]:
        """The visits that led to a page's last one up to that time, the oldest first."""
        trail = self.latest(1, url, before=until + 1)
        while trail and trail[0].came_from and len(trail) < _LONGEST_TRAIL:
            if not (earlier := self.latest(1, trail[0].came_from, before=trail[0].time)):
                break
            trail = earlier + trail
        return trail

    def pinned(self) -> set[str]:
        return {str(url) for (url,) in self.query("SELECT url FROM pins WHERE is_pinned")}
