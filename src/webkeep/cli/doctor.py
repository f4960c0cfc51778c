"""The `doctor` command."""

from typer import Exit

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, BrowserPath, CaFile, Status
from webkeep.cli.output import say
from webkeep.model.units import count_of


def doctor(
    archive: ArchivePath = DEFAULT_ARCHIVE, browser_path: BrowserPath = None, ca_file: CaFile = None
) -> None:
    """Check this machine's browser, sandbox, certificates and disk, and say what to fix.

    Example: webkeep doctor
    """
    from webkeep.cli.diagnosis import Level, diagnose

    problems = 0
    for finding in diagnose(archive, browser_path, ca_file):
        say(f"{finding.level:<9}{finding.subject}: {finding.text}")
        for line in filter(None, finding.remedy.split("`")):  # A command to copy gets a line of its own.
            say(" " * 9 + line.strip())
        problems += finding.level is Level.PROBLEM
    say(
        f"\nFound {count_of(problems, 'problem')} to fix."
        if problems
        else "\nThis machine is ready to crawl."
    )
    if problems:
        raise Exit(Status.FAILED)
