"""Encrypts an archive that is not. Each step can be repeated, so one that is cut off is simply run again."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from webkeep import encryption
from webkeep.archive.archive import Archive
from webkeep.archive.secrets import keys
from webkeep.archive.storage.folder import Folder
from webkeep.db import driver
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import CHUNK

_SQLITE = b"SQLite format 3\0"


def encrypt(path: Path, passphrase: str) -> None:
    folder = Folder(path)
    if not folder.draft_key.exists():
        with Archive(path, create=True) as archive:
            archive.recover()
    with folder.writing(), folder.alone(may_interrupt=False):
        folder.create()
        folder.make_private()
        if not folder.draft_key.exists():
            if Path(f"{folder.catalog}-wal").exists():
                raise ArchiveError(f"Another program has {path} open. Close it first.")
            folder.replace(folder.draft_key, [keys.wrapped(os.urandom(32), passphrase)], is_encrypted=False)
        folder.key = keys.unlock(folder.draft_key, passphrase)
        for derived in (folder.views, folder.draft_swap, *folder.spools.iterdir()):
            shutil.rmtree(derived, ignore_errors=True)
        for aside in folder.catalogs_set_aside():
            aside.unlink()
        for file in (
            *folder.warcs.glob("*.warc.gz"),
            folder.preferences,
            folder.mask_key_file,
            folder.traces,
        ):
            with suppress(FileNotFoundError):
                if not _starts_with(file, encryption.MAGIC):
                    folder.replace(file, _chunks_in(file))
        if _starts_with(folder.catalog, _SQLITE):
            _encrypt_catalog(folder, folder.key)
        folder.draft_key.rename(folder.key_file)


def change_passphrase(archive: Archive, passphrase: str) -> None:
    folder = archive.folder
    assert folder.key
    with folder.writing():
        folder.replace(folder.key_file, [keys.wrapped(folder.key, passphrase)], is_encrypted=False)


def _encrypt_catalog(folder: Folder, key: bytes) -> None:
    draft = folder.spools / folder.catalog.name
    draft.unlink(missing_ok=True)
    module = driver.driver(key)
    try:
        with closing(module.connect(str(folder.catalog), isolation_level=None)) as plain:
            plain.execute(f"ATTACH ? AS encrypted KEY {driver.key_literal(key)}", [str(draft)])
            plain.executescript(
                "PRAGMA encrypted.auto_vacuum=INCREMENTAL; SELECT sqlcipher_export('encrypted')"
            )
    except module.DatabaseError as error:
        raise ArchiveError(f"Cannot encrypt {folder.catalog}: {error}.") from None
    draft.replace(folder.catalog)


def _chunks_in(path: Path) -> Iterator[bytes]:
    """The file is closed after the last, since Windows does not replace one that is open."""
    with path.open("rb") as file:
        yield from iter(partial(file.read, CHUNK), b"")


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start
