"""Statements that run for every URL."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Insert, Update


class Bulk:
    """Runs a statement for many rows, each a tuple of plain values in the order of `names`.

    SQLAlchemy still writes the SQL, but its work on each row would cost more than the database's.
    """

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
