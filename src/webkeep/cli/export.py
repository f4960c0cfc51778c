"""The `export` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsDevice, AsJson, At, Force, Status
from webkeep.cli.filters import ByCollection, ByCrawl, ByDevice, BySite, ByStatus, ByType, ByUrl, Since, Until
from webkeep.cli.output import command_line, print_json, say, warn
from webkeep.model.address import Address
from webkeep.model.devices import PHONE
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.export.mirror import MirrorReport, MirrorSettings

_MOST_PROBLEMS = 20

app = Typer(help="Take an archive elsewhere.\n\nExample: webkeep export mirror site")


@app.command()
def mirror(
    destination: Annotated[Path, Argument(metavar="DEST", help="The folder to write.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    start: Annotated[
        str | None, Option(metavar="URL", help="The start page.", show_default="the latest seed")
    ] = None,
    at: At = None,
    device: AsDevice = "desktop",
    sealed: Annotated[bool, Option("--sealed", help="Leave no link to the live web.")] = False,
    server_config: Annotated[
        Literal["nginx", "apache", "netlify", "cloudflare"] | None,
        Option(help="Write rules that keep the old URLs.", case_sensitive=False),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(metavar="URL", help="Where the mirror will be. Its feeds and sitemaps point there."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write plain files that any web server can host.

    Example: webkeep export mirror site --server-config nginx
    """
    from webkeep.export.mirror import MirrorSettings

    mark = PHONE if device == PHONE else None
    settings = MirrorSettings(
        start=start,
        at=at,
        device=mark,
        sealed=sealed,
        force=force,
        server_config=server_config,
        base_url=base_url,
    )
    report = write_mirror(archive, destination, settings, is_quiet=as_json)
    if as_json:
        print_json(asdict(report))
    raise Exit(Status.FAILED if report.has_lost_files else Status.DONE)


def write_mirror(
    archive: Address, destination: Path, settings: "MirrorSettings", is_quiet: bool
) -> "MirrorReport":
    from webkeep.archive.archive import Archive
    from webkeep.export.mirror import export_mirror
    from webkeep.export.servers import PATHS

    with Archive(archive) as opened:
        report = export_mirror(opened, destination, settings)
    for problem in report.problems[:_MOST_PROBLEMS]:
        warn(problem)
    if len(report.problems) > _MOST_PROBLEMS:
        warn(f"And {len(report.problems) - _MOST_PROBLEMS:,} more, which 'export mirror --json' lists.")
    if is_quiet:
        return report
    say(f"Wrote {count_of(report.files, 'file')}, {format_size(report.size)}, to {destination}")
    say(f"  Its index.html leads to the copy of {report.start}")
    if report.disabled_forms:
        say(f"  Disabled, with a notice: {count_of(report.disabled_forms, 'form')}.")
    if report.has_search:
        say("  The search box now searches the mirror.")
    if settings.server_config:
        say(f"  The server's rules are in {destination / PATHS[settings.server_config]}")
    say(f"Check it with: {command_line(archive, 'verify', '--mirror', str(destination))}")
    return report


def _file_command(kind: str, summary: str) -> None:
    example = f"webkeep export {kind} site.{'warc.gz' if kind == 'warc' else kind} --since 2024"

    @app.command(kind, help=f"{summary}\n\nExample: {example}")
    def command(
        file: Annotated[Path, Argument(metavar="FILE", help="The file to write.")],
        url: ByUrl = None,
        archive: ArchivePath = DEFAULT_ARCHIVE,
        site: BySite = None,
        status: ByStatus = None,
        media_type: ByType = None,
        since: Since = None,
        until: Until = None,
        crawl: ByCrawl = None,
        collection: ByCollection = None,
        device: ByDevice = None,
        force: Force = False,
    ) -> None:
        from webkeep.archive.archive import Archive
        from webkeep.archive.captures import Selection
        from webkeep.export.destination import new_file
        from webkeep.export.packages import write_package

        selection = Selection(
            url=url,
            host=site,
            status=status,
            media_type=media_type,
            since=since,
            until=until,
            crawl=crawl,
            collection=collection,
            device=device,
        )
        with Archive(archive) as opened, new_file(file, force) as output:
            count = write_package(opened, selection, kind, output, file)
        say(f"Wrote {count_of(count, 'capture')} to {file}, {format_size(file.stat().st_size)}.")


_file_command("wacz", "Write a WACZ file, for ReplayWeb.page and Browsertrix.")
_file_command("warc", "Write one WARC file that needs no other.")
