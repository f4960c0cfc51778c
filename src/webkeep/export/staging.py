"""Replaces a mirror only once its successor is whole.

The new files go to a draft folder inside the destination, which may be a mount point or hold the user's own
files, and so cannot be renamed. Writing the journal is the commit point. What follows needs no disk space
and can be repeated, so the next export finishes it after a crash.
"""

import filecmp
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unicodedata import normalize

from webkeep.export.destination import OutputFolder, exclusively
from webkeep.export.names import INDEX, OWN
from webkeep.model.errors import WebkeepError

LISTING = f"{OWN}/files.txt"
"""The mirror's own files, by which a later export knows what it may replace."""
DRAFT = ".webkeep-draft"
_FILES, _SCRATCH, _LOCK = f"{DRAFT}/files", f"{DRAFT}/scratch", f"{DRAFT}/lock"
_JOURNAL = f"{DRAFT}/stale.txt"
"""The earlier mirror's files that the new one lacks."""
_OBSTACLES = f"{DRAFT}/obstacles.txt"
"""Those that must go first, since a new file or folder takes their name."""


class Draft(OutputFolder):
    """A file that the earlier mirror already has is left there, so that it takes no room twice."""

    def __init__(self, destination: Path) -> None:
        super().__init__(destination / _FILES)
        self.scratch = destination / _SCRATCH
        self.earlier = listed_files(destination)
        self.paths: dict[str, None] = {}
        self._destination = destination

    def write(self, path: str, chunks: Iterable[bytes]) -> int:
        new, old = self.root / path, self._destination / path
        self.paths[path] = None  # Even if it cannot be read, so that `verify` misses it.
        try:
            size = super().write(path, chunks)
        except OSError as error:
            error.filename = old
            raise
        with suppress(OSError):
            if self.replaces(path) and not old.is_symlink() and filecmp.cmp(new, old, shallow=False):
                new.unlink()
        return size

    def is_free(self, path: str) -> bool:
        """Whether neither this mirror nor its owner has a file there."""
        return path not in self.paths and (
            path in self.earlier or not os.path.lexists(self._destination / path)
        )

    def replaces(self, path: str) -> bool:
        return path in self.earlier and (self._destination / path).is_file()


def listed_files(destination: Path) -> set[str]:
    return _lines_of(destination / LISTING)


def other_files(destination: Path) -> Iterator[str]:
    """Those that no export wrote."""
    ours = listed_files(destination)
    if is_half_replaced(destination):
        ours |= listed_files(destination / _FILES) | _lines_of(destination / _JOURNAL)
    files = OutputFolder(destination).files()
    return (path for path in files if path not in ours and not path.startswith((f"{OWN}/", f"{DRAFT}/")))


def is_half_replaced(destination: Path) -> bool:
    return (destination / _JOURNAL).exists()


@contextmanager
def replacing(destination: Path) -> Iterator[Draft]:
    if (destination / DRAFT).is_symlink():
        raise WebkeepError(f"{destination / DRAFT} is a link. Remove it first.")
    made = [each for each in (destination, *destination.parents) if not each.exists()]
    try:
        (destination / DRAFT).mkdir(parents=True, exist_ok=True)
        with exclusively(destination / _LOCK, destination):
            try:
                _finish(destination)
                _discard(destination)
                yield (draft := Draft(destination))
                _commit(destination, draft)
                with _uninterrupted():
                    _finish(destination)
                    _discard(destination)
            finally:
                if not is_half_replaced(destination):
                    _discard(destination)
    finally:
        for folder in (destination / DRAFT, *made):
            with suppress(OSError):
                folder.rmdir()


def _commit(destination: Path, draft: Draft) -> None:
    OutputFolder(draft.root).write(LISTING, _as_lines(draft.paths))
    stale = _existing(destination, draft.earlier.difference(draft.paths))
    folders = {folder for path in (*draft.paths, LISTING) for folder in _folders_of(path)}
    # Some file systems take names that differ in case or in composition for the same.
    file_names, folder_names = set(map(_folded, draft.paths)), set(map(_folded, folders))
    obstacles = {
        path
        for path in stale
        if (name := _folded(path)) in folder_names or not file_names.isdisjoint([name, *_folders_of(name)])
    }
    _check_way(destination, folders, draft.files(), obstacles)
    folder = OutputFolder(destination)
    folder.write(_OBSTACLES, _as_lines(obstacles))
    folder.write(f"{_JOURNAL}.part", _as_lines(stale - obstacles))
    (destination / f"{_JOURNAL}.part").replace(destination / _JOURNAL)


def _check_way(destination: Path, folders: set[str], files: Iterable[str], obstacles: set[str]) -> None:
    """Raises now for what would stop the files halfway into their places."""
    root, device = destination.resolve(), destination.stat().st_dev
    for name in folders:
        path = destination / name
        if not os.path.lexists(path) or name in obstacles:
            continue
        if not path.resolve().is_relative_to(root):
            raise WebkeepError(f"{path} is a link to outside {destination}. Remove it first.")
        if path.is_dir() and (path.stat().st_dev != device or not os.access(path, os.W_OK)):
            raise WebkeepError(f"{path} is read-only, or on another disk. Move it out of the way first.")
        if not path.is_dir() and _folded(name) not in map(_folded, obstacles):
            raise WebkeepError(f"{path} is a file, where the mirror needs a folder. Move it first.")
    for name in files:
        path = destination / name
        if os.path.isdir(path) and not path.is_symlink():  # noqa: PTH112 (Path.is_dir raises where access is denied.)
            inside = {f"{name}/{each}" for each in OutputFolder(path).files()}
            if not inside or inside - obstacles:
                raise WebkeepError(f"{path} is a folder, where the mirror needs a file. Move it first.")


def _finish(destination: Path) -> None:
    """Files arrive before the pages that use them and go after, so that the mirror works at each moment."""
    if not is_half_replaced(destination):
        return
    source = destination / _FILES
    _remove_listed(destination, _OBSTACLES)
    if source.is_dir():
        _move_new(source, destination, kept_back={INDEX, OWN})
    rest = sorted(
        OutputFolder(source).files(),
        key=lambda path: (path == LISTING, path == INDEX, path.endswith((".html", ".htm"))),
    )
    for path in rest:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).replace(destination / path)
    _remove_listed(destination, _JOURNAL)


def _move_new(source: Path, target: Path, kept_back: Iterable[str] = ()) -> None:
    """What replaces nothing, by whole folders where it can."""
    for path in list(source.iterdir()):
        if path.name in kept_back:
            continue
        if not os.path.lexists(target / path.name):
            path.rename(target / path.name)
        elif path.is_dir():
            _move_new(path, target / path.name)


def _remove_listed(destination: Path, listing: str) -> None:
    folder = OutputFolder(destination)
    for path in _existing(destination, _lines_of(destination / listing)):
        folder.remove(path)
    (destination / listing).unlink(missing_ok=True)


def _discard(destination: Path) -> None:
    for name in (_FILES, _SCRATCH):
        shutil.rmtree(destination / name, ignore_errors=True)
    for name in (_OBSTACLES, f"{_JOURNAL}.part"):
        (destination / name).unlink(missing_ok=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A request to stop takes effect afterwards."""
    received: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for stop in (signal.SIGINT, signal.SIGTERM):
                earlier = signal.signal(stop, lambda number, _: received.append(number))
                stack.callback(signal.signal, stop, earlier)
        yield
    if received:
        signal.raise_signal(received[0])


def _existing(destination: Path, paths: set[str]) -> set[str]:
    """Found by walking, since a list that has been edited could name any file."""
    return paths.intersection(OutputFolder(destination).files()) if paths else paths


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _folded(path: str) -> str:
    return normalize("NFD", path).casefold()


def _lines_of(file: Path) -> set[str]:
    return set(file.read_text("utf-8", "replace").split("\n")) - {""} if file.is_file() else set()


def _as_lines(paths: Iterable[str]) -> Iterator[bytes]:
    return (f"{path}\n".encode() for path in paths)
