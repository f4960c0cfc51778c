"""The `export` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsDevice, AsJson, At, Digest, Force, Status
from webkeep.cli.filters import ByCollection, ByCrawl, ByDevice, BySite, ByStatus, ByType, ByUrl, Since, Until
from webkeep.cli.output import command_line, print_json, say, warn
from webkeep.model.address import Address
from webkeep.model.devices import PHONE
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.archive.captures import Selection
    from webkeep.curation.deposits import ExportSettings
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
    from webkeep.crawl.late_secrets import mask_leftovers
    from webkeep.export.mirror import export_mirror
    from webkeep.export.servers import PATHS

    with Archive(archive) as opened:
        mask_leftovers(opened, warn)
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


File = Annotated[Path, Argument(metavar="FILE", help="The file to write.")]
WithBlocked = Annotated[bool, Option("--with-blocked", help="Include what access rules block.")]


@app.command()
def wacz(
    file: File,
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
    sign: Annotated[
        bool, Option("--sign", help="Sign it with your key, which is made on first use.")
    ] = False,
    key: Annotated[Path | None, Option(metavar="FILE", help="Sign it with this ECDSA key instead.")] = None,
    digest: Digest = "sha256",
    with_blocked: WithBlocked = False,
    force: Force = False,
) -> None:
    """Write a WACZ file, for ReplayWeb.page and Browsertrix.

    Example: webkeep export wacz site.wacz --since 2024 --sign
    """
    from webkeep.curation.deposits import ExportSettings
    from webkeep.export.signatures import name_of, signing_key, usual_key_file

    signer = signing_key(key) if sign or key else None
    selection = _selection(url, site, status, media_type, since, until, crawl, collection, device)
    _write(file, archive, selection, ExportSettings("wacz", signer, digest, with_blocked), force)
    if signer:
        say(f"Signed with {name_of(signer.public_key())}, from {key or usual_key_file()}.")


@app.command()
def warc(
    file: File,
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
    digest: Digest = "sha256",
    with_blocked: WithBlocked = False,
    force: Force = False,
) -> None:
    """Write one WARC file that needs no other. It is compressed if its name ends in .gz.

    Example: webkeep export warc site.warc.gz --since 2024
    """
    from webkeep.curation.deposits import ExportSettings

    selection = _selection(url, site, status, media_type, since, until, crawl, collection, device)
    _write(file, archive, selection, ExportSettings("warc", None, digest, with_blocked), force)


def _selection(*filters: str | None) -> "Selection":
    """They come in the order of its fields."""
    from webkeep.archive.captures import Selection

    return Selection(**dict(zip(Selection.__dataclass_fields__, filters, strict=True)))


def _write(
    file: Path, archive: Address, selection: "Selection", settings: "ExportSettings", force: bool
) -> None:
    from webkeep.archive.archive import Archive
    from webkeep.crawl.late_secrets import mask_leftovers
    from webkeep.curation.core import Curation
    from webkeep.curation.deposits import export
    from webkeep.export.destination import new_file

    with Archive(archive) as opened, new_file(file, force) as output:
        mask_leftovers(opened, warn)
        report = export(Curation(opened), selection, output, file, settings)
    say(f"Wrote {count_of(report.captures, 'capture')} to {file}, {format_size(file.stat().st_size)}.")
    if report.decoded:
        say(f"  Decoded {count_of(report.decoded, 'file')} that other tools could not have read.")
    if report.private:
        warn(f"It holds {count_of(report.private, 'private capture')}, recorded or made with credentials.")
    for source in report.held_back:
        say(f"  Left out {source}, which its published collection keeps private. Export that with --crawl.")
    if report.withheld:
        say(f"  Access rules kept {count_of(report.withheld, 'capture')} out. --with-blocked includes them.")
