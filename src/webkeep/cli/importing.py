"""The `import` command."""

from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson, Status
from webkeep.cli.live import follow
from webkeep.cli.output import print_json, say, warn
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of

_LARGE = 50_000_000
_SUFFIXES = (".warc", ".arc", ".wacz")


def import_(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="WARC, ARC or WACZ files, or folders of them.")
    ],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    collection: Annotated[
        str | None, Option(metavar="NAME", help="Put the imported captures into this collection.")
    ] = None,
    unverified: Annotated[
        bool, Option("--unverified", help="Import a WACZ file even if its signature is not valid.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Copy WARC, ARC or WACZ files into an archive. The originals are not changed.

    Example: webkeep import site.warc.gz collection.wacz
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.ingest.importing import ImportReport
    from webkeep.curation.core import Curation
    from webkeep.curation.deposits import import_packages

    paths = [path for given in files for path in _files_in(given)]
    reports = []

    def tell(report: ImportReport) -> None:
        reports.append(report)
        for problem in report.problems + report.quirks:
            warn(f"{report.source}: {problem}.")
        if as_json:
            print_json(asdict(report))
        else:
            held = f", and {report.already_held:,} already there" if report.already_held else ""
            say(f"{report.source}: {count_of(report.captures, 'capture')} added{held}.")
            restored = (
                f"It included the settings, logs and verdicts of {count_of(len(report.crawls), 'crawl')}."
            )
            facts = {
                f"It is unaltered, and signed by {report.signer}.": report.signer,
                f"It is in the collection {report.collection}.": report.collection,
                restored: report.crawls,
            }
            for fact in filter(facts.get, facts):
                say(f"  {fact}")

    with Archive(archive, create=True) as opened, closing(Curation(opened)) as curation:
        is_large = sum(each.stat().st_size for each in paths) > _LARGE
        with curation.pages.updated_alongside() if is_large else nullcontext():
            unresolved = import_packages(curation, paths, tell, collection, unverified)
        follow(curation.pages.updates(), "Listing the pages")
    if unresolved:
        warn(f"{count_of(unresolved, 'revisit record')} cannot be shown until their originals are imported.")
    raise Exit(Status.FAILED if any(report.problems for report in reports) else Status.DONE)


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(f"There is no file {path}. Check the name.")
    if not path.is_dir():
        return [path]
    found = [each for each in path.rglob("*") if each.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
    if not found:
        raise UsageError(f"There is no WARC, ARC or WACZ file in {path}.")
    return sorted(found)
