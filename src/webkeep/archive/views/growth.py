"""How fast an archive grows."""

from sqlalchemy import func, select

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.visits import PIN
from webkeep.db.schema import captures, warc_files
from webkeep.model import clock

_DAY = 86400 * clock.SECOND
_RECENT_DAYS, _LEAST_DAYS = 90, 7
_c = captures.c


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
            key = (crawl, number if (crawl or "").startswith("record-") else 0)
            earliest, total = additions.get(key, (start, 0))
            additions[key] = (min(earliest, start), total + int(size or 0))
    return sorted(additions.values())
