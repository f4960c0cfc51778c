"""An archive that machines share: its catalog is in PostgreSQL, and its files are in a store."""

import hmac
import os
import re
import secrets
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path
from sqlalchemy import Connection, insert, inspect, select

from webkeep.archive.storage.folder import Folder, Lock
from webkeep.archive.storage.store import Directory, Store
from webkeep.db import cluster
from webkeep.db.catalog import migrate
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError, UsageError, WebkeepError

try:
    from webkeep.archive.storage.aws import Profile
    from webkeep.archive.storage.s3 import Bucket, options_from_environment
    from webkeep.db.postgres import PostgresCatalog
except ImportError as error:
    raise WebkeepError(
        f"An archive in a database needs the cluster extra ({error.name} is missing). "
        f'Install it with: {sys.executable} -m pip install "webkeep[cluster]"'
    ) from None

_KEY = "cluster.key"
_BUCKET = re.compile(r"s3://[\w.-]+(?:/[^@?#\s]*)?")


class SharedFolder(Folder):
    """Its root is in this machine's cache, and holds only what can be made again."""

    can_append = False

    def __init__(self, catalog: PostgresCatalog) -> None:
        with catalog.read() as connection:
            token, self._storage, self._options = connection.execute(select(cluster.storage)).one()
        super().__init__(user_cache_path("webkeep") / "archives" / token.encode().hex())
        self.has_failed = False
        """Whether a read of the store has ever failed."""
        self._catalog = catalog
        self._turns = threading.local()
        with self.writing():
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            self.spools.mkdir(exist_ok=True)

    @cached_property
    def store(self) -> Store:
        if self._storage.startswith("s3://"):
            return Bucket(self._storage, self._options, lambda: setattr(self, "has_failed", True))
        if not os.path.exists(Path(self._storage, _KEY)):  # noqa: PTH110 (Path.exists raises where access is denied.)
            raise WebkeepError(f"The archive's files are in {self._storage}. Mount that on this machine.")
        return Directory(Path(self._storage))

    @cached_property
    def cluster_key(self) -> bytes:
        """Encrypts the secrets in the catalog. It is kept in the store, so neither reveals them alone."""
        try:
            with self.store.open(_KEY) as file:
                return file.read()
        except OSError as error:
            raise ArchiveError(f"Cannot read {_KEY} in {self._storage}: {error.strerror}.") from None

    def mask_key(self) -> bytes:
        return hmac.digest(self.cluster_key, b"mask", "sha256")

    def try_lock(self, name: str, patience: float = 0) -> Lock | None:
        return self._catalog.try_lock(name, patience)

    def is_locked(self, name: str) -> bool:
        if lock := self.try_lock(name):
            lock.release()
        return lock is None

    @contextmanager
    def turn(self) -> Iterator[None]:
        if getattr(self._turns, "is_held", False):
            yield
            return
        lock = self._wait_for("turn")
        self._turns.is_held = True
        try:
            yield
        finally:
            self._turns.is_held = False
            lock.release()

    @contextmanager
    def alone(self, may_interrupt: bool = True) -> Iterator[None]:
        runs = cluster.runs.c
        with super().alone(may_interrupt):
            with self._catalog.read() as connection:
                is_running = connection.scalar(select(runs.id).where(runs.stage != "ended"))
            if is_running:
                raise ArchiveError(
                    f"A crawl is writing to {self._catalog.address}. Run 'webkeep stop' first."
                )
            yield


def open_shared(address: Address, client: str = "webkeep") -> tuple[SharedFolder, PostgresCatalog]:
    catalog = PostgresCatalog(address, client)
    try:
        catalog.bring_up_to_date()
        return SharedFolder(catalog), catalog
    except BaseException:
        catalog.close()
        raise


def create_shared(address: Address, storage: str) -> int:
    """Returns the number of WARC files that the store has already."""
    from procrastinate.schema import SchemaManager

    with closing(PostgresCatalog(address)) as catalog, catalog.write() as connection:
        _check_is_fit(connection, address)
        where, options, store = _prepared(storage)
        migrate(connection)
        connection.connection.cursor().execute(SchemaManager.get_schema())
        row = {"token": secrets.token_urlsafe(9), "address": where, "options": options}
        connection.execute(insert(cluster.storage).values(row))
    return len(store.sizes("warcs"))


def _check_is_fit(connection: Connection, address: Address) -> None:
    if tables := inspect(connection).get_table_names():
        is_ours = cluster.storage.name in tables and "captures" in tables
        what = "is already an archive" if is_ours else f"has other tables, such as {tables[0]}"
        raise UsageError(f"{address} {what}. Give an empty database.")
    if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise UsageError(
            f"{address} does not use UTF-8. Create the database with: createdb -E UTF8 -T template0"
        )


def _prepared(storage: str) -> tuple[str, dict[str, str], Store]:
    """Its address, its options, and the store itself, which has been written to."""
    store: Store
    options = options_from_environment(Profile.chosen()) if "://" in storage else {}
    if "://" in storage and (not _BUCKET.fullmatch(storage) or "@" in options.get("endpoint", "")):
        raise UsageError(
            "--storage must be s3://bucket/prefix or a folder. "
            "Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the address."
        )
    try:
        if "://" in storage:
            store = Bucket(storage := storage.rstrip("/"), options, lambda: None)
        else:
            store = Directory(root := Path(storage).expanduser().absolute())
            (root / "warcs").mkdir(parents=True, exist_ok=True)
        try:
            store.size_of(_KEY)
        except FileNotFoundError:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, _KEY).write_bytes(os.urandom(32))
                store.put(_KEY, Path(scratch, _KEY))
    except OSError as error:
        raise UsageError(f"Cannot write to {storage}: {error.strerror}.") from None
    return str(store), options, store
