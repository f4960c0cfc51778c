"""Packs a crawl's tables away once a later crawl of the same thing has finished.

Its report and its lists stay. Otherwise a daily crawl would add more to the catalog than to the WARC files.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from webkeep.db.schema import crawls, entries, renders, retired_entries

_LINES_IN_A_PART = 20_000


def retire(
    connection: Connection, crawl_id: int, totals: dict[str, Any], lines: Iterable[Sequence[object]]
) -> None:
    rest = iter(lines)
    while part := list(islice(rest, _LINES_IN_A_PART)):
        packed = zlib.compress(json.dumps(part).encode(), 9)
        connection.execute(insert(retired_entries).values(crawl_id=crawl_id, lines=packed))
    connection.execute(update(crawls).where(crawls.c.id == crawl_id).values(totals=totals))
    for table in (entries, renders):
        connection.execute(delete(table).where(table.c.crawl_id == crawl_id))


def logged_lines(connection: Connection, crawl_id: int) -> Iterator[list[Any]]:
    c = retired_entries.c
    for packed in connection.scalars(select(c.lines).where(c.crawl_id == crawl_id).order_by(c.id)):
        yield from json.loads(zlib.decompress(packed))
