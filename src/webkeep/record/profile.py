"""Where the window keeps its logins and settings between recordings."""

import hashlib
import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from webkeep.archive.folder import Folder
from webkeep.model.errors import ArchiveError

_REMADE = ("Cache", "Crashpad", "Singleton", "BrowserMetrics", "component_crx", "Safe Browsing")


@contextmanager
def scratch_folder(prefix: str = "webkeep-") -> Iterator[Path]:
    """Private, and in memory where the system has such a place."""
    in_memory = next(
        (
            each
            for each in (os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm")
            if each and os.access(each, os.W_OK)
        ),
        None,
    )
    with tempfile.TemporaryDirectory(prefix=prefix, dir=in_memory, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def window_scratch(folder: Folder) -> Iterator[Path]:
    """For the one window of an archive. What a killed one left behind is removed."""
    prefix = f"webkeep-{_plain_profile(folder).name}-"
    with scratch_folder(prefix) as scratch:
        for stale in set(scratch.parent.glob(prefix + "*")) - {scratch}:
            shutil.rmtree(stale, ignore_errors=True)
        yield scratch


@contextmanager
def profile_of(folder: Folder, scratch: Path) -> Iterator[Path]:
    """An encrypted archive holds its own, since a profile has the browser's history."""
    if folder.key is None:
        _plain_profile(folder).mkdir(0o700, parents=True, exist_ok=True)
        yield _plain_profile(folder)
        return
    unpacked = scratch / "profile"
    unpacked.mkdir()
    if folder.profile.exists():
        try:
            with folder.open(folder.profile) as file, tarfile.open(fileobj=file, mode="r|gz") as package:
                package.extractall(unpacked)  # Only the key's holder can have made it.
        except (OSError, tarfile.TarError) as error:
            raise ArchiveError(f"Cannot read {folder.profile}: {error}. Delete it to start anew.") from None
    try:
        yield unpacked
    finally:
        _pack(unpacked, folder)


def take_in_profile(folder: Folder) -> None:
    """For an archive that has just been encrypted."""
    if _plain_profile(folder).is_dir():
        _pack(_plain_profile(folder), folder)
        shutil.rmtree(_plain_profile(folder))


def _plain_profile(folder: Folder) -> Path:
    """Outside the archive, so that its cookies are not handed on with that."""
    name = hashlib.sha256(bytes(folder.root.resolve())).hexdigest()[:16]
    return platformdirs.user_data_path("webkeep") / "profiles" / name


def _pack(profile: Path, folder: Folder) -> None:
    packed = io.BytesIO()
    with folder.writing():
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as package:
            package.add(
                profile, ".", filter=lambda each: None if any(name in each.name for name in _REMADE) else each
            )
        folder.replace(folder.profile, [packed.getvalue()])
