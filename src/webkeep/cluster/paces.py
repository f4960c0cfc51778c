"""Grants requests, so that all nodes together keep to a host's pace.

Each node judges the pace by its own answers, and applies that to everyone's requests.
"""

import asyncio
from contextlib import suppress
from time import monotonic

from webkeep.db.cluster import NOW
from webkeep.db.postgres import PostgresCatalog
from webkeep.model.errors import OutageError
from webkeep.policy.pace import Pace

_LONGEST_REST = 3600.0
"""The run leaves a host that asks for more. A later run may ask it again, as on one machine."""
_NOW = NOW.name
_GRANT = f"""
    INSERT INTO paces VALUES (%(host)s, {_NOW} + %(gap)s, ARRAY[%(me)s::bigint], %(is_exclusive)s)
    ON CONFLICT (host) DO UPDATE SET next_start = {_NOW} + %(gap)s, busy = paces.busy || excluded.busy,
        is_exclusive = excluded.is_exclusive, first_in_line = NULL
    WHERE paces.next_start <= {_NOW}
        AND cardinality(paces.busy) < CASE WHEN paces.is_exclusive THEN 1 ELSE %(most)s END
        AND (coalesce(paces.first_in_line, %(me)s) = %(me)s OR paces.in_line_until < {_NOW})"""
_WAIT = f"SELECT next_start - {_NOW} FROM paces WHERE host = %(host)s"
# A node that holds a host knows first when it is free, and would never let another have it.
_GET_IN_LINE = f"""
    UPDATE paces SET first_in_line = %(me)s, in_line_until = greatest(next_start, {_NOW}) + 0.5
    WHERE host = %(host)s AND (coalesce(first_in_line, %(me)s) = %(me)s OR in_line_until < {_NOW})"""
_RELEASE = f"""
    UPDATE paces SET next_start = greatest(next_start, {_NOW} + %(rest)s),
        busy = busy[:array_position(busy, %(me)s::bigint) - 1]
            || busy[array_position(busy, %(me)s::bigint) + 1:]
    WHERE host = %(host)s AND %(me)s = ANY(busy)"""


class Paces:
    def __init__(self, catalog: PostgresCatalog, me: int) -> None:
        self._catalog = catalog
        self._me = me
        self._released: list[tuple[str, Pace]] = []
        with catalog.explaining():
            self._connection = catalog.connect()
            self._connection.execute("SET synchronous_commit = off")  # A grant need not outlast a crash.
        self._cursor = self._connection.cursor()

    def ask(self, host: str, pace: Pace, is_starving: bool) -> float | None:
        """None if a request may start now. Otherwise the seconds to wait, or 0 while the host is busy."""
        self._release()
        limits = {"gap": pace.gap, "most": pace.most_in_flight, "is_exclusive": pace.delay > 0}
        values = {"host": host, "me": self._me, **limits}
        with self._catalog.explaining():
            if self._cursor.execute(_GRANT, values).rowcount:
                return None
            if is_starving:
                self._cursor.execute(_GET_IN_LINE, values)
            return max(0.0, *(self._cursor.execute(_WAIT, values).fetchone() or [0.0]))

    def release_soon(self, host: str, pace: Pace) -> None:
        """Not at once, so that a pause which the answer calls for is passed on in the same step."""
        self._released.append((host, pace))
        asyncio.get_running_loop().call_soon(self._release_quietly)

    def close(self) -> None:
        self._release_quietly()
        self._connection.close()

    def _release(self) -> None:
        with self._catalog.explaining():
            while self._released:
                host, pace = self._released.pop()
                rest = min(pace.rest(monotonic()), _LONGEST_REST)
                self._cursor.execute(_RELEASE, {"host": host, "me": self._me, "rest": rest})

    def _release_quietly(self) -> None:
        with suppress(OutageError):  # The catalog remembers, and the node then starts anew.
            self._release()
