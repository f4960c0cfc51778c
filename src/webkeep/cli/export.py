"""The `export` commands."""

from collections.abc import Collection
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsDevice, AsJson, At, Digest, Force, Status
from webkeep.cli.filters import ByCollection, ByCrawl, ByDevice, BySite, ByStatus, ByType, ByUrl, Since, Until
from webkeep.cli.output import command_line, print_json, say, warn
from webkeep.model.address import Address
from webkeep.model.devices import PHONE
from webkeep.model.errors import WebkeepError
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.archive.archive import Archive
    from webkeep.archive.captures import Selection
    from webkeep.curation.deposits import ExportSettings
    from webkeep.export.mirror import MirrorReport, MirrorSettings

_MOST_PROBLEMS = 20
_MOST_NAMED = 5

WithPrivate = Annotated[
    bool, Option("--with-private", help="Include recordings, and crawls that used credentials.")
]

app = Typer(help="Export a mirror, a WACZ file or a WARC file.\n\nExample: webkeep export mirror site")


@app.command()
def mirror(
    destination: Annotated[Path, Argument(metavar="DEST", help="The folder to write.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    start: Annotated[
        str | None, Option(metavar="URL", help="The start page.", show_default="the latest seed")
    ] = None,
    at: At = None,
    device: AsDevice = "desktop",
    sealed: Annotated[
        bool,
        Option("--sealed", help="Send links that were not archived to a notice, instead of to the live web."),
    ] = False,
    server_config: Annotated[
        Literal["nginx", "apache", "netlify", "cloudflare"] | None,
        Option(
            help="Write rules for this web server, so that the site's old URLs keep working.",
            case_sensitive=False,
        ),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="The URL at which you will host the mirror. Its feeds and sitemaps point there.",
        ),
    ] = None,
    all_sites: Annotated[
        bool, Option("--all-sites", help="Include the archive's other sites, even if nothing links to them.")
    ] = False,
    with_private: WithPrivate = False,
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
        with_private=with_private,
        all_sites=all_sites,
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
        warn_of_privacy(opened, destination, report.private, report.held_back)
    if report.other_sites:
        left_out = count_of(sum(report.other_sites.values()), "URL")
        warn(
            f"Left out {left_out} on {_some_of(report.other_sites)}, since nothing in the mirror leads there."
            " To include other sites, use 'export mirror --all-sites'."
        )
    for problem in report.problems[:_MOST_PROBLEMS]:
        warn(problem)
    if len(report.problems) > _MOST_PROBLEMS:
        warn(f"And {len(report.problems) - _MOST_PROBLEMS:,} more, which 'export mirror --json' lists.")
    if is_quiet:
        return report
    say(f"Wrote {count_of(report.files, 'file')}, {format_size(report.size)}, to {destination}")
    say(f"  Its index.html leads to the copy of {report.start}")
    if report.disabled_forms:
        say(f"  Disabled {count_of(report.disabled_forms, 'form')} that cannot work in a mirror.")
    if report.has_search:
        say("  The search box now searches the mirror.")
    if settings.server_config:
        say(f"  The server's rules are in {destination / PATHS[settings.server_config]}")
    say(f"Check it with: {command_line(archive, 'verify', '--mirror', str(destination))}")
    return report


File = Annotated[Path, Argument(metavar="FILE", help="The file to write.")]
WithBlocked = Annotated[
    bool, Option("--with-blocked", help="Include captures that are taken down or under an embargo.")
]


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
    with_private: WithPrivate = False,
    force: Force = False,
) -> None:
    """Write a WACZ file, for ReplayWeb.page and Browsertrix.

    Example: webkeep export wacz site.wacz --since 2024 --sign
    """
    from webkeep.curation.deposits import ExportSettings
    from webkeep.export.signatures import name_of, signing_key, usual_key_file

    signer = signing_key(key) if sign or key else None
    selection = _selection(url, site, status, media_type, since, until, crawl, collection, device)
    settings = ExportSettings("wacz", signer, digest, with_blocked, with_private or None)
    _write(file, archive, selection, settings, force)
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
    with_private: WithPrivate = False,
    force: Force = False,
) -> None:
    """Write one self-contained WARC file. It is compressed if its name ends in .gz.

    Example: webkeep export warc site.warc.gz --since 2024
    """
    from webkeep.curation.deposits import ExportSettings

    selection = _selection(url, site, status, media_type, since, until, crawl, collection, device)
    settings = ExportSettings("warc", None, digest, with_blocked, with_private or None)
    _write(file, archive, selection, settings, force)


def _selection(*filters: str | None) -> "Selection":
    """The filters come in the order of Selection's fields."""
    from webkeep.archive.captures import Selection

    return Selection(**dict(zip(Selection.__dataclass_fields__, filters, strict=True)))


def _write(
    file: Path, archive: Address, selection: "Selection", settings: "ExportSettings", force: bool
) -> None:
    from webkeep.archive.archive import Archive
    from webkeep.curation.core import Curation
    from webkeep.curation.deposits import export
    from webkeep.export.choice import OnlyPrivateError
    from webkeep.export.destination import new_file

    with Archive(archive) as opened:
        try:
            with new_file(file, force) as output:
                report = export(Curation(opened), selection, output, file, settings, warn)
        except OnlyPrivateError as error:
            raise WebkeepError(f"{error} To export it, pass --with-private.") from None
        warn_of_privacy(opened, file, report.private, report.held_back)
    say(f"Wrote {count_of(report.captures, 'capture')} to {file}, {format_size(file.stat().st_size)}.")
    if report.decoded:
        say(f"  Decoded {count_of(report.decoded, 'file')} that other tools could not have read.")
    if report.withheld:
        say(
            f"  Left out {count_of(report.withheld, 'capture')} that access rules block. "
            "To include those, pass --with-blocked."
        )


def warn_of_privacy(archive: "Archive", export: Path, private: int, held_back: Collection[str]) -> None:
    if private:
        warn(f"{export} holds {count_of(private, 'private capture')}, recorded or made with credentials.")
    if held_back:
        warn(
            f"Left out as private: {_some_of(held_back)}."
            " To include recordings and signed-in crawls, export with --with-private."
        )
    if archive.folder.key:
        warn(f"The archive is encrypted, but {export} is not.")


def _some_of(names: Collection[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(islice(names, _MOST_NAMED)) + f" and {more:,} more" * (more > 0)
