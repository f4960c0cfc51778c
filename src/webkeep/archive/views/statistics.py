"""What a person has visited, what takes the archive's room, and how fast it grows."""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import func, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import subject_of
from webkeep.archive.metadata.visits import PIN, Visits
from webkeep.archive.recordings import is_a_recording
from webkeep.archive.storage import space
from webkeep.db.schema import captures, warc_files
from webkeep.model import clock

_c = captures.c
_DAY = 86400 * clock.SECOND
_RECENT_DAYS, _LEAST_DAYS = 90, 7


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]


class UsageTotals(NamedTuple):
    visits: int
    pages_visited: int
    seconds_in_view: float
    bytes_on_disk: int
    saved_by_deduplication: int
    saved_by_compression: int
    growth_in_a_year: int | None
    """At the rate of the last 90 days. None until there is a rate."""


_OF_VISITS = {
    "days": (
        "Visits over time",
        ("day", "visits"),
        "SELECT date(time / 1000000, 'unixepoch'), count(*) FROM visits GROUP BY 1 ORDER BY 1 DESC",
    ),
    "sites": (
        "Top sites",
        ("site", "visits", "seconds"),
        "SELECT site, count(*), round(sum(seconds)) FROM visits GROUP BY 1 ORDER BY 2 DESC, 1",
    ),
    "pages": (
        "Top pages",
        ("url", "title", "visits", "seconds"),
        "SELECT url, title, visits, seconds FROM (SELECT url, title, max(time), count(*) AS visits,"
        " round(sum(seconds)) AS seconds FROM visits GROUP BY url, answer) ORDER BY 3 DESC, 1",
    ),
    "paths": (
        "Common paths",
        ("from", "to", "visits"),
        "SELECT came_from, url, count(*) FROM visits WHERE came_from != url"
        " GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
    ),
    "visits": (
        "Latest visits",
        ("time", "url", "title", "came_from", "seconds"),
        "SELECT datetime(time / 1000000, 'unixepoch'), url, title, came_from, seconds FROM visits"
        " ORDER BY time DESC",
    ),
}
_OF_SPACE = {"space-by-site": ("Space by site", "site"), "space-by-type": ("Space by type", "type")}
TABLES = (*_OF_VISITS, *_OF_SPACE)


class Statistics:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.visits = Visits(archive)
        self.visits.update()

    def table(self, name: str, limit: int | None = None) -> Table:
        if name in _OF_VISITS:
            title, columns, query = _OF_VISITS[name]
            return Table(title, columns, self.visits.query(f"{query} LIMIT ?", limit or -1))
        title, column = _OF_SPACE[name]
        sizes: Counter[str] = Counter()
        with self._archive.catalog.scan() as connection:
            for url, media_type, length in connection.execute(select(_c.url, _c.media_type, _c.length)):
                sizes[_site_of(url) if column == "site" else _type_of(url, media_type)] += length
        return Table(title, (column, "bytes"), list(sizes.most_common(limit)))

    def totals(self) -> UsageTotals:
        archive = self._archive
        # A visit to an unchanged page leaves no record of its parts.
        ((visits, pages, seconds, not_stored_again),) = self.visits.query(
            "SELECT count(*), count(DISTINCT url || ' ' || answer), total(seconds),"
            " total(size) FILTER (WHERE version < time) FROM visits"
        )
        sums = select(
            func.sum(_c.size).filter(_c.is_revisit),
            func.sum(_c.size - _c.length).filter(~_c.is_revisit, _c.size > _c.length),
        )
        with archive.catalog.read() as connection:
            shared, packed = (each or 0 for each in connection.execute(sums).one())
        used = space.used(archive.folder, archive.catalog)
        shared += int(not_stored_again)
        return UsageTotals(visits, pages, round(seconds), used, shared, packed, growth_in_a_year(archive))


def growth_in_a_year(archive: Archive) -> int | None:
    """None until something was added a week or more after the first crawl, import or day of recording.

    What began on the first day filled the archive, and says nothing of its rate.
    """
    now = clock.now()
    first, *later = _additions(archive, now - _RECENT_DAYS * _DAY) or [(now, 0)]
    if not later or later[-1][0] - first[0] < _LEAST_DAYS * _DAY:
        return None
    days = min(max((now - first[0]) / _DAY, _LEAST_DAYS), _RECENT_DAYS)
    return round(sum(size for start, size in later if start - first[0] >= _DAY) * 365 / days)


def _additions(archive: Archive, since: int) -> list[tuple[int, int]]:
    """When each began and its bytes since that time, the earliest first. A crawl is one, however long."""
    day = (_c.time // _DAY).label("day")
    query = (
        select(warc_files.c.crawl, day, func.min(_c.time), func.sum(_c.length).filter(_c.time > since))
        .join_from(captures, warc_files)
        .where(~_c.url.startswith(PIN))
        .group_by(warc_files.c.crawl, "day")
    )
    additions: dict[tuple[str | None, int], tuple[int, int]] = {}
    with archive.catalog.read() as connection:
        for crawl, number, start, size in connection.execute(query):
            key = (crawl, number if is_a_recording(crawl) else 0)
            earliest, total = additions.get(key, (start, 0))
            additions[key] = (min(earliest, start), total + int(size or 0))
    return sorted(additions.values())


def _site_of(url: str) -> str:
    page = subject_of(url)
    return urls.site_of(page) if urls.is_web(page) else "other"


def _type_of(url: str, media_type: str) -> str:
    return "texts, pictures and visits" if url.startswith("urn:") else media_type or "unknown"
