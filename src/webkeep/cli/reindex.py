"""The `reindex` command."""

from dataclasses import asdict

from typer import Exit

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson, Status
from webkeep.cli.output import print_json, say, warn
from webkeep.model.units import count_of


def reindex(archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """Rebuild the catalog from the WARC files.

    Example: webkeep reindex -a python-docs
    """
    from webkeep.archive.archive import Archive

    report = Archive.reindex(archive)
    for line in (*report.notes, *report.problems):
        warn(line)
    if as_json:
        print_json(asdict(report))
    else:
        say(f"Indexed {count_of(report.captures, 'capture')} from {count_of(report.files, 'WARC file')}.")
    raise Exit(Status.FAILED if report.problems else Status.DONE)
