"""Why a browser did not start, in its own words, and what the user can do about it."""

import re
import shlex
import textwrap
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from webkeep.model.errors import NoBrowserError

T = TypeVar("T")

INSTALL = "Install Chrome, Edge or Chromium, or name one with --browser-path."
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_PROFILE = "/etc/apparmor.d/webkeep-browser"
_NO_SANDBOX = re.compile(r"No usable sandbox|SUID sandbox helper|Failed to move to new namespace")
_NO_SCREEN = re.compile(r"Missing X server|cannot open display|Failed to connect to Wayland", re.IGNORECASE)
_NO_LIBRARY = re.compile(r"error while loading shared libraries|missing dependencies")
_NO_PROGRAM = re.compile(r"does not exist|cannot be run|snap to be installed")
_LOG_PREFIX = re.compile(r"^\[[^\]]*:[A-Z]+:[^\]]*\]")
_ROUTINE = re.compile(r":(INFO|WARNING|VERBOSE\d):|:ERROR:[^\]]*(dbus|bus\.cc|crashpad)")
_MOST_LINES, _MOST_CHARACTERS = 4, 400


class StartError(Exception):
    """One browser did not start. `what` is said of it, as in "ended with status 1"."""

    def __init__(self, program: Path, what: str, output: Iterable[str] = ()) -> None:
        lines = [line.strip() for line in output if line.strip() and not _ROUTINE.search(line)]
        # A stack trace follows a fatal error, and advice to do without the sandbox follows the lack of one.
        telling = [line.partition(" If ")[0] for line in lines if _NO_SANDBOX.search(line)]
        telling += [line for line in lines if ":FATAL:" in line]
        words = " ".join(_LOG_PREFIX.sub("", line) for line in telling[:1] or lines[-_MOST_LINES:])
        words = textwrap.shorten(words, _MOST_CHARACTERS, placeholder="...")
        super().__init__(f"{program} {what}" + (f', saying "{words}".' if words else "."))
        self.program = program
        self._all = " ".join([what, *lines])

    @property
    def lacks_sandbox(self) -> bool:
        return bool(_NO_SANDBOX.search(self._all))

    @property
    def lacks_screen(self) -> bool:
        return bool(_NO_SCREEN.search(self._all))

    @property
    def lacks_library(self) -> bool:
        return bool(_NO_LIBRARY.search(self._all))

    @property
    def is_lasting(self) -> bool:
        """Whether another try is sure to end in the same way."""
        return self.lacks_sandbox or self.lacks_library or bool(_NO_PROGRAM.search(self._all))


async def first_to_start(
    programs: Iterable[Path], start: Callable[[Path], Awaitable[T]], without_a_screen: str
) -> T:
    """Of browsers with a window. `without_a_screen` names the option that needs none."""
    failures = []
    for program in programs:
        try:
            return await start(program)
        except StartError as failure:
            if failure.lacks_screen:
                raise NoBrowserError(
                    f"{failure} A window needs a screen. Without one, use {without_a_screen}."
                ) from None
            failures.append(failure)
    raise no_browser(failures)


def no_browser(failures: Sequence[StartError], more: str = "") -> NoBrowserError:
    opening = "No browser could be started." if failures else "No browser was found."
    return NoBrowserError(" ".join(filter(None, [opening, *map(str, failures), more, remedy_for(failures)])))


def remedy_for(failures: Sequence[StartError]) -> str:
    if forbidden := next((each for each in failures if each.lacks_sandbox), None):
        return f"This system does not allow the browser's sandbox. {_sandbox_remedy(forbidden.program)}"
    if any(each.lacks_library for each in failures):
        return "Install Chrome or Chromium as a package of your system, which brings the libraries it needs."
    return INSTALL


def _sandbox_remedy(program: Path) -> str:
    if not (_APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_bytes().strip() == b"1"):
        return (
            "Allow user namespaces, or install Chrome, or on Debian the package chromium-sandbox. "
            "A container needs a seccomp profile that allows user namespaces."
        )
    # The folder of a downloaded browser has another number after each upgrade.
    pattern = re.sub(r"(?<=/chromium_headless_shell-)\d+", "*", program.resolve().as_posix())
    profile = f'abi <abi/4.0>, profile webkeep-browser "{pattern}" flags=(unconfined) {{ userns, }}'
    return (
        "AppArmor forbids it. Install Google Chrome's .deb package, or allow this one browser with: "
        f"`echo {shlex.quote(profile)} | sudo tee {_APPARMOR_PROFILE} "
        f"&& sudo apparmor_parser --replace {_APPARMOR_PROFILE}`"
    )
