"""The pages of one crawl that have scripts, and what became of each."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, renders
from webkeep.frontier.entry import fingerprint_of
from webkeep.model.exchange import Zone

_c = renders.c


class RenderState(StrEnum):
    WAITING = "waiting"
    """Not yet looked at."""
    DUE = "due"
    """To be rendered, whatever it looks like."""
    CLAIMED = "claimed"
    SKIPPED = "skipped"
    """It looks like pages in which the browser found nothing."""
    RENDERED = "rendered"
    UNCHANGED = "unchanged"
    """It is as an earlier crawl found it, and so are its scripts."""


UNFINISHED = (RenderState.WAITING, RenderState.DUE, RenderState.CLAIMED)


class PageToRender(NamedTuple):
    url: str
    """With its fragment, if it is a route."""
    depth: int
    zone: Zone
    has_scripts: bool = True
    """If not, one of its frames still may."""
    scripts: Sequence[str] = ()
    frames: Sequence[str] = ()
    kind: str | None = None
    id: int = 0

    @property
    def document(self) -> str:
        return self.url.partition("#")[0]


class Before(NamedTuple):
    """How an earlier crawl left a page."""

    kind: str | None
    time: int


class Renders:
    def __init__(self, catalog: Catalog, crawl_id: int) -> None:
        self._catalog = catalog
        self._crawl_id = crawl_id
        self._mine = _c.crawl_id == crawl_id

    def add(self, connection: Connection, pages: Iterable[PageToRender], state: RenderState) -> int:
        """Passes over those that are known, and returns the number of the others."""
        new = {fingerprint_of(page.url): page for page in pages}
        if new:
            for known in connection.scalars(
                select(_c.fingerprint).where(self._mine, _c.fingerprint.in_(new))
            ).all():
                del new[known]
        rows = [
            {name: value for name, value in page._asdict().items() if name != "id"}
            | {"crawl_id": self._crawl_id, "fingerprint": fingerprint, "state": state}
            for fingerprint, page in new.items()
        ]
        if rows:
            connection.execute(insert(renders), rows)
        return len(rows)

    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        query = select(*(_c[name] for name in PageToRender._fields)).where(self._mine, _c.state == state)
        query = query.where(_c.kind == kind) if kind else query
        with self._catalog.write() as connection:
            # A fingerprint is as good as a random number, and the same in every run.
            rows = connection.execute(
                query.order_by(_c.fingerprint if at_random else _c.id).limit(most)
            ).all()
            pages = [PageToRender._make(row)._replace(zone=Zone(row.zone)) for row in rows]
            self.mark(connection, [(page, {"state": RenderState.CLAIMED}) for page in pages])
        return pages

    def mark(self, connection: Connection, changes: Sequence[tuple[PageToRender, dict[str, Any]]]) -> None:
        """All the changes must name the same columns."""
        if changes:
            rows = [values | {"page_id": page.id} for page, values in changes]
            connection.execute(update(renders).where(_c.id == bindparam("page_id")), rows)

    def drop(self, connection: Connection, url: str) -> None:
        connection.execute(delete(renders).where(self._mine, _c.fingerprint == fingerprint_of(url)))

    def knows_all(self, pages: Collection[str]) -> bool:
        known = select(func.count()).where(self._mine, _c.fingerprint.in_(list(map(fingerprint_of, pages))))
        with self._catalog.read() as connection:
            return connection.scalar(known) == len(pages)

    def reopen(self) -> None:
        self._move((_c.state == RenderState.CLAIMED), RenderState.WAITING)

    def redo(self, url: str) -> bool:
        """Says whether the page is known."""
        return self._move(_c.fingerprint == fingerprint_of(url), RenderState.DUE) > 0

    def take_back(
        self, kinds_starting: str, state: RenderState, among: RenderState = RenderState.SKIPPED
    ) -> int:
        """Sends pages that were passed over round again."""
        return self._move((_c.state == among) & _c.kind.startswith(kinds_starting), state)

    def before(self, url: str, explore: str | None) -> Before | None:
        """None unless the last crawl that met the page was done with it, and explored as far."""
        ended = select(crawls.c.id).where(crawls.c.ended.is_not(None), crawls.c.id < self._crawl_id)
        query = select(_c.kind, _c.state, _c.problem, crawls.c.ended, crawls.c.settings).join_from(
            renders, crawls
        )
        query = query.where(_c.crawl_id.in_(ended), _c.fingerprint == fingerprint_of(url))
        with self._catalog.read() as connection:
            row = connection.execute(query.order_by(_c.crawl_id.desc()).limit(1)).first()
        if row is None or row.state in UNFINISHED or row.problem:
            return None
        return Before(row.kind, row.ended) if (row.settings or {}).get("explore") == explore else None

    def count(self, *states: RenderState) -> int:
        with self._catalog.read() as connection:
            return connection.execute(
                select(func.count()).where(self._mine, _c.state.in_(states))
            ).scalar_one()

    def skipped_and_audited(self) -> tuple[Counter[str], Counter[str]]:
        """By kind."""
        skipped, audited = (
            func.count().filter(_c.state == RenderState.SKIPPED),
            func.count().filter(_c.is_audit),
        )
        with self._catalog.read() as connection:
            rows = connection.execute(
                select(_c.kind, skipped, audited).where(self._mine).group_by(_c.kind)
            ).all()
        return Counter({row[0]: row[1] for row in rows}), Counter({row[0]: row[2] for row in rows})

    def _move(self, condition: ColumnElement[bool], state: RenderState) -> int:
        with self._catalog.write() as connection:
            return connection.execute(
                update(renders).where(self._mine, condition).values(state=state)
            ).rowcount
