"""Joins revisit records that were read from files to the records that hold their payloads."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, update

from webkeep import urls
from webkeep.archive.description import key_of
from webkeep.db.catalog import Catalog
from webkeep.db.schema import HAS_ALIAS, IS_ORIGINAL, IS_UNRESOLVED, captures
from webkeep.model import clock
from webkeep.model.errors import UsageError

_c = captures.c
_BATCH = 1000


def resolve_revisits(catalog: Catalog) -> None:
    """A revisit whose original is missing stays unresolved until a file with the original is added."""
    last: int | None = 0
    while last is not None:
        with catalog.write() as connection:
            last = _resolve_batch(catalog, connection, last)


def resolve_revisits_in(catalog: Catalog, connection: Connection, file_ids: list[int]) -> None:
    """Resolves the revisits of some files, within the caller's transaction."""
    last: int | None = 0
    while file_ids and last is not None:
        last = _resolve_batch(catalog, connection, last, _c.file_id.in_(file_ids))


def _resolve_batch(
    catalog: Catalog, connection: Connection, after: int, *conditions: ColumnElement[bool]
) -> int | None:
    """Returns the number of its last row, if more may follow."""
    waiting = select(captures).where(IS_UNRESOLVED, _c.id > after, *conditions)
    revisits = connection.execute(waiting.order_by(_c.id).limit(_BATCH)).all()
    for revisit in revisits:
        if original := _original_of(connection, revisit):
            _join(connection, revisit, original, catalog.next_id(captures))
    return revisits[-1].id if len(revisits) == _BATCH else None


def _original_of(connection: Connection, revisit: Row[Any]) -> Row[Any] | None:
    date, _, target = revisit.refers_to.partition(" ")
    url = urls.normalize(target) or revisit.url
    originals = select(captures).where(IS_ORIGINAL)
    of_url = select(captures).where(_c.key == key_of(url), _c.url == url, _c.refers_to.is_(None))
    queries = []
    if revisit.digest and revisit.borrows_head:  # Its status is to come from its own URL, if it can.
        own = of_url.where(_c.digest == revisit.digest, _c.time <= revisit.time)
        queries.append(own.order_by(_c.time.desc()))
    if revisit.digest:
        queries += [
            originals.where(_c.digest == revisit.digest),
            originals.where(HAS_ALIAS, _c.alias == revisit.digest),
        ]
    try:
        dated = of_url.where(_c.time.between(*clock.period(date[:19])), _c.status != 304)
        queries.append(dated.order_by(_c.is_revisit, _c.status))
    except UsageError:
        if revisit.status == 304:  # Not modified since whatever the crawler had last.
            queries.append(of_url.where(_c.time <= revisit.time, _c.status == 200).order_by(_c.time.desc()))
    return next(filter(None, (connection.execute(query.limit(1)).first() for query in queries)), None)


def _join(connection: Connection, revisit: Row[Any], original: Row[Any], new_id: ColumnElement[int]) -> None:
    has_own_head = not revisit.borrows_head
    values = {
        # As a new row, for the indexes that follow the catalog by its row numbers.
        "id": new_id,
        "refers_to": None,
        "status": revisit.status if has_own_head else original.status,
        "location": revisit.location if has_own_head else original.location,
        "media_type": (has_own_head and revisit.media_type) or original.media_type,
        **{name: getattr(original, name) for name in ("digest", "alias", "size", "title", "truncated")},
    }
    connection.execute(update(captures).where(_c.id == revisit.id).values(values))
