"""The `quota`, `purge` and `pin` commands."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, confirm

from webkeep.cli.common import DEFAULT_ARCHIVE, SIZE, ArchivePath, AsJson
from webkeep.cli.output import print_json, print_table, say
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_size, parse_cutoff

if TYPE_CHECKING:
    from webkeep.purge.inventory import Version
    from webkeep.purge.removal import Removal

_SHOWN = 20


def quota(
    limit: Annotated[
        str | None,
        Argument(metavar="LIMIT", help="A size such as 20GB, a share of the disk such as 10%, or none."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    when_full: Annotated[
        Literal["ask", "auto"] | None,
        Option(
            help="ask pauses storing. auto deletes old versions, and then the least visited pages.",
            case_sensitive=False,
            show_default="ask",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how much disk space an archive may use.

    Example: webkeep quota 20GB --when-full auto
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.storage import space
    from webkeep.archive.storage.preferences import Preferences
    from webkeep.purge.job import make_room
    from webkeep.purge.removal import Tally

    with Archive(archive) as opened:
        chosen, removed = Preferences.of(opened.folder), Tally()
        if limit or when_full:
            limit, when_full = limit or chosen.quota, when_full or chosen.when_full
            chosen = Preferences.change(opened.folder, quota=limit, when_full=when_full)
            removed = make_room(opened)
        used, most = space.used(opened.folder, opened.catalog), chosen.limit(opened.folder)
    if as_json:
        purged = removed.pages + removed.versions
        print_json({"used": used, "quota": most, "when_full": chosen.when_full, "purged": purged})
        return
    if removed:
        say(f"Purged {removed} to get within the quota.")
    if most is None:
        say(f"The archive takes {format_size(used)}, and has no quota.")
        return
    then = (
        "old versions and then the least visited pages are purged"
        if chosen.when_full == "auto"
        else "storing pauses"
    )
    say(f"The archive takes {format_size(used)} of {format_size(most)}. When it is full, {then}.")
    if used > most:
        say("It is over its quota now, so nothing more is stored until you purge.")


def purge(
    patterns: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="Only URLs that contain this text. * stands for anything."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    sites: Annotated[
        list[str] | None, Option("--site", metavar="HOST", help="Only this host and its subdomains.")
    ] = None,
    older_than: Annotated[
        str | None,
        Option(
            metavar="AGE",
            help="Only pages not stored or visited for this long (90d, 6w, 3mo, 1y), or since this date.",
        ),
    ] = None,
    larger_than: Annotated[
        int | None, Option(help="Only pages larger than this, counting their images and other files.", **SIZE)
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Purge without asking for confirmation.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List everything that would be purged, and delete nothing.")
    ] = False,
) -> None:
    """Remove pages for good, after a preview.

    Example: webkeep purge --site example.org --older-than 90d
    """
    from webkeep.archive.archive import Archive
    from webkeep.purge import job
    from webkeep.purge.choice import Criteria
    from webkeep.purge.removal import Previewed

    before = None if older_than is None else parse_cutoff(older_than)
    criteria = Criteria(patterns=patterns or (), sites=sites or (), before=before, larger_than=larger_than)
    with Archive(archive) as opened:
        removal = job.preview(opened, criteria, dry_run)
        if before is not None:
            say(f"Not stored or visited since {clock.iso(before)[:16].replace('T', ' ')} UTC:")
        _preview(removal, sys.maxsize if dry_run else _SHOWN)
        if dry_run or not removal.captures:
            return
        if not (yes or sys.stdin.isatty()):
            raise UsageError("Nothing was purged. To go ahead without a terminal, pass --yes.")
        if yes or confirm("Purge these for good?"):
            previewed = Previewed.of(removal)
            done = job.purge(opened, criteria, previewed)
            say(f"Purged {done.tally}." if done.captures else "Nothing was purged.")
            if not previewed.is_all_in(done):
                say("The rest has been pinned, used or changed since the preview, and was left alone.")


def _preview(removal: "Removal", most: int) -> None:
    versions: dict[str, list[Version]] = {}
    for version in removal.pages:
        versions.setdefault(version.url, []).append(version)
    if versions:
        rows = map(_row_of, list(versions.values())[:most])
        print_table(["STORED", "VERSIONS", "SIZE", "URL"], rows, right=["VERSIONS", "SIZE"])
        _say_rest(len(versions) - most)
    _list("These files will be deleted:", removal.files, most)
    losses = [f"{url} ({count_of(len(parts), 'file')})" for url, parts in removal.losses.items()]
    _list("These pages stay, but lose files that they load:", losses, most)
    _list("These stay, since they are pinned:", removal.pinned, most)
    _list("These stay, since pinned or other pages need them:", removal.still_needed, most)
    if removal.captures:
        say(f"That removes {removal.tally}, and frees about {format_size(removal.size)}.")
    else:
        say("There is nothing to purge.")


def _row_of(versions: "list[Version]") -> list[str]:
    """One crawl may store a page several times, as a desktop and as phones."""
    days = sorted({clock.iso(each.time)[:10] for each in versions})
    size = sum(part.size for part in {part for each in versions for part in each.needs})
    return [" to ".join(days[:1] + days[1:][-1:]), f"{len(versions):,}", format_size(size), versions[0].url]


def _list(heading: str, lines: Sequence[str], most: int) -> None:
    if lines:
        say(heading)
        for line in lines[:most]:
            say(f"  {line}")
        _say_rest(len(lines) - most)


def _say_rest(count: int) -> None:
    if count > 0:
        say(f"  And {count:,} more, which --dry-run lists.")


def pin(
    urls: Annotated[
        list[str] | None,
        Argument(metavar="URL", help="The pages to pin. Give none to list the pinned pages."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    undo: Annotated[bool, Option("--undo", help="Unpin these pages.")] = False,
) -> None:
    """Protect pages from being purged.

    Example: webkeep pin https://example.org/recipe
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.metadata import pins, visits

    with Archive(archive) as opened:
        if urls:
            pins.pin(opened, urls, not undo)
        log = visits.Visits(opened)
        log.update()
        for url in (pinned := sorted(log.pinned())):
            onward = pins.destinations(opened, url)
            say(f"Pinned: {url}" + (f", which leads to {', '.join(onward)}" if onward else ""))
        if not pinned:
            say("No page is pinned.")
