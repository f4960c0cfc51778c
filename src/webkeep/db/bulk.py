"""Statements that run for every URL.

SQLAlchemy still writes their SQL, but its work on each value would cost more than the database's.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, literal_column

_MOST_PARAMETERS = 5000
_ROWS_AT_ONCE = (64, 8, 1)
_VALUES = "the_values"


class Bulk:
    """Inserts many rows, each a tuple of plain values in the order of `names`."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        columns = ", ".join(f'"{name}"' for name in names)
        self._start = f"INSERT INTO {table.name} ({columns}) VALUES "
        self._width = len(names)

    def run(self, connection: Connection, rows: Sequence[tuple[object, ...]]) -> None:
        """Many to a statement, since the driver gives up the GIL for each, and must then wait for it."""
        one = f"({','.join([_placeholder(connection)] * self._width)})"
        while rows:
            # In few sizes, so that the statements stay prepared.
            size = next(size for size in _ROWS_AT_ONCE if size <= len(rows))
            whole = len(rows) - len(rows) % size
            groups = [tuple(chain.from_iterable(rows[at : at + size])) for at in range(0, whole, size)]
            connection.exec_driver_sql(self._start + ",".join([one] * size), groups)
            rows = rows[whole:]


class Lookup:
    """Selects the rows in which `column` has one of many values. The query may have no other parameters."""

    def __init__(self, query: Select[Any], column: ColumnElement[Any]) -> None:
        self._query = query.where(column.in_([literal_column(_VALUES)]))
        self._sql: dict[str, str] = {}

    def run(self, connection: Connection, values: Sequence[object]) -> Iterator[Sequence[Any]]:
        dialect = connection.dialect
        if dialect.name not in self._sql:
            compiled = self._query.compile(dialect=dialect, compile_kwargs={"literal_binds": True})
            self._sql[dialect.name] = str(compiled)
        if dialect.name == "postgresql":
            sql = self._sql[dialect.name].replace(f"IN ({_VALUES})", "= ANY(%s)")
            yield from connection.exec_driver_sql(sql, (list(values),)).all() if values else ()
            return
        for start in range(0, len(values), _MOST_PARAMETERS):
            group = tuple(values[start : start + _MOST_PARAMETERS])
            sql = self._sql[dialect.name].replace(_VALUES, ",".join("?" * len(group)))
            yield from connection.exec_driver_sql(sql, group).all()


class Exists:
    """Asks whether a table has a row with certain values, past SQLAlchemy."""

    def __init__(self, connection: Connection, table: Table, names: Sequence[str]) -> None:
        conditions = " AND ".join(f'"{name}" = {_placeholder(connection)}' for name in names)
        self._sql = f"SELECT 1 FROM {table.name} WHERE {conditions} LIMIT 1"
        self._cursor = connection.connection.cursor()

    def __call__(self, *values: object) -> bool:
        self._cursor.execute(self._sql, values)
        return bool(self._cursor.fetchall())


def _placeholder(connection: Connection) -> str:
    return "?" if connection.dialect.name == "sqlite" else "%s"
