"""The store of a crawl that other nodes change at the same time.

Every statement commits by itself, so a node that freezes holds no lock. Links are saved at once. Records and
outcomes wait in memory for the next `flush`, and only this node sees them before.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from time import monotonic
from typing import NamedTuple

from sqlalchemy import Connection, Text, TextClause, cast, literal_column, text

from webkeep import urls
from webkeep.cluster.archive import BufferedArchive
from webkeep.cluster.partitioner import ByHost, Span, rekey
from webkeep.cluster.renders import PostgresRenders
from webkeep.cluster.sql import as_json, given, inserting, locking
from webkeep.cluster.uploads import Uploader
from webkeep.db.bulk import Lookup
from webkeep.db.schema import IS_QUEUED, entries
from webkeep.frontier import log, rows
from webkeep.frontier.entry import (
    PENDING,
    REQUISITE_PRIORITY,
    Candidate,
    Discovery,
    Entry,
    Finished,
    Outcome,
    State,
    fingerprint_of,
)
from webkeep.frontier.rediscovery import is_outdated
from webkeep.frontier.store import (
    Batch,
    CrawlStore,
    Known,
    Receipt,
    Retry,
    Revision,
    Sought,
    lines_of,
    one_at_a_time,
)
from webkeep.model.exchange import Zone

LONGEST_HELD = 15
"""Seconds between flushes. With the upload, that keeps what a kill repeats under 30."""

_c = entries.c
_ENTRY_COLUMNS = ", ".join(f"entries.{name}" for name in ("id", "url", *Discovery._fields))
_INSERT = inserting(
    "entries", (*rows.CHANGING, "crawl_id", "url", "host", "fingerprint", "part"), "RETURNING fingerprint"
)


def _setting(*names: str) -> str:
    return ", ".join(f"{name} = new.{name}" for name in names)


# Only if the row still has the `xmin` that was read. That is passed in the column `url`, which is not set.
_REVISE = text(
    f"""{locking("entries")} UPDATE entries SET {_setting(*rows.CHANGING, "part")}
    FROM locked, {given("entries")} AS new
    WHERE entries.id = locked.id AND new.id = locked.id AND new.url = locked.version
    RETURNING entries.fingerprint"""
)
_LEASE = """WITH next AS MATERIALIZED (
        SELECT id FROM entries WHERE crawl_id = :crawl AND state = 'queued' AND {span} AND {gate}
        ORDER BY priority, id LIMIT :most FOR UPDATE SKIP LOCKED
    ) UPDATE entries SET state = 'claimed', holder = :me WHERE id = ANY(ARRAY(SELECT id FROM next))
    RETURNING {columns}, strikes"""
_TAKE = text("UPDATE entries SET state = 'claimed', holder = :me WHERE id = :id AND state = 'queued'")
_MOVE = text("UPDATE entries SET is_lean = :is_lean, priority = :priority WHERE id = :id AND holder = :me")
_RELEASE = text(
    f"""{locking("entries")} UPDATE entries SET state = 'queued', holder = NULL,
        priority = priority + sign(priority) * :delay,
        part = CASE WHEN CAST(:why AS text) IS NULL THEN part END, detail = :why
    FROM locked WHERE entries.id = locked.id AND holder = :me"""
)
_STRIKE = text(
    f"""{locking("entries")} UPDATE entries SET strikes = :strikes
    FROM locked WHERE entries.id = locked.id AND holder = :me"""
)
_LOCK = text(f"SELECT {_ENTRY_COLUMNS}, state FROM entries WHERE id = ANY(:ids) ORDER BY id FOR UPDATE")
_FINISH = text(
    f"""UPDATE entries SET {_setting(*Outcome._fields, "part")}, holder = NULL, strikes = NULL
    FROM {given("entries")} AS new WHERE entries.id = new.id"""
)
_LEFT = Outcome(State.FAILED, reason="left for a later run")
_BATCH = 5000


class News(NamedTuple):
    """This node has queued something under a key."""

    key: str
    is_requisite: bool


class PostgresStore(CrawlStore):
    """`claim` gives only what was leased and then offered. `on_render` is told the hosts of claimed pages."""

    renders: PostgresRenders

    def __init__(
        self,
        archive: BufferedArchive,
        uploader: Uploader,
        crawl_id: int,
        depth_matters: bool,
        me: int,
        partitioner: ByHost,
        on_render: Callable[[set[str]], None] = lambda _: None,
    ) -> None:
        catalog, changing = archive.catalog, one_at_a_time(archive.catalog.read)
        renders = PostgresRenders(catalog, crawl_id, changing, me, partitioner, on_render)
        super().__init__(catalog, crawl_id, depth_matters, changing, renders)
        self._archive = archive
        self._uploader = uploader
        self._me = me
        self._partitioner = partitioner
        self._offered: defaultdict[str, list[Entry]] = defaultdict(list)
        self._news: deque[News] = deque()
        self._finished: dict[int, Finished] = {}
        self._retries: list[Retry] = []
        self._log: list[log.LogLine] = []
        self._unflushed_since: float | None = None
        versioned = rows.WITH_OUTCOME.add_columns(_c.part, cast(literal_column("xmin"), Text))
        self._with_versions = Lookup(versioned.where(self._mine), _c.fingerprint)

    @property
    def in_hand(self) -> list[Entry]:
        """Claimed, and not yet finished."""
        return [claim.entry for claim in self._claims.copy().values()]

    @property
    def is_flushed(self) -> bool:
        return self._unflushed_since is None

    @property
    def is_full(self) -> bool:
        return self._archive.is_full or monotonic() - (self._unflushed_since or monotonic()) >= LONGEST_HELD

    def holds(self, entry: Entry) -> bool:
        return entry.id in self._claims

    def take_news(self) -> set[News]:
        return {self._news.popleft() for _ in range(len(self._news))}

    def lease(self, span: Span, gate: str, most: int) -> list[tuple[Entry, int]]:
        """Takes the best of a span in hand, each with the number of nodes that have died with it."""
        within = "part = :start" if span.is_one_key else "part >= :start AND part < :end"
        query = text(_LEASE.format(span=within, gate=gate, columns=_ENTRY_COLUMNS))
        values = {"crawl": self._crawl_id, "me": self._me, "most": most, **span._asdict()}
        with self._changing() as connection:
            leased = connection.execute(query, values)
            # One that is in hand already was borrowed from a node that has since let it go.
            taken = [(rows.entry_of(row), row.strikes or 0) for row in leased if row.id not in self._claims]
            for entry, _ in taken:  # The flush that has just queued it again may not have reported back yet.
                self._finished.pop(entry.id, None)
            self._hold([entry for entry, _ in taken])
        return sorted(taken, key=lambda pair: (pair[0].discovery.priority, pair[0].id))

    def offer(self, leased: Sequence[Entry]) -> None:
        for entry in leased:
            self._offered[urls.host_of(entry.url)].append(entry)

    def claim(self, host: str, first: int, last: int, most: int) -> list[Entry]:
        offered = filter(self.is_waiting, self._offered.pop(host, ()))
        waiting = {entry.id: self.current(entry) for entry in offered}
        in_order = sorted(waiting.values(), key=lambda entry: entry.discovery.priority)
        wanted = [entry for entry in in_order if first <= entry.discovery.priority <= last]
        chosen = [waiting.pop(entry.id) for entry in wanted[:most]]
        self.offer(list(waiting.values()))
        return chosen

    def commit(self, batch: Batch) -> Receipt:
        """Retries wait for the flush too, since their URLs may not be marked finished before."""
        with self._changing() as connection:
            self._archive.hold(batch.records)
            revisions = self._add(connection, batch.candidates)
            for each in batch.finished:
                self._finished[each.entry.id] = each
                self._claims.pop(each.entry.id, None)
            self._pending -= len(batch.finished)
            self._retries += batch.retries
            self.renders.apply(connection, batch.renders)
            self._log += (lines := lines_of(batch, revisions))
            if batch.records or batch.finished or batch.retries or lines or any(batch.renders):
                self._unflushed_since = self._unflushed_since or monotonic()
        moved_up = [each.entry for each in revisions if self.holds(each.entry)]
        return Receipt(moved_up, lines, any(batch.renders) and self.renders.has_spans)

    def flush(self) -> int:
        """Blocks until all that was committed is durable. Returns the number of records."""
        with self._changing():
            records, renders = self._archive.take(), self.renders.take()
            finished = list(self._finished.values())
            retries, self._retries, lines, self._log = self._retries, [], self._log, []
            self._unflushed_since = None
        with self._uploader.storing(records) as connection:
            more_pending = len(finished) + self._settle(connection, finished, retries)
            self.renders.settle(connection, renders)
            # So that the log grows in the order of its rows.
            self._archive.catalog.take_write_lock(connection)
            log.append(connection, self._crawl_id, lines)
        with self._changing():
            self._archive.let_go(records)
            self._pending += more_pending
            for each in finished:
                if self._finished.get(each.entry.id) is each:
                    del self._finished[each.entry.id]
        return len(records)

    def release(self, entry: Entry) -> None:
        with self._changing() as connection:
            discovery = self._as_released(entry)
            moved = {"is_lean": discovery.is_lean, "priority": discovery.priority}
            connection.execute(_MOVE, {**moved, "id": entry.id, "me": self._me})
        self.release_all([entry])
        self._news.append(News(self._partitioner.key_of(entry.url), is_requisite=False))

    def release_all(self, released: Collection[Entry], why: str | None = None, delay: int = 0) -> None:
        """With a reason, they are left for a later run. `delay` moves pages back in the queue."""
        self._change(_RELEASE, released, why=why, delay=delay)
        for entry in released:
            self._claims.pop(entry.id, None)

    def strike(self, struck: Collection[Entry], strikes: int) -> None:
        self._change(_STRIKE, struck, strikes=strikes)

    def look_up_all(self, sought: Collection[Sought]) -> Known:
        known: Known = {}
        with self._catalog.read() as connection:
            for row in self._with_versions.run(connection, [fingerprint_of(*each) for each in sought]):
                (entry, outcome), (key, part, _) = rows.known_of(row), row[-3:]
                is_left = outcome.state is State.QUEUED and part is None
                known[key] = self._finished.get(entry.id) or (entry, _LEFT if is_left else outcome)
        return known

    def reopen(self) -> None:
        """What was claimed is the janitor's to free. This run may be divided in another way than the last."""
        self._queue_again(rows.IS_WORTH_A_RETRY)
        rekey(self._catalog, entries, self._mine & IS_QUEUED, self._partitioner)
        self.renders.reopen()

    def good_pages(self, host: str | None = None) -> Iterator[tuple[Entry, Zone]]:
        yield from super().good_pages(host)
        for entry, outcome in self._finished.copy().values():
            is_good = outcome.is_html and outcome.status == 200 and entry.discovery.is_page
            if is_good and not entry.discovery.device and host in (None, urls.host_of(entry.url)):
                yield entry, Zone(outcome.zone or Zone.PUBLIC)

    def canary(self, host: str) -> Entry | None:
        """A page that the host has answered well."""
        query = rows.ENTRY.where(self._mine, rows.IS_GOOD_PAGE, _c.host == host).limit(1)
        with self._catalog.read() as connection:
            return next(map(rows.entry_of, connection.execute(query)), None)

    def _take(self, connection: Connection, entry: Entry) -> None:
        """One that another node has claimed is fetched here too, since a page cannot wait for its flush."""
        self._pending += self._finished.pop(entry.id, None) is not None  # A refusal that has given way.
        connection.execute(_TAKE, {"id": entry.id, "me": self._me})

    def _change(self, statement: TextClause, changed: Collection[Entry], **values: object) -> None:
        if changed:
            ids = [entry.id for entry in changed]
            with self._catalog.read() as connection:
                connection.execute(statement, {"ids": ids, "me": self._me, **values})

    def _settle(self, connection: Connection, finished: Sequence[Finished], retries: Sequence[Retry]) -> int:
        """Returns the change in the number of pending rows."""
        by_id, changes = {each.entry.id: each for each in finished}, []
        for row in connection.execute(_LOCK, {"ids": list(by_id)}):
            if is_outdated(done := by_id[row.id], rows.entry_of(row).discovery, self._depth_matters):
                changes.append(self._as_queued(done.entry))
            elif row.state in PENDING:
                changes.append({"id": row.id, **done.outcome._asdict()})
        connection.execute(_FINISH, {"rows": as_json(changes)})
        if repeated := self._to_retry(connection, retries):
            connection.execute(_FINISH, {"rows": as_json(map(self._as_queued, repeated))})
        return len(repeated) - sum(row["state"] != State.QUEUED for row in changes)

    def _as_queued(self, entry: Entry) -> dict[str, object]:
        return {"id": entry.id, "state": State.QUEUED, "part": self._partitioner.key_of(entry.url)}

    def _add(self, connection: Connection, candidates: Sequence[Candidate]) -> list[Revision]:
        written: list[Revision] = []
        for start in range(0, len(candidates), _BATCH):
            rest = candidates[start : start + _BATCH]
            while rest:  # Until no other node has come between looking and writing.
                keys = list(map(rows.key_of, rest))
                found = list(self._with_versions.run(connection, keys))
                revisions = self._revisions(keys, rest, {row[-3]: rows.known_of(row) for row in found})
                won = self._write(connection, revisions, versions={row[0]: row[-1] for row in found})
                written += (each for each in revisions if each.key in won)
                lost = {each.key for each in revisions} - won
                rest = [candidate for key, candidate in zip(keys, rest, strict=True) if key in lost]
        self._note_written(written)
        return written

    def _write(
        self, connection: Connection, revisions: Sequence[Revision], versions: dict[int, str]
    ) -> set[bytes]:
        """Returns the fingerprints of those that no other node got to first."""
        new, revised, news = [], [], set()
        for key, entry, outcome, _ in revisions:
            row = rows.values_of(entry.discovery, outcome)
            if outcome.state is not State.SKIPPED:
                row["part"] = part = self._partitioner.key_of(entry.url)
                news.add(News(part, row["priority"] == REQUISITE_PRIORITY))
            if entry.id:
                revised.append(row | {"id": entry.id, "url": versions[entry.id]})
            else:
                new.append(row | self._naming(entry.url, key))
        won = set(connection.scalars(_INSERT, {"rows": as_json(new)}) if new else ())
        if revised:
            ids = [row["id"] for row in revised]
            won.update(connection.scalars(_REVISE, {"rows": as_json(revised), "ids": ids}))
        self._news.extend(news)
        return won
