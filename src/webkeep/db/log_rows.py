"""How the crawl log is stored. A row is compressed JSON: a list of lines, each with a `LogLine`'s fields."""

import json
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, update
from zlib_ng import zlib_ng

from webkeep.db.schema import crawl_log
from webkeep.model.errors import ArchiveError

URL, STATE = 1, 2
"""The indexes of those fields in a line."""
ROWS_AT_ONCE = 20
_c = crawl_log.c


def pack(lines: Sequence[Sequence[object]]) -> bytes:
    return zlib_ng.compress(json.dumps(lines).encode(), 1)


def unpack(packed: bytes, if_it_holds: Collection[bytes] = ()) -> list[list[Any]]:
    """With `if_it_holds`, a row that contains none of those is skipped, which is quicker than parsing."""
    try:
        text = zlib.decompress(packed)
        return json.loads(text) if not if_it_holds or any(each in text for each in if_it_holds) else []
    except (zlib.error, ValueError):
        raise ArchiveError("A crawl's log is damaged. Restore the catalog from a backup.") from None


def rewrite(
    connection: Connection,
    edit: Callable[[list[list[Any]]], Iterable[list[Any]]],
    *conditions: ColumnElement[bool],
) -> None:
    """A row that ends up empty stays, so that no later one gets a number that a reader has passed."""
    rows, last = select(_c.id, _c.lines).where(*conditions).order_by(_c.id).limit(ROWS_AT_ONCE), 0
    while some := connection.execute(rows.where(_c.id > last)).all():
        for last, packed in some:
            if (edited := list(edit(lines := unpack(packed)))) != lines:
                connection.execute(update(crawl_log).where(_c.id == last).values(lines=pack(edited)))
