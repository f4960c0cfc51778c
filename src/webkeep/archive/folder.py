"""Where things lie in an archive's folder, and who is at work there."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from webkeep.model import clock
from webkeep.model.errors import ArchiveError, DiskFullError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.catalog = root / "catalog.sqlite"
        self.warcs = root / "warcs"
        self.views = root / "views"
        self.spools = root / "tmp"
        self.locks = root / "locks"

    def create(self) -> None:
        with self.writing():
            for folder in (self.warcs, self.spools, self.locks):
                folder.mkdir(parents=True, exist_ok=True)

    def set_catalog_aside(self) -> Path:
        aside = self.root / f"damaged-{clock.stamp(clock.now())}.sqlite"
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.catalog}{suffix}").rename(f"{aside}{suffix}")
        return aside

    def try_lock(self, name: str, patience: float = 0) -> BaseFileLock | None:
        """The system frees a lock when its process ends, however it ends."""
        lock = FileLock(self.locks / name, thread_local=False)
        try:
            lock.acquire(timeout=patience)
        except Timeout:
            return None
        return lock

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

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns the system's errors into ones that tell the user what to do."""
        try:
            yield
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise DiskFullError(
                    f"There is no room left in {self.root}. Free some space first."
                ) from error
            raise ArchiveError(
                f"Cannot write to {self.root}: {error.strerror or error}. Choose another folder with -a."
            ) from error
