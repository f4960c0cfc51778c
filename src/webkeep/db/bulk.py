"""Statements that run for every URL.

SQLAlchemy still writes their SQL, but its work on each value would cost more than the database's.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Insert, Select, Update, literal_column

_MOST_PARAMETERS = 5000
_VALUES = "the_values"


class Bulk:
    """Runs a statement for many rows, each a tuple of plain values in the order of `names`."""

    def __init__(self, statement: Insert | Update, names: Sequence[str]) -> None:
        self._statement = statement
        self._names = list(names)
        self._compiled: dict[str, tuple[str, Any]] = {}

    def run(self, connection: Connection, rows: Sequence[tuple[object, ...]]) -> None:
        if not rows:
            return
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            columns = [name for name in self._names if name in self._statement.table.c]
            compiled = self._statement.compile(dialect=dialect, column_keys=columns)
            in_order = itemgetter(*map(self._names.index, compiled.positiontup or ()))
            self._compiled[dialect.name] = (str(compiled), in_order)
        sql, in_order = self._compiled[dialect.name]
        connection.exec_driver_sql(sql, list(map(in_order, rows)))


class Lookup:
    """Selects the rows in which `column` has one of many values. The query may have no other parameters."""

    def __init__(self, query: Select[Any], column: ColumnElement[Any]) -> None:
        self._query = query.where(column.in_([literal_column(_VALUES)]))
        self._sql: dict[str, str] = {}

    def run(self, connection: Connection, values: Sequence[object]) -> Iterator[Sequence[Any]]:
        dialect = connection.dialect
        if dialect.name not in self._sql:
            self._sql[dialect.name] = str(
                self._query.compile(dialect=dialect, compile_kwargs={"literal_binds": True})
            )
        if dialect.name == "postgresql":
            sql = self._sql[dialect.name].replace(f"IN ({_VALUES})", "= ANY(%s)")
            yield from connection.exec_driver_sql(sql, (list(values),)).all() if values else ()
            return
        for start in range(0, len(values), _MOST_PARAMETERS):
            group = tuple(values[start : start + _MOST_PARAMETERS])
            sql = self._sql[dialect.name].replace(_VALUES, ",".join("?" * len(group)))
            yield from connection.exec_driver_sql(sql, group).all()
