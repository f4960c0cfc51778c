"""The pages of one crawl that have scripts, and what became of each."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from webkeep.db.bulk import Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, renders
from webkeep.frontier.entry import Discovery, fingerprint_of
from webkeep.model.devices import Device, phone_with
from webkeep.model.exchange import Zone
from webkeep.model.links import Kind
from webkeep.model.reasons import PASSING

_c = renders.c
_URL_START = sa.literal_column("substr(url, 1, 300)", sa.Text)  # As PostgreSQL's index has it.

Changing = Callable[[], AbstractContextManager[Connection]]
"""Gives a connection through which one thread at a time changes a crawl's rows."""


class RenderState(StrEnum):
    WAITING = "waiting"
    """Not yet looked at."""
    DUE = "due"
    """To be rendered, whatever it looks like."""
    BRIEF = "brief"
    """To be opened briefly, since it looks like pages in which the browser found nothing."""
    CLAIMED = "claimed"
    TAKEN = "taken"
    """Due, and claimed."""
    SKIPPED = "skipped"
    """It looks like those too, and `--browser sample` does not open it."""
    RENDERED = "rendered"
    UNCHANGED = "unchanged"
    """It is as an earlier crawl found it, and so are its scripts."""


UNCLAIMED = (RenderState.WAITING, RenderState.DUE, RenderState.BRIEF)
UNFINISHED = (*UNCLAIMED, RenderState.CLAIMED, RenderState.TAKEN)


def _once_claimed(state: RenderState) -> RenderState:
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
    hops: str | None = ""

    def discovery_of_part(self, kind: Kind) -> Discovery:
        hops = Discovery(kind, hops=self.hops).hop("E")
        return Discovery(kind, self.depth, 1, self.zone, via=self.document, device=self.fetched_as, hops=hops)

    @property
    def shown_as(self) -> Device | None:
        return phone_with(self.device) if self.device else None

    @property
    def fetched_as(self) -> Device | None:
        return None if self.is_shared else self.shown_as

    @property
    def document(self) -> str:
        return self.url.partition("#")[0]


PAGE_COLUMNS = [name for name in PageToRender._fields if name != "id"]
PAGE = select(*(_c[name] for name in PageToRender._fields))


def page_of(row: sa.Row[Any]) -> PageToRender:
    return PageToRender._make(row)._replace(zone=Zone(row.zone))


class Before(NamedTuple):
    """How an earlier crawl left a page."""

    kind: str | None
    time: int
    was_chosen: bool
    """Whether it was rendered for its own sake."""
    was_opened: bool
    """Whether a browser has opened it as it then was, if only briefly."""


class RenderOutcome(NamedTuple):
    state: RenderState
    kind: str | None
    is_audit: bool | None = None
    found_more: bool | None = None
    problem: str | None = None


class RenderChanges(NamedTuple):
    """A batch's part for the render queue. They are made in this order."""

    dropped: Sequence[tuple[str, str | None]] = ()
    """Each by its URL and device."""
    added: Sequence[tuple[PageToRender, RenderState]] = ()
    """One that is known already is passed over."""
    marked: Sequence[tuple[PageToRender, RenderOutcome]] = ()


def count_unfinished(catalog: Catalog, crawl_id: int) -> int:
    with catalog.read() as connection:
        unfinished = select(func.count()).where(_c.crawl_id == crawl_id, _c.state.in_(UNFINISHED))
        return connection.execute(unfinished).scalar_one()


class RenderQueue(ABC):
    """The part of a `CrawlStore` that the browser works from. `changing` is that store's."""

    def __init__(self, catalog: Catalog, crawl_id: int, changing: Changing) -> None:
        self._catalog = catalog
        self._crawl_id = crawl_id
        self._changing = changing
        self._mine = _c.crawl_id == crawl_id

    @abstractmethod
    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        """Nobody else is given them."""

    @abstractmethod
    def leave_for_later(self, page: PageToRender) -> None:
        """Nobody is given it again until the queue is reopened."""

    @abstractmethod
    def apply(self, connection: Connection, changes: RenderChanges) -> None:
        """For the store's `commit` alone."""

    @abstractmethod
    def reopen(self) -> None:
        """Queues again what an earlier run left, or could not finish for a reason that may pass."""

    @property
    @abstractmethod
    def _within_reach(self) -> ColumnElement[bool]:
        """The rows that `claim` may give."""

    def note_begun(self, page: PageToRender) -> None:
        with self._changing() as connection:
            connection.execute(update(renders).where(_c.id == page.id).values(found_more=True))

    def unknown(self, pages: Collection[str], device: object = None) -> set[str]:
        sought = {fingerprint_of(page, device): page for page in pages}
        with self._catalog.read() as connection:
            return {sought[key] for key in sought.keys() - self._known(connection, sought)}

    def redo(self, url: str) -> bool:
        """Says whether the page is known."""
        return self._move(_c.fingerprint == fingerprint_of(url), RenderState.DUE) > 0

    def take_back(
        self, kinds_starting: str, state: RenderState, among: RenderState = RenderState.SKIPPED
    ) -> int:
        """Sends pages that were passed over round again."""
        return self._move((_c.state == among) & _c.kind.startswith(kinds_starting), state)

    def reconsider_look_alikes(self, opens_them: bool) -> None:
        """A crawl may be resumed with another `--browser`."""
        old, new = RenderState.BRIEF, RenderState.SKIPPED
        self._move(_c.state == (new if opens_them else old), old if opens_them else new)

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
        settings, was_chosen = row.settings or {}, row.is_audit is False
        may_be_unopened = row.state == RenderState.SKIPPED or (
            row.state == RenderState.UNCHANGED and not was_chosen and settings.get("browser") == "sample"
        )
        is_as_far = settings.get("explore") == explore
        return Before(row.kind, row.ended, was_chosen, not may_be_unopened) if is_as_far else None

    def chosen_on(self, origin: str) -> list[PageToRender]:
        """The pages that have had the full treatment on a desktop, but for audits that found nothing."""
        are_chosen = _c.is_audit.is_not(None) & (~_c.is_audit | _c.found_more) & _c.device.is_(None)
        with self._catalog.read() as connection:
            rows = connection.execute(
                PAGE.where(self._mine, are_chosen, _URL_START.between(f"{origin}/", f"{origin}/\x7f"))
            )
            return list(map(page_of, rows))

    def has_unclaimed(self, *conditions: ColumnElement[bool]) -> bool:
        """Within reach, or else among those that meet the conditions."""
        unclaimed = select(_c.id).where(self._mine, _c.state.in_(UNCLAIMED))
        with self._catalog.read() as connection:
            return bool(connection.scalar(unclaimed.where(*conditions or [self._within_reach]).limit(1)))

    def skipped_and_audited(self) -> tuple[Counter[str], Counter[str]]:
        """By kind."""
        counts = func.count().filter(_c.state == RenderState.SKIPPED), func.count().filter(_c.is_audit)
        with self._catalog.read() as connection:
            rows = connection.execute(select(_c.kind, *counts).where(self._within_reach).group_by(_c.kind))
            by_kind = rows.all()
        return Counter({row[0]: row[1] for row in by_kind}), Counter({row[0]: row[2] for row in by_kind})

    def _next(self, state: RenderState, kind: str | None, at_random: bool) -> sa.Select[int]:
        wanted = select(_c.id).where(self._within_reach, _c.state == state, *[_c.kind == kind] * bool(kind))
        # A fingerprint is as good as a random number, and the same in every run.
        return wanted.order_by(_c.fingerprint if at_random else _c.id)

    def _claim(self, which: ColumnElement[bool], state: RenderState, **more: object) -> list[PageToRender]:
        claiming = update(renders).where(which).values(state=_once_claimed(state), **more)
        with self._changing() as connection:
            pages = map(page_of, connection.execute(claiming.returning(*PAGE.selected_columns)))
            return sorted(pages, key=lambda page: page.id)

    def _known(self, connection: Connection, keys: Collection[bytes]) -> set[bytes]:
        known = Lookup(select(_c.fingerprint).where(self._mine), _c.fingerprint)
        return {key for (key,) in known.run(connection, list(keys))} if keys else set()

    def _new_rows(self, connection: Connection, changes: RenderChanges) -> list[dict[str, Any]]:
        added: dict[bytes, tuple[PageToRender, RenderState]] = {}
        for page, state in changes.added:
            added.setdefault(fingerprint_of(page.url, page.device), (page, state))
        known = self._known(connection, added)
        return [
            {name: getattr(page, name) for name in PAGE_COLUMNS}
            | {"crawl_id": self._crawl_id, "fingerprint": key, "state": state}
            for key, (page, state) in added.items()
            if key not in known
        ]

    def _mark(self, connection: Connection, changes: RenderChanges, *conditions: Any, **more: object) -> None:
        if rows := [outcome._asdict() | {"page_id": page.id} for page, outcome in changes.marked]:
            marking = update(renders).where(_c.id == bindparam("page_id"), *conditions)
            connection.execute(marking.values(more) if more else marking, rows)

    def _drop(self, connection: Connection, dropped: Sequence[tuple[str, str | None]]) -> None:
        for url, device in dropped:
            named = _c.fingerprint == fingerprint_of(url, device)
            connection.execute(delete(renders).where(self._mine, named))

    def _retry_passing_faults(self) -> None:
        self._move(_c.problem.in_(PASSING), RenderState.DUE, problem=None)

    def _move(self, condition: ColumnElement[bool], state: RenderState, **more: object) -> int:
        with self._changing() as connection:
            moving = update(renders).where(self._mine, condition).values(state=state, **more)
            return connection.execute(moving).rowcount
