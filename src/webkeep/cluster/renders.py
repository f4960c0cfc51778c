"""The pages to render, shared among the nodes that have a browser.

A row that a node has added or changed stays in its name until the records behind that are stored.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, false, func, or_, text

from webkeep import urls
from webkeep.cluster.partitioner import ByHost, Span, rekey
from webkeep.cluster.sql import as_json, given, inserting, locking
from webkeep.db.catalog import Catalog
from webkeep.db.schema import renders
from webkeep.frontier.entry import fingerprint_of
from webkeep.frontier.renders import (
    PAGE_COLUMNS,
    Changing,
    PageToRender,
    RenderChanges,
    RenderQueue,
    RenderState,
)

_c = renders.c
_INSERT = inserting(
    "renders", [*PAGE_COLUMNS, "crawl_id", "fingerprint", "state", "part", "holder"], "RETURNING id, state"
)
_LET_GO = text(
    f"""{locking("renders")} UPDATE renders SET holder = NULL FROM locked, {given("renders")} AS old
    WHERE renders.id = locked.id AND old.id = locked.id
        AND renders.state IN (old.state, 'waiting', 'due', 'brief') AND renders.holder = :me"""
)
_GIVE_BACK = text(
    f"""{locking("renders")} UPDATE renders SET holder = NULL, strikes = nullif(strikes - 1, 0),
        state = CASE state WHEN 'taken' THEN 'due' ELSE 'waiting' END,
        part = CASE WHEN :stays THEN part END
    FROM locked WHERE renders.id = locked.id AND holder = :me AND state IN ('claimed', 'taken')"""
)
_IS_SUSPECT = func.coalesce(_c.strikes, 0) >= 2


class Unflushed(NamedTuple):
    states: dict[int, str]
    """The one in which each row was last written."""
    dropped: list[tuple[str, str | None]]


class PostgresRenders(RenderQueue):
    """It claims only within its spans. `on_claim` is told the hosts before their pages are worked on."""

    def __init__(
        self,
        catalog: Catalog,
        crawl_id: int,
        changing: Changing,
        me: int,
        partitioner: ByHost,
        on_claim: Callable[[set[str]], None],
    ) -> None:
        super().__init__(catalog, crawl_id, changing)
        self._me = me
        self._partitioner = partitioner
        self._on_claim = on_claim
        self._spans: set[Span] = set()
        self._in_hand: dict[bytes, PageToRender] = {}
        self._unflushed = Unflushed({}, [])
        self._suspect = b""

    @property
    def has_spans(self) -> bool:
        return bool(self._spans)

    def has_claims(self) -> bool:
        return bool(self._in_hand)

    def has_more_in(self, span: Span) -> bool:
        return self.has_unclaimed(_within(span))

    def confine_to(self, spans: Collection[Span]) -> None:
        self._spans = set(spans)

    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        """Of the pages that two nodes have died holding, it gives one at a time, so the blame is clear."""
        if not self._spans:
            return []
        wanted = self._next(state, kind, at_random).with_for_update(skip_locked=True)
        pages = self._claim_among(wanted.where(~_IS_SUSPECT).limit(most), state)
        if not pages and self._suspect not in self._in_hand:
            pages = self._claim_among(wanted.where(_IS_SUSPECT).limit(1), state)
            self._suspect = _key_of(pages[0]) if pages else b""
        self._in_hand.update((_key_of(page), page) for page in pages)
        if pages:
            self._on_claim({urls.host_of(page.url) for page in pages})
        return pages

    def leave_for_later(self, page: PageToRender) -> None:
        self._give_back([page], stays=False)

    def give_back_all(self) -> None:
        self._give_back(list(self._in_hand.values()), stays=True)

    def apply(self, connection: Connection, changes: RenderChanges) -> None:
        """A page is dropped at the next flush, together with queueing its URL again."""
        self._unflushed.dropped.extend(changes.dropped)
        if rows := self._new_rows(connection, changes):
            rows = [row | {"part": self._partitioner.key_of(row["url"]), "holder": self._me} for row in rows]
            self._unflushed.states.update(connection.execute(_INSERT, {"rows": as_json(rows)}).all())
        self._mark(connection, changes, _c.holder == self._me, strikes=None)
        self._unflushed.states.update((page.id, outcome.state) for page, outcome in changes.marked)
        for url, device in (*changes.dropped, *((page.url, page.device) for page, _ in changes.marked)):
            self._in_hand.pop(fingerprint_of(url, device), None)

    def take(self) -> Unflushed:
        taken, self._unflushed = self._unflushed, Unflushed({}, [])
        return taken

    def settle(self, connection: Connection, taken: Unflushed) -> None:
        """In the transaction that stores the records."""
        rows = as_json({"id": id_, "state": state} for id_, state in taken.states.items())
        connection.execute(_LET_GO, {"ids": list(taken.states), "rows": rows, "me": self._me})
        self._drop(connection, taken.dropped)

    def reopen(self) -> None:
        self._retry_passing_faults()
        rekey(self._catalog, renders, self._mine, self._partitioner)

    @property
    def _within_reach(self) -> ColumnElement[bool]:
        is_free = _c.holder.is_(None) | (_c.holder == self._me)
        return self._mine & is_free & or_(false(), *map(_within, self._spans))

    def _claim_among(self, wanted: Select[int], state: RenderState) -> list[PageToRender]:
        which = _c.id == func.any(func.array(wanted.scalar_subquery()))
        # Its strike is taken back when it is done, and stays if this node dies first.
        strikes = case((_c.strikes > 0, _c.strikes + 1))
        return self._claim(which, state, holder=self._me, strikes=strikes)

    def _give_back(self, pages: Sequence[PageToRender], stays: bool) -> None:
        values = {"ids": [page.id for page in pages], "me": self._me, "stays": stays}
        with self._changing() as connection:
            connection.execute(_GIVE_BACK, values)
        for page in pages:
            self._in_hand.pop(_key_of(page), None)


def _key_of(page: PageToRender) -> bytes:
    return fingerprint_of(page.url, page.device)


def _within(span: Span) -> ColumnElement[bool]:
    return _c.part == span.start if span.is_one_key else (_c.part >= span.start) & (_c.part < span.end)
