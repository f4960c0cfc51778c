"""Where things lie in an archive's folder, and who is at work there."""

import errno
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from filelock import FileLock, Timeout

from webkeep import encryption
from webkeep.archive.storage.store import Directory, Store, sync_folder
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, DiskFullError

GIVES_WAY = "gives-way"
"""A file in the spool of a writer that need not end before a purge or masking begins."""
_REBUILDING = "reindex"
"""The name of a lock, and of the spool that holds a draft of the catalog."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


IMPORTED_PREFIX = "imported-"
_FILE_NAME = re.compile(r"webkeep-\d{14}-\d{5,}-([\da-f]{8})\.warc\.gz")


def writer_of(file_name: str) -> str | None:
    """The name of the writer that made a file, which is also that of its lock and its spool."""
    match = _FILE_NAME.fullmatch(file_name)
    return match[1] if match else None


class Lock(Protocol):
    def release(self) -> None: ...


class Folder:
    can_append = True
    """Whether a WARC file may grow where it is stored. If not, it is put there once it is whole."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.catalog = root / "catalog.sqlite"
        self.warcs = root / "warcs"
        self.views = root / "views"
        self.spools = root / "tmp"
        self.locks = root / "locks"
        self.preferences = root / "preferences.json"
        self.profile = root / "profile.tar.gz"
        self.key_file, self.draft_key = root / "key.json", root / "key.json.draft"
        self.mask_key_file = root / "mask.key"
        self.traces = root / "to-mask.json"
        self.swap, self.draft_swap = root / "purge", root / "purge.draft"
        self.key: bytes | None = None
        """The key of an encrypted archive, once it is unlocked."""
        self._mask_key: bytes | None = None

    @property
    def store(self) -> Store:
        return Directory(self.root, self.key)

    def open_warc(self, name: str, is_lenient: bool = False) -> BinaryIO:
        return self.store.open(f"warcs/{name}", is_lenient)

    def size_of_warc(self, name: str) -> int | None:
        """None if it is not there."""
        with suppress(FileNotFoundError):
            return self.store.size_of(f"warcs/{name}")
        return None

    def open(self, path: Path, mode: encryption.Mode = "rb") -> BinaryIO:
        return encryption.open_file(path, mode, self.key)

    def replace(self, path: Path, chunks: Iterable[bytes], is_encrypted: bool = True) -> None:
        """A crash leaves either the old file or the new."""
        draft = path.with_name(f".{path.name}.part")
        with encryption.open_file(draft, "wb", self.key if is_encrypted else None) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)

    def mask_key(self) -> bytes | None:
        """The key of the digests that replace credentials. None if nothing has ever been masked."""
        if self._mask_key is None:
            with suppress(OSError), self.open(self.mask_key_file) as file:
                self._mask_key = file.read()
        return self._mask_key

    def make_mask_key(self) -> bytes:
        if not self.mask_key():
            with self.writing(), self.turn():
                if not self.mask_key():
                    self._mask_key = os.urandom(32)
                    self.replace(self.mask_key_file, [self._mask_key])
        return self.mask_key() or b""

    def make_private(self) -> None:
        self.root.chmod(0o700)

    def is_private(self) -> bool:
        """Windows does not show it in the mode, so there it is taken to be."""
        return self.can_append and (sys.platform == "win32" or not self.root.stat().st_mode & 0o077)

    def catalogs_set_aside(self) -> list[Path]:
        return list(self.root.glob("damaged-*.sqlite*"))

    def create(self) -> None:
        with self.writing():
            if not self.warcs.exists():
                self.root.mkdir(0o700, parents=True, exist_ok=True)
                with suppress(PermissionError):  # It was there already, and is another's.
                    self.make_private()
            for folder in (self.warcs, self.spools, self.locks):
                folder.mkdir(parents=True, exist_ok=True)

    def lacks_catalog(self) -> bool:
        with suppress(OSError):
            return not self.catalog.stat().st_size
        return True

    def set_catalog_aside(self) -> Path:
        aside = self.root / f"damaged-{clock.stamp(clock.now())}.sqlite"
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.catalog}{suffix}").rename(f"{aside}{suffix}")
        return aside

    def try_lock(self, name: str, patience: float = 0) -> Lock | None:
        """The system frees a lock when its process ends, however it ends."""
        lock = FileLock(self.locks / name, thread_local=False)
        try:
            lock.acquire(timeout=patience)
        except Timeout:
            return None
        return lock

    def sweep(self) -> None:
        """Clears away the spools of writers that were killed."""
        for spool in self.spools.glob("*"):
            if lock := self.try_lock(spool.name):
                shutil.rmtree(spool, ignore_errors=True)
                lock.release()

    def is_locked(self, name: str) -> bool:
        if not (self.locks / name).exists():
            return False
        try:
            lock = self.try_lock(name)
        except OSError:  # Nobody is writing to a folder that cannot be written.
            return False
        if lock:
            lock.release()
        return lock is None

    def turn(self) -> AbstractContextManager[object]:
        """A lock that a purge holds throughout. A writer takes it to start, and in each `store`."""
        return FileLock(self.locks / "turn", is_singleton=True, poll_interval=0.01)

    @contextmanager
    def alone(self, may_interrupt: bool = True) -> Iterator[None]:
        """Keeps writers out, and raises if one is at work. `may_interrupt` tolerates those that give way."""
        with self.turn():
            self._wait_for(_REBUILDING).release()
            for spool in self.spools.glob("*"):
                if self.is_locked(spool.name) and not (may_interrupt and (spool / GIVES_WAY).exists()):
                    raise ArchiveError(f"A crawl or another job is writing to {self.root}. Stop it first.")
            yield

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """Held while the catalog's rows are changed for files that have no writer."""
        lock = self._wait_for("indexer")
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def rebuilding(self) -> Iterator[Path]:
        """Gives an empty folder for a draft of the catalog. It waits for a purge, and a purge for it."""
        while True:
            with self.turn():
                if lock := self.try_lock(_REBUILDING):
                    break
            self._wait_for(_REBUILDING).release()  # Without the turn, which writers need.
        scratch = self.spools / _REBUILDING
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            lock.release()

    def _wait_for(self, name: str) -> Lock:
        lock = self.try_lock(name, math.inf)
        assert lock
        return lock

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns the system's errors into ones that tell the user what to do."""
        try:
            yield
        except OSError as error:
            if isinstance(error, encryption.AlteredError):
                raise ArchiveError(f"Cannot read {error.filename}: {error.strerror}.") from error
            if error.errno in _NO_ROOM:
                raise DiskFullError(
                    f"There is no room left in {self.root}. Free some space first."
                ) from error
            raise ArchiveError(
                f"Cannot write to {self.root}: {error.strerror or error}. Choose another folder with -a."
            ) from error
