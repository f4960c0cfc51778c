"""A catalog in PostgreSQL, which any number of machines may share."""

import hashlib
import os
import re
import selectors
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.numeric import IntLoader
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import ColumnElement, Connection, Table, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError, DisconnectionError

from webkeep.db import cluster, schema
from webkeep.db.catalog import Catalog, format_of, migrate
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError, DiskFullError, OutageError, WebkeepError

_STREAMED_ROWS = 5000
_LOCK_POLL = 0.05
_WILL_NOT_PASS = re.compile(r"authentication|no password|does not exist|pg_hba|invalid |permission denied")
_DISK_FULL, _TOO_LARGE = "53100", "54"


class AdvisoryLock:
    """The server frees it when its connection ends, however that ends."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self.connection = connection

    def release(self) -> None:
        with suppress(psycopg.Error):  # Closing alone would free it only a moment later.
            self.connection.execute("SELECT pg_advisory_unlock_all()")
        self.connection.close()


class PostgresCatalog(Catalog):
    """Outside `write` and `transaction`, each statement commits by itself."""

    def __init__(self, address: Address, client: str = "webkeep") -> None:
        """`client` names its connections on the server."""
        self.address = address
        self.client = client
        self.has_failed = False
        """Whether the server has ever been out of reach."""
        self.options: dict[str, Any] = {
            "application_name": client,
            "client_encoding": "utf8",
            "connect_timeout": 10,
            # A server that vanishes without a word is noticed within a minute.
            "keepalives_idle": 20,
            "keepalives_interval": 10,
            "keepalives_count": 3,
            "tcp_user_timeout": 60_000,
        }
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self.connect,
            isolation_level="AUTOCOMMIT",
            paramstyle="format",
            pool_size=3,
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(engine, "checkout", _replace_if_closed)
        super().__init__(engine)

    def bring_up_to_date(self) -> None:
        with self.read() as connection:
            version = format_of(connection, self.address)
        if version is None:
            raise ArchiveError(f"There is no archive in {self.address}. Make one with 'webkeep init'.")
        if version != schema.FORMAT:
            with self.write() as connection:
                migrate(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Without the write lock, so others run beside it."""
        with self.read() as connection:
            yield connection.execution_options(isolation_level="READ COMMITTED")
            connection.commit()

    @contextmanager
    def scan(self) -> Iterator[Connection]:
        with self.transaction() as connection:
            yield connection.execution_options(yield_per=_STREAMED_ROWS)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.transaction() as connection:
            self.take_write_lock(connection)
            yield connection

    def take_write_lock(self, connection: Connection) -> None:
        """Captures are added under it, so they appear in the order of their numbers. Views rely on that."""
        connection.execute(select(func.pg_advisory_xact_lock(_number_of("write"))))

    def try_lock(self, name: str, patience: float = 0) -> AdvisoryLock | None:
        deadline, asking = time.monotonic() + patience, "SELECT pg_try_advisory_lock(%s)"
        with self.explaining():
            connection = self.connect()
            while connection.execute(asking, [_number_of(name)]).fetchone() != (True,):
                if time.monotonic() >= deadline:
                    connection.close()
                    return None
                time.sleep(_LOCK_POLL)
        return AdvisoryLock(connection)

    def next_id(self, table: Table) -> ColumnElement[int]:
        return func.nextval(f"{table.name}_id_seq")

    def compact(self) -> None:
        names = [*schema.metadata.tables, *cluster.metadata.tables]
        with self.read() as connection:
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(names)}")

    def size(self) -> int:
        size = select(func.pg_database_size(func.current_database()))
        with self.read() as connection:
            return int(connection.execute(size).scalar_one())

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Translates psycopg's errors, for code that uses it without SQLAlchemy."""
        try:
            yield
        except psycopg.Error as error:
            raise self._in_words(error) from None

    def connect(self) -> psycopg.Connection:
        connection = psycopg.connect(os.fspath(self.address), autocommit=True, **self.options)
        connection.adapters.register_dumper(str, _TextWithoutNul)
        connection.adapters.register_loader("numeric", IntLoader)  # Sums are the only such values.
        # Statistics lag far behind a growing crawl, and would have it read whole tables.
        connection.execute("SET enable_seqscan = off; SET jit = off")
        return connection

    def _explained(self, error: DBAPIError) -> WebkeepError:
        assert isinstance(error.orig, psycopg.Error)
        return self._in_words(error.orig)

    def _in_words(self, error: psycopg.Error) -> WebkeepError:
        why = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
        if error.sqlstate == _DISK_FULL:
            return DiskFullError(f"There is no room left for {self.address}. Free some space on its server.")
        is_too_large = (error.sqlstate or "").startswith(_TOO_LARGE)
        is_passing = isinstance(error, psycopg.OperationalError) and not is_too_large
        if is_passing and not _WILL_NOT_PASS.search(why):
            self.has_failed = True
            return OutageError(f"Cannot reach {self.address}: {why}.")
        return ArchiveError(f"Cannot use {self.address}: {why}.")


class _TextWithoutNul(StrDumperUnknown):
    """A site can put that character into a title, and PostgreSQL's text cannot hold it."""

    def dump(self, obj: str) -> Buffer:
        return obj.replace("\0", "\ufffd").encode(errors="replace")


def _replace_if_closed(connection: psycopg.Connection, *_: object) -> None:
    """An idle connection has something to read only if the server has ended it. That costs no round trip."""
    with selectors.DefaultSelector() as selector:
        if not connection.closed:
            selector.register(connection, selectors.EVENT_READ)
        if connection.closed or selector.select(0):
            raise DisconnectionError


def _number_of(lock: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"webkeep {lock}".encode(), digest_size=8).digest(), signed=True)
