"""The folder or the file that an export writes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from webkeep.model.errors import UsageError, WebkeepError


class Folder:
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
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    """It gets its name only once it is whole."""
    if path.exists() and not force:
        raise UsageError(f"{path} exists. Choose another name, or pass --force.")
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with writing(path):
        try:
            with draft.open("w+b") as file:
                yield file
            draft.replace(path)
        except OSError as error:
            error.filename = path
            raise
        finally:
            draft.unlink(missing_ok=True)
