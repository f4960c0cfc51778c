"""The contract between a crawl and the database that keeps its work."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from webkeep import urls
from webkeep.archive.packing import Packed
from webkeep.db.bulk import Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_QUEUED, entries
from webkeep.frontier import rows
from webkeep.frontier.entry import (
    PENDING,
    Candidate,
    Discovery,
    Entry,
    Finished,
    Outcome,
    State,
    fingerprint_of,
)
from webkeep.frontier.log import LogLine
from webkeep.frontier.rediscovery import reconsider
from webkeep.frontier.renders import Changing, RenderChanges, RenderQueue
from webkeep.model.devices import Device
from webkeep.model.exchange import Zone
from webkeep.model.links import PAGES, Kind

_c = entries.c

Sought = tuple[str, Device | None] | tuple[str, Device | None, str | None]
"""A URL, its device and perhaps its variant."""
Known = dict[bytes, tuple[Entry, Outcome]]
"""By fingerprint."""


class Retry(NamedTuple):
    """A finished URL that is to be fetched once more. Without one, it is all that the host has denied."""

    host: str
    url: str | None = None
    device: object = None


@dataclass(frozen=True)
class Batch:
    records: Sequence[Packed] = ()
    finished: Sequence[Finished] = ()
    candidates: Sequence[Candidate] = ()
    retries: Sequence[Retry] = ()
    renders: RenderChanges = field(default_factory=RenderChanges)
    log: Sequence[LogLine] = ()


class Receipt(NamedTuple):
    """What a commit has changed."""

    queued: list[Entry]
    """Those that `claim` may now give, or that have moved up."""
    log: list[LogLine]
    """The batch's lines, and one for each new URL that was refused."""
    has_renders: bool
    """Whether the render queue may now give more."""


class Revision(NamedTuple):
    """A URL that is new, or has been reached in a better way."""

    key: bytes
    entry: Entry
    outcome: Outcome
    was_pending: bool


@dataclass(slots=True)
class _Claim:
    entry: Entry
    is_started: bool = False


class CrawlStore(ABC):
    """A URL is queued, then claimed, started and finished. What is claimed comes back after a kill.

    A commit may run in one thread while another calls the rest.
    """

    def __init__(
        self, catalog: Catalog, crawl_id: int, depth_matters: bool, changing: Changing, renders: RenderQueue
    ) -> None:
        self.renders = renders
        self._catalog = catalog
        self._crawl_id = crawl_id
        self._depth_matters = depth_matters
        self._changing = changing
        self._mine = _c.crawl_id == crawl_id
        self._all_mine = catalog.entries_of(crawl_id)
        self._by_fingerprint = Lookup(rows.WITH_OUTCOME.where(self._mine), _c.fingerprint)
        self._claims: dict[int, _Claim] = {}
        self._pending = 0

    @abstractmethod
    def claim(self, host: str, first: int, last: int, most: int) -> list[Entry]:
        """A host's next entries, among those of some priorities."""

    @abstractmethod
    def commit(self, batch: Batch) -> Receipt:
        """This store shows all of it from now on. No outcome becomes durable before its records and links."""

    @abstractmethod
    def release(self, entry: Entry) -> None:
        """Queues a claimed entry again, as lean or not as it is given. Otherwise it stays as `current`."""

    @abstractmethod
    def reopen(self) -> None:
        """Queues again what an earlier run left, or failed to get."""

    @abstractmethod
    def _add(self, connection: Connection, candidates: Sequence[Candidate]) -> list[Revision]:
        """Writes what `_revisions` makes of them."""

    @abstractmethod
    def _take(self, connection: Connection, entry: Entry) -> None:
        """Marks one row as claimed."""

    @property
    def pending(self) -> int:
        """Queued or claimed. Where stores share a crawl, it is the sum of theirs."""
        return self._pending

    @property
    def may_claim_ahead(self) -> bool:
        """Whether a claim would now wait for no commit, and keep no work from anyone else."""
        return False

    def claim_url(self, candidate: Candidate) -> tuple[Entry, Outcome, bool]:
        """Claims a URL out of turn, unless it is finished. Says too whether it is new."""
        with self._changing() as connection:
            known = self.look_up(candidate.url, candidate.discovery.device, candidate.discovery.variant)
            if is_new := known is None or known[1].state is State.SKIPPED:
                self._add(connection, [candidate])
                (known,) = self._known(connection, [rows.key_of(candidate)]).values()
            assert known
            entry, outcome = known
            if outcome.state in PENDING and entry.id not in self._claims:
                self._take(connection, entry)
                self._hold([entry])
        return entry, outcome, is_new

    def start(self, entry: Entry) -> Entry | None:
        """Whoever is given a claimed entry here fetches it, and everyone after gets None."""
        claim = self._claims.get(entry.id)
        if claim is None or claim.is_started:
            return None
        claim.is_started = True
        return claim.entry

    def is_waiting(self, entry: Entry) -> bool:
        """Whether it is claimed here and not started."""
        return (claim := self._claims.get(entry.id)) is not None and not claim.is_started

    def current(self, entry: Entry) -> Entry:
        """A claimed entry with the best way to it that is known by now."""
        return claim.entry if (claim := self._claims.get(entry.id)) else entry

    def look_up(
        self, url: str, device: Device | None = None, variant: str | None = None
    ) -> tuple[Entry, Outcome] | None:
        return next(iter(self.look_up_all([(url, device, variant)]).values()), None)

    def look_up_all(self, sought: Collection[Sought]) -> Known:
        with self._catalog.read() as connection:
            return self._known(connection, list(starmap(fingerprint_of, sought)))

    def note_sent(self, url: str, discovery: Discovery, method: str, control: str) -> None:
        """At once, and before the request goes, so that a kill cannot hide it."""
        outcome = Outcome(State.SENT, reason=method, detail=control)
        # Each is listed, so none shares a fingerprint.
        row = rows.values_of(discovery, outcome) | self._naming(url, os.urandom(16))
        with self._changing() as connection:
            connection.execute(insert(entries), row)

    def moved_seeds(self) -> Iterator[Entry]:
        """Where seeds ended up after redirects."""
        return self._where(rows.IS_MOVED_SEED)

    def skipped_for(self, reason: str) -> Iterator[Entry]:
        return self._where(_c.state == State.SKIPPED, _c.reason == reason)

    def good_pages(self, host: str | None = None) -> Iterator[tuple[Entry, Zone]]:
        """Those that were fetched as a desktop, each with where it came from."""
        return self._good(_c.device.is_(None), _c.kind.in_(PAGES), *[_c.host == host] * bool(host))

    def good_frames(self) -> Iterator[tuple[Entry, Zone]]:
        return self._good(_c.kind == Kind.FRAME, _c.nesting > 0)

    def _good(self, *conditions: ColumnElement[bool]) -> Iterator[tuple[Entry, Zone]]:
        query = rows.ENTRY.add_columns(_c.zone).where(self._all_mine, rows.IS_GOOD_PAGE, *conditions)
        with self._catalog.scan() as connection:
            for row in connection.execute(query.order_by(_c.id)):
                yield rows.entry_of(row), Zone(row.zone)

    def _naming(self, url: str, key: bytes) -> dict[str, object]:
        """The columns of a new row that never change."""
        return {"crawl_id": self._crawl_id, "url": url, "host": urls.host_of(url), "fingerprint": key}

    def _as_released(self, entry: Entry) -> Discovery:
        """For the holder of `_changing`, since a commit may have revised it while that was waited for."""
        return self.current(entry).discovery._replace(is_lean=entry.discovery.is_lean)

    def _hold(self, claimed: Sequence[Entry]) -> None:
        self._claims.update((entry.id, _Claim(entry)) for entry in claimed)

    def _where(self, *conditions: ColumnElement[bool]) -> Iterator[Entry]:
        with self._catalog.scan() as connection:
            yield from map(rows.entry_of, connection.execute(rows.ENTRY.where(self._all_mine, *conditions)))

    def _known(self, connection: Connection, keys: Sequence[bytes]) -> Known:
        return {row[-1]: rows.known_of(row) for row in self._by_fingerprint.run(connection, keys)}

    def _revisions(self, keys: list[bytes], candidates: Sequence[Candidate], known: Known) -> list[Revision]:
        was_pending: dict[bytes, bool] = {}
        for key, (url, discovery, refusal) in zip(keys, candidates, strict=True):
            if key not in known:
                known[key] = (Entry(0, url, discovery), refusal.outcome if refusal else rows.QUEUED)
                was_pending[key] = False
            elif not refusal:
                entry, outcome = known[key]
                if better := reconsider(url, entry.discovery, outcome, discovery, self._depth_matters):
                    was_pending.setdefault(key, outcome.state in PENDING)
                    outcome = outcome if outcome.state is State.CLAIMED else rows.QUEUED
                    known[key] = (entry._replace(discovery=better), outcome)
        return [Revision(key, *known[key], was) for key, was in was_pending.items()]

    def _note_written(self, revisions: Sequence[Revision]) -> None:
        for _, entry, outcome, was_pending in revisions:
            self._pending += outcome.state in PENDING and not was_pending
            if claim := self._claims.get(entry.id):
                claim.entry = entry

    def _to_retry(self, connection: Connection, retries: Sequence[Retry]) -> list[Entry]:
        found: dict[int, Entry] = {}
        for host, url, device in retries:
            which = _c.fingerprint == fingerprint_of(url, device) if url else rows.IS_DENIED
            query = rows.ENTRY.where(self._mine, _c.host == host, which, _c.state.not_in(PENDING))
            found |= {row.id: rows.entry_of(row) for row in connection.execute(query)}
        return list(found.values())

    def _queue_again(self, which: ColumnElement[bool]) -> None:
        seeds = self._all_mine & _c.is_seed
        fell_back = select(_c.url).where(seeds, _c.state == State.DONE, _c.status.is_(None)).correlate(None)
        in_vain = delete(entries).where(seeds, rows.IS_WORTH_A_RETRY, _c.redirects.in_(fell_back))
        queue = update(entries).values(**rows.QUEUED._asdict(), strikes=None)
        with self._changing() as connection:
            # A seed whose other scheme failed too starts over, since its first may be the right one.
            for url in connection.scalars(in_vain.returning(_c.redirects)).all():
                connection.execute(queue.where(self._mine, _c.fingerprint == fingerprint_of(url)))
            connection.execute(queue.where(self._all_mine, which))
            self._pending = connection.execute(select(func.count()).where(self._mine, IS_QUEUED)).scalar_one()


def one_at_a_time(connect: Changing) -> Changing:
    lock = threading.RLock()

    @contextmanager
    def changing() -> Iterator[Connection]:
        with lock, connect() as connection:
            yield connection

    return changing


def lines_of(batch: Batch, revisions: Sequence[Revision]) -> list[LogLine]:
    refused = (each for each in revisions if each.outcome.state is State.SKIPPED)
    return [*batch.log, *(LogLine.of(each.entry, each.outcome) for each in refused)]
