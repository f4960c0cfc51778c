"""Temporary files for large bodies."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from webkeep import encryption


@dataclass(frozen=True)
class Spooled:
    path: Path
    key: bytes | None = field(default=None, repr=False)

    def open(self, mode: encryption.Mode) -> BinaryIO:
        return encryption.open_file(self.path, mode, self.key)

    def size(self) -> int:
        return encryption.size_of_file(self.path, self.key)

    def beside(self, suffix: str) -> "Spooled":
        return Spooled(self.path.with_suffix(suffix), self.key)


class Spool:
    """A folder of temporary files. If they are encrypted, the key exists only in memory."""

    def __init__(self, folder: Path, is_encrypted: bool = False) -> None:
        self.folder = folder
        self._key = os.urandom(32) if is_encrypted else None

    def new(self) -> Spooled:
        return Spooled(self.folder / secrets.token_hex(8), self._key)
