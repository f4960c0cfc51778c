"""What a crawl found new, changed and gone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import CompoundSelect, func, literal, select, union_all

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, entries
from webkeep.frontier.entry import Change

_c = entries.c


class Changed(NamedTuple):
    url: str
    change: str
    reason: str | None
    found_on: str | None


def count_changes(catalog: Catalog, crawl_id: int) -> dict[str, int]:
    found = _changes(crawl_id).subquery()
    with catalog.read() as connection:
        counts = dict(connection.execute(select(found.c.change, func.count()).group_by(found.c.change)).all())
    is_all_new = set(counts) <= {Change.NEW}
    return {} if is_all_new else {change.value: counts.get(change, 0) for change in Change}


def list_changes(catalog: Catalog, crawl_id: int, change: Change) -> Iterator[Changed]:
    found = _changes(crawl_id).subquery()
    with catalog.read() as connection:
        yield from map(Changed._make, connection.execute(select(found).where(found.c.change == change)))


def _changes(crawl_id: int) -> CompoundSelect[Any]:
    """A URL is also gone if the last whole crawl had it, and this one, once whole, never met it."""
    this, now = crawls.alias(), entries.alias()
    identity = select(this.c.identity).where(this.c.id == crawl_id, this.c.state == "finished")
    last = select(func.max(crawls.c.id)).where(
        crawls.c.identity == identity.scalar_subquery(), crawls.c.id < crawl_id, crawls.c.state == "finished"
    )
    met = select(now.c.id).where(now.c.crawl_id == crawl_id, now.c.fingerprint == _c.fingerprint)
    return union_all(
        select(_c.url, _c.change, _c.reason, _c.via).where(_c.crawl_id == crawl_id, _c.change.is_not(None)),
        select(_c.url, literal(Change.GONE.value), literal("nothing leads to it any more"), _c.via).where(
            _c.crawl_id == last.scalar_subquery(), _c.status.between(200, 299), ~met.exists()
        ),
    )
