"""The URLs of one crawl, in the catalog."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import starmap

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Connection,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from webkeep import urls
from webkeep.db.bulk import Bulk, Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_QUEUED, entries
from webkeep.frontier.entry import (
    PENDING,
    Candidate,
    Discovery,
    Entry,
    Outcome,
    State,
    fingerprint_of,
)
from webkeep.frontier.rediscovery import reconsider
from webkeep.frontier.rows import CHANGING, ENTRY, IS_WORTH_A_RETRY, columns_of, entry_of
from webkeep.model.devices import Device
from webkeep.model.exchange import Zone
from webkeep.model.links import PAGES

_c = entries.c
_OF_CRAWL = _c.crawl_id == bindparam("crawl")
_WITH_OUTCOME = ENTRY.add_columns(*(_c[name] for name in Outcome._fields), _c.fingerprint)
_NEXT = (
    ENTRY.where(_OF_CRAWL, IS_QUEUED, _c.host == bindparam("name"))
    .where(_c.priority.between(bindparam("first"), bindparam("last")))
    .order_by(_c.priority, _c.id)
    .limit(bindparam("most"))
)
_BY_ID = update(entries).where(_c.id == bindparam("entry_id"))
_INSERT = Bulk(insert(entries), (*CHANGING, "crawl_id", "url", "host", "fingerprint"))
_REVISE = Bulk(_BY_ID, (*CHANGING, "entry_id"))
_SET_STATE = Bulk(_BY_ID, ("state", "entry_id"))
_FINISH = Bulk(_BY_ID, (*Outcome._fields, "entry_id"))
# Spelled out, as PostgreSQL's partial indexes have them.
IS_GOOD_PAGE = literal_column("(status = 200 AND is_html)", Boolean)
_IS_DENIED = literal_column("(status IN (401, 403))", Boolean)
_QUEUED = Outcome(State.QUEUED)
_CLAIMED = Outcome(State.CLAIMED)


Revision = tuple[bytes, Entry, Outcome, bool]
"""With its fingerprint, and whether it was pending before."""


class Frontier:
    def __init__(self, catalog: Catalog, crawl_id: int, depth_matters: bool) -> None:
        self.pending = 0
        """Entries that are queued or claimed."""
        self._catalog = catalog
        self._crawl_id = crawl_id
        self._depth_matters = depth_matters
        self._claimed: dict[int, Entry] = {}
        self._by_fingerprint = Lookup(_WITH_OUTCOME.where(self._mine), _c.fingerprint)

    def transaction(self) -> AbstractContextManager[Connection]:
        return self._catalog.write()

    def add(self, connection: Connection, candidates: Sequence[Candidate]) -> list[Entry]:
        """Records the leads, and returns the entries that joined the queue or moved up in it."""
        keys = [fingerprint_of(candidate.url, candidate.discovery.device) for candidate in candidates]
        new, revised, queued = [], [], []
        for key, entry, outcome, was_pending in self._changes(
            keys, candidates, self._known(connection, keys)
        ):
            row = columns_of(entry.discovery, outcome)
            if entry.id:
                revised.append((*row, entry.id))
            else:
                new.append((*row, self._crawl_id, entry.url, urls.host_of(entry.url), key))
            if outcome.state is not State.SKIPPED:
                queued.append(entry)
                self.pending += not was_pending
        _INSERT.run(connection, new)
        _REVISE.run(connection, revised)
        return queued

    def claim(self, host: str, first: int, last: int, most: int) -> list[Entry]:
        """A host's next entries, among those of some priorities."""
        with self._catalog.write() as connection:
            wanted = {"crawl": self._crawl_id, "name": host, "first": first, "last": last, "most": most}
            claimed = [entry_of(row) for row in connection.execute(_NEXT, wanted).all()]
            _SET_STATE.run(connection, [(State.CLAIMED, entry.id) for entry in claimed])
        self._claimed.update((entry.id, entry) for entry in claimed)
        return claimed

    def put_back(self, entry: Entry) -> None:
        """A claimed entry, to wait for the turn that its standing now gives it."""
        with self._catalog.write() as connection:
            _REVISE.run(connection, [(*columns_of(entry.discovery, _QUEUED), entry.id)])
        del self._claimed[entry.id]

    def look_up(self, url: str, device: Device | None = None) -> tuple[Entry, Outcome] | None:
        with self._catalog.read() as connection:
            return next(iter(self._known(connection, [fingerprint_of(url, device)]).values()), None)

    def knows_all(self, sought: Collection[tuple[str, Device | None]]) -> bool:
        with self._catalog.read() as connection:
            return len(self._known(connection, list(starmap(fingerprint_of, sought)))) == len(sought)

    def adopt(self, candidate: Candidate) -> tuple[Entry, Outcome, bool]:
        """Claims a URL out of turn, unless it is claimed, finished or refused. Says too whether it is new."""
        known = self.look_up(candidate.url, candidate.discovery.device)
        if known and known[1].state not in (State.QUEUED, State.SKIPPED):
            return *known, False
        with self._catalog.write() as connection:
            if not known or known[1].state is State.SKIPPED:
                self.add(connection, [candidate])
            ((entry, outcome),) = self._known(
                connection, [fingerprint_of(candidate.url, candidate.discovery.device)]
            ).values()
            if outcome.state is State.QUEUED:
                _SET_STATE.run(connection, [(State.CLAIMED, entry.id)])
                self._claimed[entry.id] = entry
        return entry, outcome, known is None or known[1].state is State.SKIPPED

    def note_sent(self, url: str, discovery: Discovery, method: str, control: str) -> None:
        outcome = Outcome(State.SENT, reason=method, detail=control)
        row = dict(zip(CHANGING, columns_of(discovery, outcome), strict=True))
        # Each is listed, so none shares a fingerprint.
        row |= {
            "crawl_id": self._crawl_id,
            "url": url,
            "host": urls.host_of(url),
            "fingerprint": os.urandom(16),
        }
        with self.transaction() as connection:
            connection.execute(insert(entries), row)

    def again(
        self, connection: Connection, host: str, url: str | None = None, device: object = None
    ) -> list[Entry]:
        """Queues a finished URL once more, or else all that its host denied."""
        queued = self._finished_among(connection, host, url, device)
        _FINISH.run(connection, [(*_QUEUED, entry.id) for entry in queued])
        self.pending += len(queued)
        return queued

    def finish(self, connection: Connection, finished: Sequence[tuple[Entry, Outcome]]) -> None:
        _FINISH.run(connection, [(*outcome, entry.id) for entry, outcome in finished])
        self.pending -= len(finished)
        for entry, _ in finished:
            del self._claimed[entry.id]

    def reopen(self) -> None:
        """Queues again what an earlier run left in hand or failed to get."""
        unfinished = self._mine & ((_c.state == State.CLAIMED) | IS_WORTH_A_RETRY)
        with self._catalog.write() as connection:
            self._retry_guessed_schemes(connection)
            connection.execute(update(entries).where(unfinished).values(_QUEUED._asdict()))
            self.pending = connection.execute(select(func.count()).where(self._mine, IS_QUEUED)).scalar_one()

    def hosts(self) -> list[str]:
        """Those with queued entries."""
        with self._catalog.read() as connection:
            return list(connection.scalars(select(_c.host).where(self._mine, IS_QUEUED).distinct()))

    def canaries(self) -> Iterator[Entry]:
        """For each host, an entry that it answered well."""
        firsts = select(func.min(_c.id)).where(self._mine, _c.status.between(200, 299)).group_by(_c.host)
        return self._where(_c.id.in_(firsts))

    def moved_seeds(self) -> Iterator[Entry]:
        """Where seeds ended up after redirects."""
        return self._where(self._mine & _c.is_seed & _c.redirects.is_not(None) & _c.status.between(200, 299))

    def good_pages(self, host: str | None = None) -> Iterator[tuple[Entry, Zone]]:
        """Those that were fetched as a desktop, each with where it came from."""
        are_good = self._mine & IS_GOOD_PAGE & _c.device.is_(None) & _c.kind.in_(PAGES)
        with self._catalog.scan() as connection:
            query = ENTRY.add_columns(_c.zone).where(are_good, *[_c.host == host] * bool(host))
            yield from ((entry_of(row), Zone(row.zone)) for row in connection.execute(query.order_by(_c.id)))

    def skipped_for(self, reason: str) -> Iterator[Entry]:
        return self._where(self._mine & (_c.state == State.SKIPPED) & (_c.reason == reason))

    @property
    def _mine(self) -> ColumnElement[bool]:
        return _c.crawl_id == self._crawl_id

    def _retry_guessed_schemes(self, connection: Connection) -> None:
        """A seed whose other scheme failed too starts over, since its first may be the right one."""
        seeds = self._mine & _c.is_seed
        fell_back = select(_c.url).where(seeds, _c.state == State.DONE, _c.status.is_(None)).correlate(None)
        in_vain = delete(entries).where(seeds, IS_WORTH_A_RETRY, _c.redirects.in_(fell_back))
        for url in connection.scalars(in_vain.returning(_c.redirects)).all():
            this = update(entries).where(self._mine, _c.fingerprint == fingerprint_of(url))
            connection.execute(this.values(_QUEUED._asdict()))

    def _where(self, condition: ColumnElement[bool]) -> Iterator[Entry]:
        with self._catalog.scan() as connection:
            yield from map(entry_of, connection.execute(ENTRY.where(condition)))

    def _finished_among(
        self, connection: Connection, host: str, url: str | None, device: object
    ) -> list[Entry]:
        which = _c.fingerprint == fingerprint_of(url, device) if url else _IS_DENIED
        query = ENTRY.where(self._mine, _c.host == host, which, _c.state.not_in(PENDING))
        return list(map(entry_of, connection.execute(query)))

    def _changes(
        self, keys: list[bytes], candidates: Sequence[Candidate], known: dict[bytes, tuple[Entry, Outcome]]
    ) -> list[Revision]:
        """One for each URL that the leads bring in, or give a better standing."""
        was_pending: dict[bytes, bool] = {}
        for key, (url, discovery, refusal, detail) in zip(keys, candidates, strict=True):
            if key not in known:
                outcome = Outcome(State.SKIPPED, reason=refusal, detail=detail) if refusal else _QUEUED
                known[key], was_pending[key] = (Entry(0, url, discovery), outcome), False
            elif not refusal:
                entry, outcome = known[key]
                if better := reconsider(url, entry.discovery, outcome, discovery, self._depth_matters):
                    was_pending.setdefault(key, outcome.state in PENDING)
                    entry.outgrown, entry.discovery = entry.outgrown or entry.discovery, better
                    known[key] = (entry, _CLAIMED if outcome.state == State.CLAIMED else _QUEUED)
        return [(key, *known[key], was) for key, was in was_pending.items()]

    def _known(self, connection: Connection, sought: Sequence[bytes]) -> dict[bytes, tuple[Entry, Outcome]]:
        known = {}
        for row in self._by_fingerprint.run(connection, sought):
            state, *rest, fingerprint = tuple(row)[-len(Outcome._fields) - 1 :]
            # A claimed entry is revised in place, so that whoever holds it sees the change.
            known[fingerprint] = (self._claimed.get(row[0]) or entry_of(row), Outcome(State(state), *rest))
        return known
