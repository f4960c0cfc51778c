"""The browsers that are installed on this machine."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_ON_PATH = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "google-chrome-stable", "microsoft-edge"),
)
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")
_ON_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
_SNAP_COMMAND = b"/snap/bin/chromium"


def installed_browsers(needs_window: bool = False) -> list[Path]:
    """In the order in which to try them. Snap's comes last, since it is confined and may be only a stub."""
    names = [name for name in _ON_PATH if not (needs_window and "headless" in name)]
    folders = list(filter(None, os.get_exec_path()))
    places = [shutil.which(name, path=folder) for name in names for folder in folders]
    for folder in ("/Applications", os.path.expanduser("~/Applications")):  # noqa: PTH111 (It never raises.)
        places += [f"{folder}/{name}.app/Contents/MacOS/{name}" for name in _ON_MACOS]
    for variable in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"):
        places += [f"{os.environ[variable]}/{name}" for name in _ON_WINDOWS if variable in os.environ]
    distinct: dict[Path, Path] = {}
    for path in map(Path, filter(os.path.isfile, filter(None, places))):
        distinct.setdefault(path.resolve(), path)
    return sorted(distinct.values(), key=is_snap)


def is_snap(program: Path) -> bool:
    """Snap's commands are links to `snap`. Ubuntu's `chromium-browser` is a script that runs one of them."""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(8192)
        return program.resolve().name == "snap" or (start.startswith(b"#!") and _SNAP_COMMAND in start)
    return False


def may_use_sandbox() -> bool:
    """Root cannot have one."""
    return not (hasattr(os, "geteuid") and os.geteuid() == 0)
