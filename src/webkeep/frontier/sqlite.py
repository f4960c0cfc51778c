"""The store of a crawl on one machine. Records are synced first, and one transaction commits the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from webkeep import urls
from webkeep.archive.writer import Writer
from webkeep.db.bulk import Bulk
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_QUEUED, entries, renders
from webkeep.frontier import log, rows
from webkeep.frontier.entry import PENDING, Candidate, Entry, Finished, Outcome, State
from webkeep.frontier.rediscovery import is_outdated
from webkeep.frontier.renders import PageToRender, RenderChanges, RenderQueue, RenderState
from webkeep.frontier.store import Batch, CrawlStore, Receipt, Revision, lines_of, one_at_a_time

_c = entries.c
_NEXT = (
    rows.ENTRY.where(_c.crawl_id == bindparam("crawl"), IS_QUEUED, _c.host == bindparam("name"))
    .where(_c.priority.between(bindparam("first"), bindparam("last")))
    .order_by(_c.priority, _c.id)
    .limit(bindparam("most"))
)
_INSERT = Bulk(entries, (*rows.CHANGING, "crawl_id", "url", "host", "fingerprint"))
_ANY_RENDER = "SELECT 1 FROM renders WHERE crawl_id = ? AND state = ? LIMIT 1"
_REVISE = update(entries).where(_c.id == bindparam("entry_id"))


class SqliteStore(CrawlStore):
    def __init__(self, catalog: Catalog, crawl_id: int, depth_matters: bool, writer: Writer) -> None:
        changing = one_at_a_time(catalog.write)
        pages = SqliteRenders(catalog, crawl_id, changing)
        super().__init__(catalog, crawl_id, depth_matters, changing, pages)
        self._writer = writer
        self._is_committing = False

    @property
    def may_claim_ahead(self) -> bool:
        return not self._is_committing

    def claim(self, host: str, first: int, last: int, most: int) -> list[Entry]:
        wanted = {"crawl": self._crawl_id, "name": host, "first": first, "last": last, "most": most}
        with self._changing() as connection:
            claimed = [rows.entry_of(row) for row in connection.execute(_NEXT, wanted).all()]
            _set(connection, claimed, state=State.CLAIMED)
            self._hold(claimed)
        return claimed

    def commit(self, batch: Batch) -> Receipt:
        self._is_committing = True
        try:
            return self._commit(batch)
        finally:
            self._is_committing = False

    def _commit(self, batch: Batch) -> Receipt:
        if batch.records:
            self._writer.append(batch.records)
        with self._changing() as connection:
            if batch.records:
                self._writer.commit(connection)
            outdated = self._finish(connection, batch.finished)
            self._queue(connection, outdated)
            revisions = self._add(connection, batch.candidates)
            self._queue(connection, retried := self._to_retry(connection, batch.retries))
            self.renders.apply(connection, batch.renders)
            log.append(connection, self._crawl_id, lines := lines_of(batch, revisions))
        queued = (each.entry for each in revisions if each.outcome.state in PENDING)
        return Receipt([*outdated, *queued, *retried], lines, any(batch.renders))

    def release(self, entry: Entry) -> None:
        with self._changing() as connection:
            entry = entry._replace(discovery=self._as_released(entry))
            connection.execute(_REVISE, _revised(entry, rows.QUEUED))
            del self._claims[entry.id]

    def reopen(self) -> None:
        self._queue_again((_c.state == State.CLAIMED) | rows.IS_WORTH_A_RETRY)
        self.renders.reopen()

    def hosts(self) -> list[str]:
        """Those with queued entries."""
        with self._catalog.read() as connection:
            return list(connection.scalars(select(_c.host).where(self._mine, IS_QUEUED).distinct()))

    def canaries(self) -> Iterator[Entry]:
        """For each host, an entry that it answered well."""
        firsts = select(func.min(_c.id)).where(self._all_mine, _c.status.between(200, 299)).group_by(_c.host)
        return self._where(_c.id.in_(firsts.correlate(None)))

    def _finish(self, connection: Connection, finished: Sequence[Finished]) -> list[Entry]:
        """Returns those that must be fetched again."""
        alike: defaultdict[Outcome, list[Entry]] = defaultdict(list)
        for entry, outcome in finished:
            alike[outcome].append(entry)
        for outcome, ended_so in alike.items():
            _set(connection, ended_so, **outcome._asdict())
        self._pending -= len(finished)
        latest = ((each, self._claims.pop(each.entry.id).entry) for each in finished)
        return [now for each, now in latest if is_outdated(each, now.discovery, self._depth_matters)]

    def _queue(self, connection: Connection, finished: Sequence[Entry]) -> None:
        _set(connection, finished, **rows.QUEUED._asdict())
        self._pending += len(finished)

    def _add(self, connection: Connection, candidates: Sequence[Candidate]) -> list[Revision]:
        keys = list(map(rows.key_of, candidates))
        revisions = self._revisions(keys, candidates, self._known(connection, keys))
        new = [
            (*rows.columns_of(discovery, outcome), self._crawl_id, url, urls.host_of(url), key)
            for key, (id_, url, discovery), outcome, _ in revisions
            if not id_
        ]
        _INSERT.run(connection, new)
        if revised := [_revised(entry, outcome) for _, entry, outcome, _ in revisions if entry.id]:
            connection.execute(_REVISE, revised)
        self._note_written(revisions)
        return revisions

    def _take(self, connection: Connection, entry: Entry) -> None:
        _set(connection, [entry], state=State.CLAIMED)


class SqliteRenders(RenderQueue):
    def claim(
        self, state: RenderState, most: int, kind: str | None = None, at_random: bool = False
    ) -> list[PageToRender]:
        with self._catalog.read() as connection:  # Most calls find none, and are spared a transaction.
            if not connection.exec_driver_sql(_ANY_RENDER, (self._crawl_id, state.value)).first():
                return []
        wanted = self._next(state, kind, at_random).limit(most).correlate(None)
        return self._claim(renders.c.id.in_(wanted), state)

    def leave_for_later(self, page: PageToRender) -> None:
        """It stays claimed."""

    def apply(self, connection: Connection, changes: RenderChanges) -> None:
        self._drop(connection, changes.dropped)
        if rows := self._new_rows(connection, changes):
            connection.execute(insert(renders), rows)
        self._mark(connection, changes)

    def reopen(self) -> None:
        self._move(renders.c.state == RenderState.CLAIMED, RenderState.WAITING)
        self._move(renders.c.state == RenderState.TAKEN, RenderState.DUE)
        self._retry_passing_faults()

    @property
    def _within_reach(self) -> ColumnElement[bool]:
        return self._mine


def _set(connection: Connection, changed: Sequence[Entry], **values: object) -> None:
    """In plain SQL, since SQLAlchemy would take longer over each id than the database."""
    if ids := ",".join([str(entry.id) for entry in changed]):
        setting = ", ".join(f"{name} = ?" for name in values)
        statement = f"UPDATE entries SET {setting} WHERE id IN ({ids})"
        connection.exec_driver_sql(statement, tuple(values.values()))


def _revised(entry: Entry, outcome: Outcome) -> dict[str, object]:
    return rows.values_of(entry.discovery, outcome) | {"entry_id": entry.id}
