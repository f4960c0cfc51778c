"""The browser profile that belongs to an archive."""

import hashlib
import shutil
from pathlib import Path

import platformdirs

from webkeep.archive.storage.folder import Folder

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


def plain_profile(folder: Folder) -> Path:
    """Outside the archive, so that its cookies are not handed on with that."""
    name = hashlib.sha256(bytes(folder.root.resolve())).hexdigest()[:16]
    return platformdirs.user_data_path("webkeep") / "profiles" / name


def forget_history(profile: Path) -> None:
    """The archive is the history. The browser's own would keep the pages that were skipped or purged."""
    for pattern in _HISTORY:
        for path in profile.glob(pattern):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
