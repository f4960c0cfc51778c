"""Where an archive's files are kept. Names are paths below its top, as in `warcs/a.warc.gz`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from webkeep import encryption


class Store(Protocol):
    """A file that is not there raises FileNotFoundError."""

    def open(self, name: str, is_lenient: bool = False) -> BinaryIO: ...

    def size_of(self, name: str) -> int: ...

    def sizes(self, folder: str) -> dict[str, int]:
        """The sizes of the WARC files in a folder, by name."""

    def put(self, name: str, file: Path) -> None:
        """Moves a local file into the store, atomically and durably."""

    def move(self, name: str, to: str) -> None: ...

    def delete(self, name: str) -> None:
        """Does nothing if the file is not there."""


class Directory:
    def __init__(self, root: Path, key: bytes | None = None) -> None:
        self._root = root
        self._key = key

    def __str__(self) -> str:
        return str(self._root)

    def open(self, name: str, is_lenient: bool = False) -> BinaryIO:
        return encryption.open_file(self._root / name, "rb", self._key, is_lenient)

    def size_of(self, name: str) -> int:
        return encryption.size_of_file(self._root / name, self._key)

    def sizes(self, folder: str) -> dict[str, int]:
        sizes = {}
        for path in sorted((self._root / folder).glob("*.warc.gz")):
            with suppress(FileNotFoundError):
                sizes[path.name] = self.size_of(f"{folder}/{path.name}")
        return sizes

    def put(self, name: str, file: Path) -> None:
        path = self._root / name
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{path.name}.part")
        draft.unlink(missing_ok=True)
        try:
            os.link(file, draft)
        except OSError:  # It is on another disk, or one without links.
            shutil.copyfile(file, draft)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
        sync_folder(path.parent)
        file.unlink()

    def move(self, name: str, to: str) -> None:
        (self._root / name).replace(self._root / to)
        sync_folder((self._root / to).parent)

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)


def sync_folder(path: Path) -> None:
    """Makes its files' names durable, where the system allows that."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
