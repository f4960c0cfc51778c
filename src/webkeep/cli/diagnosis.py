"""The checks of `webkeep doctor`. They contact no host, and leave nothing behind."""

import asyncio
import os
import shutil
import ssl
import sys
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import certifi

from webkeep.browser.chromium import DOWNLOAD, start_first
from webkeep.browser.failures import INSTALL, StartError, remedy_for
from webkeep.browser.programs import installed_browsers, may_use_sandbox
from webkeep.cli.output import for_the_shell
from webkeep.fetch.authorities import Authorities, check_ca_file
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_size
from webkeep.proxy.certificates import PinnedCertificate

_LEAST_ROOM = 1_000_000_000
_PAGE_PATIENCE = 60


class Level(StrEnum):
    OK = "OK"
    WARNING = "Warning"
    """A crawl works all the same."""
    PROBLEM = "Problem"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
    remedy: str = ""


def diagnose(archive: Address, browser_path: Path | None, ca_file: Path | None) -> Iterator[Finding]:
    yield from _browser(browser_path)
    yield _window(browser_path)
    yield from _certificates(ca_file)
    if not archive.is_database:
        yield _disk("the archive", Path(archive), "choose another folder with --archive")
    yield _disk("temporary files", Path(tempfile.gettempdir()), "name another folder in TMPDIR")


def _browser(named: Path | None) -> Iterator[Finding]:
    working, failures = asyncio.run(_first_to_work([named] if named else [*installed_browsers(), None]))
    if not working:
        remedy = remedy_for(failures)
        if remedy == INSTALL and not named:
            remedy += f" Or download one, as the first crawl would, with: `{for_the_shell(DOWNLOAD)}`"
        subject = "Sandbox" if any(each.lacks_sandbox for each in failures) else "Browser"
        yield Finding(Level.PROBLEM, subject, " ".join(map(str, failures)) or "None is installed.", remedy)
        return
    for failure in failures:
        yield Finding(Level.WARNING, "Browser", f"{failure} It will not be used.")
    yield Finding(Level.OK, "Browser", f"Crawls use {working}.")
    if may_use_sandbox():
        yield Finding(Level.OK, "Sandbox", "The browser runs pages in its sandbox.")
    else:
        text = "The browser runs pages without its sandbox, since webkeep is running as root."
        yield Finding(Level.WARNING, "Sandbox", text, "Run webkeep as an ordinary user.")


def _window(named: Path | None) -> Finding:
    opening = "'record' and 'login'"
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        remedy = "Run them on a desktop, or use 'record --proxy-only' and 'crawl --cookies'."
        return Finding(Level.WARNING, "Window", f"{opening} need a screen, and there is none here.", remedy)
    programs = [named] if named and "headless" not in named.name else installed_browsers(needs_window=True)
    working, failures = asyncio.run(_first_to_work(programs))
    if working:
        return Finding(Level.OK, "Window", f"{opening} use {working}.")
    text = " ".join([f"{opening} need a browser with a window, and none works.", *map(str, failures)])
    return Finding(Level.WARNING, "Window", text, remedy_for(failures))


async def _first_to_work(programs: Sequence[Path | None]) -> tuple[str, list[StartError]]:
    """Describes the browser that starts first, if it then runs a script in a page."""
    failures: list[StartError] = []
    if not (instance := await start_first(programs, PinnedCertificate(), failures)):
        return "", failures
    try:
        async with asyncio.timeout(_PAGE_PATIENCE):
            await (await instance.browser.new_page()).evaluate("0")
        return f"{instance.program or 'the downloaded browser'}, version {instance.browser.version}", failures
    except Exception as error:  # A dead driver raises plain Exception.
        program = instance.program or Path("The downloaded browser")
        return "", [
            *failures,
            StartError(program, "started, but showed no page", str(error).splitlines()[:1]),
        ]
    finally:
        await instance.close()


def _certificates(ca_file: Path | None) -> Iterator[Finding]:
    problems = list(_certificate_problems(ca_file))
    count = Authorities(ca_file, Path()).pem.count(b"-----BEGIN")
    if not count:
        problems.append(("No certificate authority is known.", "Install the Python package certifi again."))
    yield from (Finding(Level.PROBLEM, "Certificates", *each) for each in problems)
    if not problems:
        yield Finding(
            Level.OK, "Certificates", f"Sites are checked against {count_of(count, 'root certificate')}."
        )


def _certificate_problems(ca_file: Path | None) -> Iterator[tuple[str, str]]:
    if ca_file:
        try:
            check_ca_file(ca_file)
        except UsageError as error:
            yield str(error), ""
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            ssl.create_default_context(cafile=file)
        except OSError:
            yield (
                f"SSL_CERT_FILE names {file}, which holds no usable certificate.",
                "Name a PEM file, or unset it.",
            )
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        if not Path(folder).is_dir():
            yield f"SSL_CERT_DIR names {folder}, which is not a folder.", "Correct it, or unset it."
    # certifi's version is the date of its release, which cannot lie ahead.
    if (today := datetime.now(UTC).date()) < date(*map(int, certifi.__version__.split(".")[:3])):
        yield (
            f"The clock says {today}, which is in the past. Sites' certificates would be refused.",
            "Set the clock.",
        )


def _disk(purpose: str, folder: Path, alternative: str) -> Finding:
    folder = folder.absolute()
    nearest = next(each for each in (folder, *folder.parents, Path()) if os.path.lexists(each))
    try:
        with tempfile.TemporaryDirectory(dir=nearest) as trial:
            Path(trial, "trial").write_bytes(b"trial")
        free = shutil.disk_usage(nearest).free
    except OSError as error:
        text = f"{nearest} cannot be written, for {purpose} ({error.strerror})."
        return Finding(Level.PROBLEM, "Disk", text, f"Make that folder writable, or {alternative}.")
    text = f"{format_size(free)} are free for {purpose}, in {folder}."
    if free < _LEAST_ROOM:
        return Finding(Level.PROBLEM, "Disk", f"Only {text}", f"Make room, or {alternative}.")
    return Finding(Level.OK, "Disk", text)
