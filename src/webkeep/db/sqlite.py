"""A catalog in a file, which is created or migrated on opening."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    func,
    insert,
    select,
)
from sqlalchemy.exc import DBAPIError

from webkeep.db import driver, schema
from webkeep.db.catalog import Catalog, format_of, migrate
from webkeep.model.errors import ArchiveError, DiskFullError


class DamagedCatalogError(ArchiveError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Run 'webkeep reindex' to rebuild it.")


class SqliteCatalog(Catalog):
    def __init__(self, path: Path, key: bytes | None = None) -> None:
        self._path, self._key = path, key
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        # On read-only media SQLite cannot make the side file through which readers take turns.
        is_immutable = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        super().__init__(_engine_for(path, key, is_immutable))
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        if self._scratch:
            self._scratch.cleanup()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def entries_of(self, crawl_id: int) -> ColumnElement[bool]:
        """`+ 0` keeps SQLite off the index, which visits rows in random order and is 7 times slower."""
        c, same = schema.entries.c, schema.entries.alias().c
        first, last = (select(end(same.id)).where(same.crawl_id == crawl_id) for end in (func.min, func.max))
        return (c.crawl_id + 0 == crawl_id) & c.id.between(first.scalar_subquery(), last.scalar_subquery())

    def next_id(self, table: Table) -> ColumnElement[int]:
        return select(func.max(table.c.id) + 1).scalar_subquery()

    def check(self) -> None:
        with self.read() as connection:
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise DamagedCatalogError(self._path)

    def give_back_space(self) -> None:
        with self.read() as connection:  # As a script, since it must run to its end.
            connection.connection.cursor().executescript("PRAGMA incremental_vacuum")

    def compact(self) -> None:
        with self.read() as connection:
            driver.compact(connection.exec_driver_sql, self._path)

    def checkpoint(self) -> None:
        """Moves all that is committed into the main file. Closing does too, but hides a failure."""
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def size(self) -> int:
        with self.read() as connection:
            pages = connection.exec_driver_sql("PRAGMA page_count").scalar_one()
            size = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        return int(pages) * int(size)

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            version = format_of(connection, self._path.parent)
        if version == schema.FORMAT:
            return
        if version and not all(os.access(each, os.W_OK) for each in (self._path, self._path.parent)):
            self._read_a_migrated_copy()
            return
        with self.write() as connection:
            if format_of(connection, self._path.parent):
                migrate(connection)
            else:  # Quicker than importing Alembic, and tested to be the same.
                schema.metadata.create_all(connection)
                connection.execute(insert(schema.format_version).values(version_num=schema.FORMAT))

    def _read_a_migrated_copy(self) -> None:
        """The copy has the same key. It refuses writes as the original does, since they would be lost."""
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="webkeep-")
            copy = Path(self._scratch.name, self._path.name)
            with self.read() as connection, closing(driver.connect(copy, self._key)) as target:
                connection.connection.backup(target)
        except (OSError, driver.driver(self._key).DatabaseError) as error:
            raise ArchiveError(
                f"{self._path} is read-only and of an older format, and making a temporary copy to "
                f"migrate failed: {error}. Set TMPDIR to a folder that has room for it."
            ) from None
        with closing(SqliteCatalog(copy, self._key)) as migrated:
            migrated.checkpoint()
        self._engine.dispose()
        self._engine = _engine_for(copy, self._key, is_immutable=True)

    def _explained(self, error: DBAPIError) -> ArchiveError:
        name = getattr(error.orig, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            return DiskFullError(f"There is no room to write {self._path}. Free some space, then try again.")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return DamagedCatalogError(self._path)
        return ArchiveError(f"Cannot use {self._path}: {error.orig}. Check its permissions and its disk.")


def _engine_for(path: Path, key: bytes | None, is_immutable: bool) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        module=driver.driver(key),
        creator=lambda: driver.connect(path, key, is_immutable),
        max_overflow=-1,
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    if not connection.execute("PRAGMA page_count").fetchone()[0]:  # It can be chosen only for a new file.
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    # A power cut may undo the last commits but cannot corrupt. Recovery finds their records again.
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "cache_size=-48000", "wal_autocheckpoint=8000"):
        connection.execute(f"PRAGMA {pragma}")
