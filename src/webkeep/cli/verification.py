"""The commands that say whether a copy works: `verify` and `report`."""

import dataclasses
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsDevice, AsJson, BrowserPath, Status
from webkeep.cli.filters import ByCrawl
from webkeep.cli.output import command_line, print_json, say, warn, write_output
from webkeep.model.address import Address
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.settings import RobotsMode
from webkeep.model.units import count_of

if TYPE_CHECKING:
    from webkeep.model.verification import Verification

_PROGRESS_INTERVAL = 5
_NOTES = 5


def _patching(text: str, *names: str, **more: Any) -> Any:
    return Option(
        *names, help=text, rich_help_panel="For --patch (the defaults come from the latest crawl)", **more
    )


def verify(
    urls: Annotated[list[str] | None, Argument(metavar="URL", help="Check only these pages.")] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    crawl: ByCrawl = None,
    everything: Annotated[
        bool, Option("--all", help="Check every page, even if there are more than 300.")
    ] = False,
    again: Annotated[
        bool, Option("--again", help="Also check pages that have not changed since their last check.")
    ] = False,
    patch: Annotated[
        bool, Option("--patch", help="Fetch missing files from the live site, and check again.")
    ] = False,
    mirror: Annotated[Path | None, Option(metavar="DIR", help="Check an exported mirror instead.")] = None,
    device: AsDevice = "desktop",
    browser_path: BrowserPath = None,
    as_json: AsJson = False,
    robots: Annotated[
        RobotsMode | None,
        _patching(
            "Apply robots.txt to every file (obey), to pages only (pages), or not at all (ignore).",
            case_sensitive=False,
        ),
    ] = None,
    headers: Annotated[
        list[str] | None,
        _patching(
            "Send this header, written as 'Name: value', to the seeds' hosts.",
            "--header",
            "-H",
            metavar="TEXT",
        ),
    ] = None,
    login: Annotated[
        str | None, _patching("Use a session that 'webkeep login' saved.", metavar="NAME")
    ] = None,
    cookies: Annotated[
        Path | None, _patching("Use the cookies in a cookies.txt file from your browser.", metavar="FILE")
    ] = None,
    user: Annotated[
        str | None,
        _patching("Sign in with HTTP Basic authentication.", metavar="NAME:PASSWORD", envvar="WEBKEEP_USER"),
    ] = None,
    proxy: Annotated[str | None, _patching("An HTTP or SOCKS proxy.", metavar="URL")] = None,
    allow_private: Annotated[
        bool, _patching("Allow links and redirects into your local network.", "--allow-private")
    ] = False,
) -> None:
    """Check that the archive's files are intact, and that its pages work in a browser.

    Example: webkeep verify --patch
    """
    from webkeep.library import Library
    from webkeep.verify import job

    given = {
        "browser_path": browser_path,
        "robots": robots,
        "headers": headers,
        "login": login,
        "cookies": cookies,
        "user": user,
        "proxy": proxy,
        "allow_private": allow_private,
    }
    changes: dict[str, Any] = {name: value for name, value in given.items() if value}
    due = time.monotonic() + _PROGRESS_INTERVAL

    def on_page(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_INTERVAL
            warn(f"Made {done:,} of {count_of(total, 'check')}")

    if mirror and patch:
        raise UsageError("--patch cannot be used with --mirror. Patch the archive, and export it again.")
    if mirror and crawl:
        raise UsageError("--crawl cannot be used with --mirror. A mirror is checked as a whole.")
    if mirror:
        from webkeep.verify.mirror import verify_mirror

        found = verify_mirror(mirror, archive, urls or (), everything, browser_path, on_page)
    else:
        with Library(archive) as library:
            crawl = crawl and library.source_of(crawl)
            settings = dataclasses.replace(job.settings_of(library.archive, crawl), **changes)
        found = job.verify(
            archive,
            urls or (),
            crawl=crawl,
            everything=everything,
            patch=patch,
            again=again,
            as_a_phone=device == PHONE,
            settings=settings,
            on_page=on_page,
        )
    if as_json:
        pages = [page.as_json() | {"is_broken": page.is_broken} for page in found.pages]
        print_json(
            {
                "is_broken": found.is_broken,
                "verdict": found.verdict(_where(mirror)),
                **found.summary(),
                "pages": pages,
            }
        )
    else:
        _print(found, archive, patch, mirror)
    raise Exit(Status.FAILED if found.is_broken else Status.DONE)


def report(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")] = Path(
        "webkeep-report.html"
    ),
) -> None:
    """Write one HTML page: what was captured, what is broken, and what was skipped.

    Example: webkeep report -o report.html
    """
    from webkeep.archive.archive import Archive
    from webkeep.web.report import report_page

    with Archive(archive) as opened:
        page = report_page(opened)
    write_output(output, page.encode())
    say(f"Wrote {output}")


def _where(mirror: Path | None) -> str:
    return "" if mirror else " in replay"


def _print(found: "Verification", archive: Address, was_patched: bool, mirror: Path | None) -> None:
    from webkeep.cli.reports import print_findings
    from webkeep.verify.mirror import has_archive

    if not (found.is_broken or found.records):
        say("There is nothing to check: the archive is empty.")
        return
    for line in found.damage:
        say(f"Damaged: {line}")
    for url, found_on in found.lost.items():
        say(f"Lost: {url}" + (f", found on {found_on}" if found_on else ""))
    print_findings(found)
    notes = {url: why for page in found.pages for url, why in page.excused.items()}
    notes |= {
        error: "a script error that the live page may have had too"
        for page in found.pages
        for error in page.other_errors
    }
    for what, why in list(notes.items())[:_NOTES]:
        say(f"Note: {what[:200]}: {why}")
    if len(notes) > _NOTES:
        say(f"And {count_of(len(notes) - _NOTES, 'more note')}, which are not faults.")
    say(found.verdict(_where(mirror)))
    earlier = f", and {count_of(found.unchanged, 'earlier result')} could be reused" * bool(found.unchanged)
    say(f"{count_of(found.records, 'file' if mirror else 'record')} were checked{earlier}.")
    if mirror:
        if not has_archive(archive):
            say("The mirror was not compared with its archive. To do that, name the archive with --archive.")
        return
    say("Next:")
    if not was_patched and (found.lost or any(page.missing for page in found.pages)):
        say(f"  {command_line(archive, 'verify', '--patch')}  # fetch what is missing")
    say(f"  {command_line(archive, 'report')}  # the details, with pictures")
