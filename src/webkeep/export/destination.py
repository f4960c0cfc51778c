"""The folder or the file that an export writes."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from webkeep.model.errors import UsageError, WebkeepError

_DRAFT = re.compile(r"(\.(.+)\.\d+)\.(part|webkeep)", re.DOTALL)
"""A file that is being written, or the lock beside it which says whether its writer lives."""


class OutputFolder:
    """Nothing is written outside it, not even through a link that lies in it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._last_folder: Path | None = None

    def write(self, path: str, chunks: Iterable[bytes]) -> int:
        file = self.root / path
        if file.parent != self._last_folder:
            if not file.parent.resolve().is_relative_to(self.root.resolve()):
                raise WebkeepError(f"{file.parent} is a link to outside {self.root}. Remove it first.")
            file.parent.mkdir(parents=True, exist_ok=True)
            self._last_folder = file.parent
        file.unlink(missing_ok=True)
        with file.open("xb") as out:
            return sum(map(out.write, chunks))

    def files(self) -> Iterator[str]:
        for folder, _, names in os.walk(self.root):
            yield from (Path(folder, name).relative_to(self.root).as_posix() for name in names)

    def remove(self, path: str) -> None:
        """With the folders that it leaves empty."""
        (self.root / path).unlink(missing_ok=True)
        self._last_folder = None
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self.root / folder).rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WebkeepError(f"Cannot write {error.filename or path}: {error.strerror or error}.") from None


@contextmanager
def exclusively(lock_file: Path, destination: Path) -> Iterator[None]:
    """The system frees the lock of an export that is killed."""
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise WebkeepError(f"Another export is writing {destination}. Wait until it has finished.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


@contextmanager
def new_file(path: Path, force: bool, clears_drafts: bool = True) -> Iterator[BinaryIO]:
    """It gets its name only once it is whole."""
    if clears_drafts:
        _clear_drafts(path)
    if path.exists() and not force:
        raise UsageError(f"{path} exists. Choose another name, or pass --force.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file.")
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with writing(path), ExitStack() as stack:
        try:
            path.parent.stat()  # The lock would make a folder that is missing.
            stack.enter_context(exclusively(draft.with_suffix(".webkeep"), path))
            stack.callback(draft.unlink, missing_ok=True)
            with draft.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            error.filename = path
            raise


def _clear_drafts(path: Path) -> None:
    """Removes what killed exports left beside `path`.

    A draft that has another name and no lock file stays, since it may be another program's.
    """
    with suppress(OSError):
        for found in filter(None, (_DRAFT.fullmatch(each.name) for each in path.parent.iterdir())):
            stem, name, kind = found.groups()
            if kind == "webkeep" or name == path.name:
                with suppress(WebkeepError, OSError), exclusively(path.parent / f"{stem}.webkeep", path):
                    (path.parent / f"{stem}.part").unlink(missing_ok=True)
