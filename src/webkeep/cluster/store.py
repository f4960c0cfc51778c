"""A frontier that other workers change at the same time.

Every statement commits by itself, so a worker that freezes holds no lock. Links are saved at once. An
outcome waits in memory until its capture is stored, and only this worker sees it before.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from sqlalchemy import Connection, Text, cast, func, literal_column, select, text, update

from webkeep import urls
from webkeep.cluster.partitioner import ByHost, Span, rekey
from webkeep.cluster.quota import Allowance
from webkeep.cluster.rows import as_json, given, inserting, locking
from webkeep.db.bulk import Lookup
from webkeep.db.catalog import Catalog
from webkeep.db.schema import IS_QUEUED, entries
from webkeep.frontier.entry import (
    PENDING,
    REQUISITE_PRIORITY,
    Candidate,
    Discovery,
    Entry,
    Outcome,
    State,
    fingerprint_of,
)
from webkeep.frontier.rediscovery import reconsider
from webkeep.frontier.rows import CHANGING, ENTRY, IS_WORTH_A_RETRY, columns_of, entry_of
from webkeep.frontier.store import IS_GOOD_PAGE, Frontier
from webkeep.model.devices import Device
from webkeep.model.exchange import Zone

_c = entries.c
_ENTRY_COLUMNS = ", ".join(f"entries.{name}" for name in ("id", "url", *Discovery._fields))
_INSERT = inserting(
    "entries", (*CHANGING, "crawl_id", "url", "host", "fingerprint", "part"), "RETURNING fingerprint"
)


def _setting(*names: str) -> str:
    return ", ".join(f"{name} = new.{name}" for name in names)


# Only if the row is still the version that was read. That rides in `url`, which never changes.
_REVISE = text(
    f"""{locking("entries")} UPDATE entries SET {_setting(*CHANGING, "part")}
    FROM locked, {given("entries")} AS new
    WHERE entries.id = locked.id AND new.id = locked.id AND new.url = locked.version
    RETURNING entries.fingerprint"""
)
_TAKE = """WITH next AS MATERIALIZED (
        SELECT id FROM entries WHERE crawl_id = :crawl AND state = 'queued' AND {span} AND {gate}
        ORDER BY priority, id LIMIT :most FOR UPDATE SKIP LOCKED
    ) UPDATE entries SET state = 'claimed', holder = :me WHERE id = ANY(ARRAY(SELECT id FROM next))
    RETURNING {columns}, strikes"""
_CLAIM_ONE = text("UPDATE entries SET state = 'claimed', holder = :me WHERE id = :id AND state = 'queued'")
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


class Finished(NamedTuple):
    entry: Entry
    outcome: Outcome


class SharedFrontier(Frontier):
    """`before_adding` is for telling the other workers what they need to know to fetch the new links."""

    def __init__(
        self,
        catalog: Catalog,
        crawl_id: int,
        depth_matters: bool,
        me: int,
        partitioner: ByHost,
        allowance: Allowance,
    ) -> None:
        super().__init__(catalog, crawl_id, depth_matters)
        self.before_adding: Callable[[], None] = lambda: None
        self.finished: dict[int, Finished] = {}
        self.repeats: list[tuple[str, str | None, object]] = []
        self.keys_with_news: set[str] = set()
        self.has_new_requisites = False
        self._me = me
        self._partitioner = partitioner
        self._allowance = allowance
        self._dealt: defaultdict[str, list[Entry]] = defaultdict(list)
        columns = (
            *(_c[name] for name in Outcome._fields),
            _c.fingerprint,
            _c.part,
            cast(literal_column("xmin"), Text),
        )
        self._with_versions = Lookup(ENTRY.add_columns(*columns).where(self._mine), _c.fingerprint)

    @property
    def in_hand(self) -> dict[int, Entry]:
        """Claimed, and not yet finished."""
        return self._claimed

    def transaction(self) -> AbstractContextManager[Connection]:
        return self._catalog.read()

    def add(self, connection: Connection, candidates: Sequence[Candidate]) -> list[Entry]:
        """Returns only the entries in hand that moved up. The others are for whichever job comes to them."""
        self.before_adding()
        moved_up = []
        for start in range(0, len(candidates), _BATCH):
            rest = candidates[start : start + _BATCH]
            while rest:  # Until no other worker has come between looking and writing.
                keys = [fingerprint_of(candidate.url, candidate.discovery.device) for candidate in rest]
                written, lost = self._try_adding(connection, keys, rest)
                moved_up += [entry for entry in written if entry.id in self._claimed]
                rest = [candidate for key, candidate in zip(keys, rest, strict=True) if key in lost]
        return moved_up

    def take(self, span: Span, gate: str, most: int) -> list[tuple[Entry, int]]:
        """Claims the best of a span, each with the number of workers that have died with it."""
        within = "part = :start" if span.is_one_key else "part >= :start AND part < :end"
        query = text(_TAKE.format(span=within, gate=gate, columns=_ENTRY_COLUMNS))
        with self._catalog.read() as connection:
            rows = connection.execute(
                query, {"crawl": self._crawl_id, "me": self._me, "most": most, **span._asdict()}
            )
            # One that is in hand already was borrowed from a worker that has since let it go.
            taken = [(entry_of(row), row.strikes or 0) for row in rows if row.id not in self._claimed]
        for entry, _ in taken:  # The seal that has just queued it again may not have reported back yet.
            self.finished.pop(entry.id, None)
        self._claimed.update((entry.id, entry) for entry, _ in taken)
        return sorted(taken, key=lambda pair: (pair[0].discovery.priority, pair[0].id))

    def deal(self, dealt: Sequence[Entry]) -> None:
        """Puts entries in hand where the scheduler finds them."""
        for entry in dealt:
            self._dealt[urls.host_of(entry.url)].append(entry)

    def claim(self, host: str, first: int, last: int, most: int) -> list[Entry]:
        waiting = [entry for entry in self._dealt.pop(host, ()) if self._claimed.get(entry.id) is entry]
        waiting.sort(key=lambda entry: entry.discovery.priority)
        chosen = [entry for entry in waiting if first <= entry.discovery.priority <= last][:most]
        self.deal([entry for entry in waiting if entry not in chosen])
        return chosen

    def put_back(self, entry: Entry) -> None:
        lean = text("UPDATE entries SET is_lean = true, priority = :priority WHERE id = :id AND holder = :me")
        with self._catalog.read() as connection:
            connection.execute(lean, {"priority": entry.discovery.priority, "id": entry.id, "me": self._me})
        self.release([entry])
        self.keys_with_news.add(self._partitioner.key_of(entry.url))

    def release(self, released: Collection[Entry], why: str | None = None, delay: int = 0) -> None:
        """With a reason, they are left for a later run. `delay` moves pages back in the queue."""
        if not released:
            return
        values = {"ids": [entry.id for entry in released], "me": self._me, "why": why, "delay": delay}
        with self._catalog.read() as connection:
            connection.execute(_RELEASE, values)
        for entry in released:
            self._claimed.pop(entry.id, None)
        self._allowance.give_back(released)

    def strike(self, struck: Collection[Entry], strikes: int) -> None:
        if struck:
            with self._catalog.read() as connection:
                connection.execute(
                    _STRIKE, {"ids": [entry.id for entry in struck], "me": self._me, "strikes": strikes}
                )

    def look_up(self, url: str, device: Device | None = None) -> tuple[Entry, Outcome] | None:
        with self._catalog.read() as connection:
            for *row, _, part, _ in self._with_versions.run(connection, [fingerprint_of(url, device)]):
                entry, outcome = self._read(row)
                is_left = outcome.state is State.QUEUED and part is None
                return self.finished.get(entry.id) or (entry, _LEFT if is_left else outcome)
        return None

    def adopt(self, candidate: Candidate) -> tuple[Entry, Outcome, bool]:
        """One that another worker has claimed is fetched here too, since a page cannot wait for its file."""
        known = self.look_up(candidate.url, candidate.discovery.device)
        if is_new := known is None or known[1].state is State.SKIPPED:
            with self._catalog.read() as connection:
                self.add(connection, [candidate])
            known = self.look_up(candidate.url, candidate.discovery.device)
        assert known
        entry, outcome = known
        if outcome.state in PENDING and entry.id not in self._claimed:
            with self._catalog.read() as connection:
                connection.execute(_CLAIM_ONE, {"id": entry.id, "me": self._me})
            self._claimed[entry.id] = entry
        return entry, outcome, is_new

    def again(
        self, connection: Connection, host: str, url: str | None = None, device: object = None
    ) -> list[Entry]:
        """That happens at the next seal, since they may not be marked finished before."""
        self.repeats.append((host, url, device))
        return []

    def finish(self, connection: Connection, finished: Sequence[tuple[Entry, Outcome]]) -> None:
        for entry, outcome in finished:
            self._claimed.pop(entry.id, None)
            self.finished[entry.id] = Finished(entry, outcome)

    def settle(
        self,
        connection: Connection,
        finished: Sequence[Finished],
        repeats: Sequence[tuple[str, str | None, object]],
    ) -> int:
        """In the transaction that stores their captures. Returns the change in the number pending."""
        by_id, rows = {each.entry.id: each for each in finished}, []
        for row in connection.execute(_LOCK, {"ids": list(by_id)}):
            (entry, outcome), now = by_id[row.id], entry_of(row).discovery
            # It may have been reached in a better way since it was fetched.
            if now != entry.discovery and reconsider(
                entry.url, entry.discovery, outcome, now, self._depth_matters
            ):
                rows.append(self._as_queued(entry))
            elif row.state in PENDING:
                rows.append({"id": entry.id, **outcome._asdict()})
        connection.execute(_FINISH, {"rows": as_json(rows)})
        repeated = [entry for each in repeats for entry in self._finished_among(connection, *each)]
        if repeated:
            connection.execute(_FINISH, {"rows": as_json(map(self._as_queued, repeated))})
        return len(repeated) - sum(row["state"] != State.QUEUED for row in rows)

    def reopen(self) -> None:
        """Also keys the queue anew, since this run may be divided in another way than the last."""
        failed = update(entries).where(self._mine, IS_WORTH_A_RETRY)
        with self._catalog.read() as connection:
            self._retry_guessed_schemes(connection)
            connection.execute(failed.values(Outcome(State.QUEUED)._asdict() | {"strikes": None}))
            self.pending = connection.execute(select(func.count()).where(self._mine, IS_QUEUED)).scalar_one()
        rekey(self._catalog, entries, self._mine & IS_QUEUED, self._partitioner)

    def good_pages(self, host: str | None = None) -> Iterator[tuple[Entry, Zone]]:
        yield from super().good_pages(host)
        for entry, outcome in list(self.finished.values()):
            is_good = (
                outcome.is_html
                and outcome.status == 200
                and entry.discovery.is_page
                and not entry.discovery.device
            )
            if is_good and host in (None, urls.host_of(entry.url)):
                yield entry, Zone(outcome.zone or Zone.PUBLIC)

    def canary(self, host: str) -> Entry | None:
        """A page that the host has answered well."""
        query = ENTRY.where(self._mine, IS_GOOD_PAGE, _c.host == host).limit(1)
        with self._catalog.read() as connection:
            return next(map(entry_of, connection.execute(query)), None)

    def _as_queued(self, entry: Entry) -> dict[str, object]:
        return {"id": entry.id, "state": State.QUEUED, "part": self._partitioner.key_of(entry.url)}

    def _try_adding(
        self, connection: Connection, keys: list[bytes], candidates: Sequence[Candidate]
    ) -> tuple[list[Entry], set[bytes]]:
        """Returns the entries that it wrote, and the fingerprints that another worker got to first."""
        found = list(self._with_versions.run(connection, keys))
        known = {row[-3]: self._read(row[:-3]) for row in found}
        versions = {row[0]: row[-1] for row in found}
        changes, new, revised = self._changes(keys, candidates, known), [], []
        for key, entry, outcome, _ in changes:
            row: dict[str, object] = dict(zip(CHANGING, columns_of(entry.discovery, outcome), strict=True))
            if outcome.state is not State.SKIPPED:
                self.keys_with_news.add(part := self._partitioner.key_of(entry.url))
                self.has_new_requisites |= row["priority"] == REQUISITE_PRIORITY
                row["part"] = part
            if entry.id:
                revised.append(row | {"id": entry.id, "url": versions[entry.id]})
            else:
                new.append(
                    row
                    | {
                        "crawl_id": self._crawl_id,
                        "url": entry.url,
                        "host": urls.host_of(entry.url),
                        "fingerprint": key,
                    }
                )
        written = set(connection.scalars(_INSERT, {"rows": as_json(new)}) if new else ())
        if revised:
            written.update(
                connection.scalars(_REVISE, {"rows": as_json(revised), "ids": [row["id"] for row in revised]})
            )
        self.pending += sum(
            key in written and outcome.state in PENDING and not was for key, _, outcome, was in changes
        )
        return [entry for key, entry, *_ in changes if key in written], {key for key, *_ in changes} - written

    def _read(self, row: Sequence[object]) -> tuple[Entry, Outcome]:
        entry, (state, *rest) = entry_of(row), row[-len(Outcome._fields) :]
        return self._claimed.get(entry.id, entry), Outcome._make([State(str(state)), *rest])
