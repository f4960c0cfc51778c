"""Packs a crawl's tables away once a later crawl of the same thing has finished.

Its report and its lists stay. Otherwise a daily crawl would add more to the catalog than to the WARC files.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Connection, delete, insert, literal, select, update

from webkeep.db.schema import crawl_logs, crawls, entries, renders
from webkeep.frontier.entry import Change, State

UNLINKED = "nothing leads to it any more"
_LINES_IN_A_PART = 20_000
_c = entries.c


def note_what_is_gone(connection: Connection, earlier_id: int, crawl_id: int) -> None:
    """What the earlier crawl had and this one never met."""
    now = entries.alias()
    met = select(now.c.id).where(now.c.crawl_id == crawl_id, now.c.fingerprint == _c.fingerprint)
    values = {
        "crawl_id": crawl_id,
        "state": State.SKIPPED.value,
        "reason": UNLINKED,
        "change": Change.GONE.value,
    }
    kept = [column for column in _c if column.name not in ("id", "status", "detail", *values)]
    lost = select(*kept, *map(literal, values.values())).where(
        _c.crawl_id == earlier_id, _c.status.between(200, 299), ~met.exists()
    )
    connection.execute(insert(entries).from_select([*(column.name for column in kept), *values], lost))


def retire(
    connection: Connection, crawl_id: int, totals: dict[str, Any], lines: Iterable[Sequence[object]]
) -> None:
    rest = iter(lines)
    while part := list(islice(rest, _LINES_IN_A_PART)):
        packed = zlib.compress(json.dumps(part).encode(), 9)
        connection.execute(insert(crawl_logs).values(crawl_id=crawl_id, lines=packed))
    connection.execute(update(crawls).where(crawls.c.id == crawl_id).values(totals=totals))
    for table in (entries, renders):
        connection.execute(delete(table).where(table.c.crawl_id == crawl_id))


def logged_lines(connection: Connection, crawl_id: int) -> Iterator[list[Any]]:
    parts = select(crawl_logs.c.lines).where(crawl_logs.c.crawl_id == crawl_id).order_by(crawl_logs.c.id)
    for packed in connection.scalars(parts):
        yield from json.loads(zlib.decompress(packed))
