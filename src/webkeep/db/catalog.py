"""Connections to a catalog, which is created or migrated on opening."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, insert, inspect, select
from sqlalchemy.exc import DatabaseError, IntegrityError

from webkeep.db import driver, schema
from webkeep.model.errors import ArchiveError, DiskFullError

_MIGRATIONS = Path(__file__).with_name("migrations")


class DamagedCatalogError(ArchiveError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Run 'webkeep reindex' to rebuild it.")


class Catalog:
    """Any number of processes may read while one at a time writes."""

    def __init__(self, path: Path, key: bytes | None = None) -> None:
        self.path = path
        # On read-only media SQLite cannot make the side file through which readers take turns.
        is_immutable = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            module=driver.driver(key),
            creator=lambda: driver.connect(path, key, is_immutable),
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise self._explained(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. It takes the write lock at once, so what it reads stays true until it ends."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def check(self) -> None:
        """Reads every page, and raises if one is damaged."""
        with self.read() as connection:
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise DamagedCatalogError(self.path)

    def give_back_space(self) -> None:
        with self.read() as connection:
            connection.connection.cursor().executescript(
                "PRAGMA incremental_vacuum"
            )  # It must run to its end.

    def compact(self) -> None:
        with self.read() as connection:
            for statement in driver.COMPACTION:
                connection.exec_driver_sql(statement)

    def size(self) -> int:
        with self.read() as connection:
            pages, size = (
                connection.exec_driver_sql(f"PRAGMA page_{name}").scalar_one() for name in ("count", "size")
            )
        return int(pages) * int(size)

    def close(self) -> None:
        self._engine.dispose()

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            version = _version(connection)
        if version == schema.FORMAT:
            return
        if version is not None and version > schema.FORMAT:
            raise ArchiveError(
                f"{self.path.parent} has format {version}, and this webkeep reads up to {schema.FORMAT}. "
                "Upgrade webkeep to open it."
            )
        with self.write() as connection:
            if _version(connection) is None:  # Quicker than importing Alembic, and tested to be the same.
                schema.metadata.create_all(connection)
                connection.execute(insert(schema.format_version).values(version_num=schema.FORMAT))
            else:
                migrate(connection)

    def _explained(self, error: DatabaseError) -> ArchiveError:
        name = getattr(error.orig, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            return DiskFullError(f"There is no room to write {self.path}. Free some space, then try again.")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return DamagedCatalogError(self.path)
        return ArchiveError(f"Cannot use {self.path}: {error.orig}. Check its permissions and its disk.")


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(schema.format_version.name):
        return None
    return connection.scalar(select(schema.format_version))


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    if not connection.execute("PRAGMA page_count").fetchone()[0]:  # It can be chosen only for a new file.
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    # A power cut may undo the last commits but cannot corrupt. Recovery finds their records again.
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "cache_size=-48000", "wal_autocheckpoint=8000"):
        connection.execute(f"PRAGMA {pragma}")
