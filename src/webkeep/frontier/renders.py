"""The pages of one crawl that have scripts, and what became of each."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Text,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, renders
from webkeep.frontier.entry import Discovery, fingerprint_of
from webkeep.model.devices import Device, phone_with
from webkeep.model.exchange import Zone
from webkeep.model.links import Kind
from webkeep.model.reasons import PASSING

_c = renders.c
_URL_START = literal_column("substr(url, 1, 300)", Text)  # As PostgreSQL's index has it.


class RenderState(StrEnum):
    WAITING = "waiting"
    """Not yet looked at."""
    DUE = "due"
    """To be rendered, whatever it looks like."""
    CLAIMED = "claimed"
    TAKEN = "taken"
    """Due, and claimed."""
    SKIPPED = "skipped"
    """It looks like pages in which the browser found nothing."""
    RENDERED = "rendered"
    UNCHANGED = "unchanged"
    """It is as an earlier crawl found it, and so are its scripts."""


UNFINISHED = (RenderState.WAITING, RenderState.DUE, RenderState.CLAIMED, RenderState.TAKEN)


def once_claimed(state: RenderState) -> RenderState:
    return RenderState.TAKEN if state is RenderState.DUE else RenderState.CLAIMED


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
    device: str | None = None
    """The user agent of the phone as which it is shown."""
    is_shared: bool = False
    """Whether the phone is shown the desktop's captures, since the site is the same for both."""
    found_more: bool | None = None
    """In an earlier try. One that was cut off is presumed to have, since what it fetched is now known."""

    def discovery_of_part(self, kind: Kind) -> Discovery:
        return Discovery(kind, self.depth, 1, self.zone, via=self.document, device=self.fetched_as)

    @property
    def shown_as(self) -> Device | None:
        return phone_with(self.device) if self.device else None

    @property
    def fetched_as(self) -> Device | None:
        return None if self.is_shared else self.shown_as

    @property
    def document(self) -> str:
        return self.url.partition("#")[0]


PAGE = select(*(_c[name] for name in PageToRender._fields))


def page_of(row: Row[Any]) -> PageToRender:
    return PageToRender._make(row)._replace(zone=Zone(row.zone))


class Before(NamedTuple):
    """How an earlier crawl left a page."""

    kind: str | None
    time: int
    was_chosen: bool
    """Whether it was rendered for its own sake."""


class Renders:
    def __init__(self, catalog: Catalog, crawl_id: int) -> None:
        self.has_news = False
        """Whether there may be more to render than when the browser last looked."""
        self._catalog = catalog
        self._crawl_id = crawl_id
        self._mine = _c.crawl_id == crawl_id

    def transaction(self) -> AbstractContextManager[Connection]:
        return self._catalog.write()

    def add(self, connection: Connection, pages: Iterable[PageToRender], state: RenderState) -> int:
        """Passes over those that are known, and returns the number of the others."""
        new = {fingerprint_of(page.url, page.device): page for page in pages}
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
            self._insert(connection, rows)
        return len(rows)

    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        query = PAGE.where(self._mine, _c.state == state)
        query = query.where(_c.kind == kind) if kind else query
        with self._catalog.write() as connection:
            # A fingerprint is as good as a random number, and the same in every run.
            rows = connection.execute(
                query.order_by(_c.fingerprint if at_random else _c.id).limit(most)
            ).all()
            pages = list(map(page_of, rows))
            self.mark(connection, [(page, {"state": once_claimed(state)}) for page in pages])
        return pages

    def note_begun(self, page: PageToRender) -> None:
        with self.transaction() as connection:
            connection.execute(update(renders).where(_c.id == page.id).values(found_more=True))

    def leave_for_later(self, page: PageToRender) -> None:
        """It stays claimed, and the next run takes it up."""

    def mark(self, connection: Connection, changes: Sequence[tuple[PageToRender, dict[str, Any]]]) -> None:
        """All the changes must name the same columns."""
        if changes:
            rows = [values | {"page_id": page.id} for page, values in changes]
            connection.execute(update(renders).where(_c.id == bindparam("page_id")), rows)

    def drop(self, connection: Connection, url: str, device: object = None) -> None:
        connection.execute(delete(renders).where(self._mine, _c.fingerprint == fingerprint_of(url, device)))

    def knows_all(self, pages: Collection[str], device: object = None) -> bool:
        known = select(func.count()).where(
            self._mine, _c.fingerprint.in_([fingerprint_of(page, device) for page in pages])
        )
        with self._catalog.read() as connection:
            return connection.scalar(known) == len(pages)

    def reopen(self) -> None:
        for state in (RenderState.WAITING, RenderState.DUE):
            self._move(_c.state == once_claimed(state), state)
        self._retry_passing_faults()

    def redo(self, url: str) -> bool:
        """Says whether the page is known."""
        return self._move(_c.fingerprint == fingerprint_of(url), RenderState.DUE) > 0

    def take_back(
        self, kinds_starting: str, state: RenderState, among: RenderState = RenderState.SKIPPED
    ) -> int:
        """Sends pages that were passed over round again."""
        return self._move((_c.state == among) & _c.kind.startswith(kinds_starting), state)

    def before(self, page: PageToRender, explore: str | None) -> Before | None:
        """None unless the last crawl that met the page was done with it, and explored as far."""
        ended = select(crawls.c.id).where(crawls.c.ended.is_not(None), crawls.c.id < self._crawl_id)
        query = select(
            _c.kind, _c.state, _c.problem, _c.is_audit, crawls.c.ended, crawls.c.settings
        ).join_from(renders, crawls)
        query = query.where(_c.crawl_id.in_(ended), _c.fingerprint == fingerprint_of(page.url, page.device))
        with self._catalog.read() as connection:
            row = connection.execute(query.order_by(_c.crawl_id.desc()).limit(1)).first()
        if row is None or row.state in UNFINISHED or row.problem:
            return None
        return (
            Before(row.kind, row.ended, row.is_audit is False)
            if (row.settings or {}).get("explore") == explore
            else None
        )

    def chosen_on(self, origin: str) -> list[PageToRender]:
        """The pages that the desktop's browser has been through, but for audits that found nothing."""
        are_chosen = _c.is_audit.is_not(None) & (~_c.is_audit | _c.found_more) & _c.device.is_(None)
        with self._catalog.read() as connection:
            rows = connection.execute(
                PAGE.where(self._mine, are_chosen, _URL_START.between(f"{origin}/", f"{origin}/\x7f"))
            )
            return list(map(page_of, rows))

    def count(self, *states: RenderState) -> int:
        with self._catalog.read() as connection:
            return connection.execute(
                select(func.count()).where(self._within_reach(), _c.state.in_(states))
            ).scalar_one()

    def skipped_and_audited(self) -> tuple[Counter[str], Counter[str]]:
        """By kind."""
        skipped, audited = (
            func.count().filter(_c.state == RenderState.SKIPPED),
            func.count().filter(_c.is_audit),
        )
        with self._catalog.read() as connection:
            rows = connection.execute(
                select(_c.kind, skipped, audited).where(self._within_reach()).group_by(_c.kind)
            ).all()
        return Counter({row[0]: row[1] for row in rows}), Counter({row[0]: row[2] for row in rows})

    def _retry_passing_faults(self) -> None:
        self._move(_c.problem.in_(PASSING), RenderState.DUE, problem=None)

    def _within_reach(self) -> ColumnElement[bool]:
        return self._mine

    def _insert(self, connection: Connection, rows: list[dict[str, Any]]) -> None:
        connection.execute(insert(renders), rows)
        self.has_news = True

    def _move(self, condition: ColumnElement[bool], state: RenderState, **more: object) -> int:
        with self.transaction() as connection:
            return connection.execute(
                update(renders).where(self._mine, condition).values(state=state, **more)
            ).rowcount
