"""The pages to render, shared among the workers that have a browser.

A row that a worker has added or changed stays in its name until the records behind that are stored.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, false, func, or_, select, text, update

from webkeep.cluster.partitioner import ByHost, Span, rekey
from webkeep.cluster.rows import as_json, given, inserting, locking
from webkeep.db.catalog import Catalog
from webkeep.db.schema import renders
from webkeep.frontier.entry import fingerprint_of
from webkeep.frontier.renders import PAGE, PageToRender, Renders, RenderState, once_claimed, page_of

_c = renders.c
_COLUMNS = [name for name in PageToRender._fields if name != "id"]
_INSERT = inserting(
    "renders", [*_COLUMNS, "crawl_id", "fingerprint", "state", "part", "holder"], "RETURNING id, state"
)
_LET_GO = text(
    f"""{locking("renders")} UPDATE renders SET holder = NULL FROM locked, {given("renders")} AS old
    WHERE renders.id = locked.id AND old.id = locked.id
        AND renders.state IN (old.state, 'waiting', 'due') AND renders.holder = :me"""
)
_GIVE_BACK = text(
    f"""{locking("renders")} UPDATE renders SET holder = NULL, strikes = nullif(strikes - 1, 0),
        state = CASE state WHEN 'taken' THEN 'due' ELSE 'waiting' END,
        part = CASE WHEN :stays THEN part END
    FROM locked WHERE renders.id = locked.id AND holder = :me AND state IN ('claimed', 'taken')"""
)
_IS_SUSPECT = func.coalesce(_c.strikes, 0) >= 2


class SharedRenders(Renders):
    """Claims only within `spans`. `on_claim` is told before the pages are worked on."""

    def __init__(self, catalog: Catalog, crawl_id: int, me: int, partitioner: ByHost) -> None:
        super().__init__(catalog, crawl_id)
        self.spans: list[Span] = []
        self.on_claim: Callable[[list[PageToRender]], None] = lambda _: None
        self.in_hand: dict[int, PageToRender] = {}
        self.unsealed: dict[int, str] = {}
        """The state in which each was last written."""
        self.dropped: list[tuple[str, object]] = []
        self._me = me
        self._partitioner = partitioner
        self._suspect: int | None = None

    def transaction(self) -> AbstractContextManager[Connection]:
        return self._catalog.read()

    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        """A page with which two workers have died is rendered with no other of its like."""
        if not self.spans:
            return []
        wanted = select(_c.id).where(self._within_reach(), _c.state == state, *[_c.kind == kind] * bool(kind))
        wanted = wanted.order_by(_c.fingerprint if at_random else _c.id).with_for_update(skip_locked=True)
        pages = self._claim(wanted.where(~_IS_SUSPECT).limit(most), state)
        if not pages and self._suspect not in self.in_hand:
            pages = self._claim(wanted.where(_IS_SUSPECT).limit(1), state)
            self._suspect = pages[0].id if pages else None
        self.in_hand.update((page.id, page) for page in pages)
        if pages:
            self.on_claim(pages)
        return pages

    def mark(self, connection: Connection, changes: Sequence[tuple[PageToRender, dict[str, Any]]]) -> None:
        if changes:
            own = (
                update(renders)
                .where(_c.id == bindparam("page_id"), _c.holder == self._me)
                .values(strikes=None)
            )
            connection.execute(own, [values | {"page_id": page.id} for page, values in changes])
        for page, values in changes:
            self.in_hand.pop(page.id, None)
            self.unsealed[page.id] = values["state"]

    def drop(self, connection: Connection, url: str, device: object = None) -> None:
        """At the next seal, together with queueing the page again."""
        self.dropped.append((url, device))
        key = fingerprint_of(url, device)
        self.in_hand = {
            id_: page for id_, page in self.in_hand.items() if fingerprint_of(page.url, page.device) != key
        }

    def leave_for_later(self, page: PageToRender) -> None:
        self.give_back([page], stays=False)

    def give_back(self, pages: Sequence[PageToRender], stays: bool = True) -> None:
        with self._catalog.read() as connection:
            connection.execute(
                _GIVE_BACK, {"ids": [page.id for page in pages], "me": self._me, "stays": stays}
            )
        for page in pages:
            self.in_hand.pop(page.id, None)

    def settle(
        self, connection: Connection, unsealed: dict[int, str], dropped: Sequence[tuple[str, object]]
    ) -> None:
        """In the transaction that stores the records."""
        rows = as_json({"id": id_, "state": state} for id_, state in unsealed.items())
        connection.execute(_LET_GO, {"ids": list(unsealed), "rows": rows, "me": self._me})
        for url, device in dropped:
            super().drop(connection, url, device)

    def has_more_in(self, span: Span) -> bool:
        unclaimed = _c.state.in_([RenderState.WAITING, RenderState.DUE])
        with self._catalog.read() as connection:
            return bool(connection.scalar(select(_c.id).where(self._mine, unclaimed, _within(span)).limit(1)))

    def reopen(self) -> None:
        """What was claimed is the janitor's to free."""
        self._retry_passing_faults()
        rekey(self._catalog, renders, self._mine, self._partitioner)

    def _claim(self, wanted: Any, state: RenderState) -> list[PageToRender]:
        # Its strike is taken back when it is done, and stays if this worker dies first.
        values = {
            "state": once_claimed(state),
            "holder": self._me,
            "strikes": case((_c.strikes > 0, _c.strikes + 1)),
        }
        claiming = (
            update(renders).where(_c.id == func.any(func.array(wanted.scalar_subquery()))).values(values)
        )
        with self._catalog.read() as connection:
            pages = map(page_of, connection.execute(claiming.returning(*PAGE.selected_columns)))
            return sorted(pages, key=lambda page: page.id)

    def _within_reach(self) -> ColumnElement[bool]:
        is_free = _c.holder.is_(None) | (_c.holder == self._me)
        return self._mine & is_free & or_(false(), *map(_within, set(self.spans)))

    def _insert(self, connection: Connection, rows: list[dict[str, Any]]) -> None:
        rows = [row | {"part": self._partitioner.key_of(row["url"]), "holder": self._me} for row in rows]
        self.unsealed.update(
            (id_, state) for id_, state in connection.execute(_INSERT, {"rows": as_json(rows)})
        )
        self.has_news |= bool(self.spans)


def _within(span: Span) -> ColumnElement[bool]:
    return _c.part == span.start if span.is_one_key else (_c.part >= span.start) & (_c.part < span.end)
