"""The browser profile that belongs to an archive, where the window keeps its logins and settings."""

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

from webkeep.archive.storage.folder import Folder
from webkeep.model.errors import ArchiveError

WINDOW_LOCK = "window"
_HISTORY = (
    "segmentation_platform",
    "*/History*",
    "*/Favicons*",
    "*/Top Sites*",
    "*/Visited Links",
    "*/Shortcuts*",
    "*/Sessions*",
    "*/Network Action Predictor*",
    "*/Cache",
    "*/Code Cache",
    "*/Service Worker/CacheStorage",
)
_REMADE = ("Cache", "Crashpad", "Singleton", "BrowserMetrics", "component_crx", "Safe Browsing")


def plain_profile(folder: Folder, for_snap: bool = False) -> Path:
    """Outside the archive, so that its cookies are not handed on with that."""
    name = hashlib.sha256(bytes(folder.root.resolve())).hexdigest()[:16]
    return (_snap_folder() if for_snap else platformdirs.user_data_path("webkeep")) / "profiles" / name


def plain_profiles(folder: Folder) -> list[Path]:
    """Those that exist."""
    return [path for for_snap in (True, False) if (path := plain_profile(folder, for_snap)).is_dir()]


def _snap_folder() -> Path:
    """Snap's Chromium may use no hidden folder, has a /tmp of its own, and little else but this."""
    return Path("~/snap/chromium/common/webkeep").expanduser()


def forget_history(profile: Path) -> None:
    """The archive is the history. The browser's own would keep the pages that were skipped or purged."""
    for pattern in _HISTORY:
        for path in profile.glob(pattern):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


@contextmanager
def scratch_folder(prefix: str = "webkeep-", for_snap: bool = False) -> Iterator[Path]:
    """Private, and in memory where the system has such a place."""
    places = (runtime := os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm")
    parent = next((Path(each) for each in places if each and os.access(each, os.W_OK)), None)
    if for_snap:
        parent = parent / "snap.chromium" if runtime and parent == Path(runtime) else _snap_folder()
        parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def window_scratch(folder: Folder, for_snap: bool) -> Iterator[Path]:
    """A scratch folder for the archive's one window. Those of killed windows are removed."""
    prefix = f"webkeep-{plain_profile(folder).name}-"
    with scratch_folder(prefix, for_snap) as scratch:
        for stale in set(scratch.parent.glob(prefix + "*")) - {scratch}:
            shutil.rmtree(stale, ignore_errors=True)
        yield scratch


@contextmanager
def profile_of(folder: Folder, scratch: Path, for_snap: bool) -> Iterator[Path]:
    """The window's profile. An encrypted archive keeps it inside, since cookies reveal the history."""
    profile = scratch / "profile" if folder.key else plain_profile(folder, for_snap)
    profile.mkdir(0o700, parents=True, exist_ok=True)
    if folder.key and folder.profile.exists():
        _unpack(folder, profile)
    try:
        yield profile
    finally:
        forget_history(profile)
        if folder.key:
            _pack(profile, folder)


def take_in_profile(folder: Folder) -> None:
    """Moves the window's profile into an archive that has just been encrypted."""
    for profile in plain_profiles(folder):
        forget_history(profile)
        _pack(profile, folder)
        shutil.rmtree(profile)


def _pack(profile: Path, folder: Folder) -> None:
    def unless_remade(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if any(name in member.name for name in _REMADE) else member

    packed = io.BytesIO()
    with folder.writing():
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as package:
            package.add(profile, ".", filter=unless_remade)
        folder.replace(folder.profile, [packed.getvalue()])


def _unpack(folder: Folder, profile: Path) -> None:
    try:
        with folder.open(folder.profile) as file, tarfile.open(fileobj=file, mode="r|gz") as package:
            package.extractall(profile)  # Only the key's holder can have made it.
    except (OSError, tarfile.TarError) as error:
        raise ArchiveError(
            f"Cannot read {folder.profile}: {error}. Delete it, and a new one will be made."
        ) from None
