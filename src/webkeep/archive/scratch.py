"""A table of captures on disk, for work on more of them than memory might hold."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from webkeep.archive.captures import Capture
from webkeep.db import driver

_COLUMNS = ", ".join(f'captures."{name}"' for name in Capture._fields)


class Scratch:
    """Its table `captures` has a capture's fields and an `id`. Its users add tables of their own."""

    def __init__(self, key: bytes | None, tables: str) -> None:
        names = ", ".join(f'"{name}"' for name in Capture._fields)
        self._insert = f"INSERT OR IGNORE INTO captures VALUES (NULL{', ?' * len(Capture._fields)})"
        if key:  # SQLite would not encrypt a temporary file of its own.
            self._folder = tempfile.TemporaryDirectory(prefix="webkeep-")
            self._database = driver.connect(Path(self._folder.name, "scratch.sqlite"), key)
        else:
            self._database = driver.driver(None).connect("", isolation_level=None)
        self._is_encrypted = bool(key)
        self._database.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-32000;"
            f'CREATE TABLE captures (id INTEGER PRIMARY KEY, {names}, UNIQUE (file, "offset"));'
            f"CREATE INDEX by_url ON captures (url); {tables}; BEGIN"
        )

    def add(self, captures: Iterable[Capture]) -> None:
        self._database.executemany(self._insert, captures)

    def captures(self, rest: str = "", *values: object) -> Iterator[Capture]:
        """`rest` is what follows FROM captures."""
        return map(Capture._make, self.run(f"SELECT {_COLUMNS} FROM captures {rest}", *values))

    def run(self, sql: str, *values: object) -> Iterator[Any]:
        return self._database.execute(sql, values)

    def run_each(self, sql: str, rows: Iterable[tuple[object, ...]]) -> None:
        self._database.executemany(sql, rows)

    def column(self, sql: str, *values: object) -> Iterator[Any]:
        return (value for (value,) in self.run(sql, *values))

    def value(self, sql: str, *values: object) -> Any:
        """None if there is no row."""
        return next(self.column(sql, *values), None)

    def close(self) -> None:
        self._database.close()
        if self._is_encrypted:
            self._folder.cleanup()
