"""The `quota`, `purge` and `pin` commands."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, confirm

from webkeep.cli.common import DEFAULT_ARCHIVE, SIZE, ArchivePath, AsJson
from webkeep.cli.output import print_json, print_table, say
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.purge.choice import Removal

_SHOWN = 20


def quota(
    limit: Annotated[
        str | None,
        Argument(metavar="LIMIT", help="A size such as 20GB, a share of the disk such as 10%, or none."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    when_full: Annotated[
        Literal["ask", "auto"] | None,
        Option(help="Pause storing, or purge what is worth least.", case_sensitive=False, show_default="ask"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how much room an archive may take.

    Example: webkeep quota 20GB --when-full auto
    """
    from webkeep.archive import space
    from webkeep.archive.archive import Archive
    from webkeep.archive.preferences import Preferences
    from webkeep.purge.job import make_room

    with Archive(archive) as opened:
        chosen, removed = Preferences.of(opened.folder), 0
        if limit or when_full:
            chosen = Preferences.change(
                opened.folder, quota=limit or chosen.quota, when_full=when_full or chosen.when_full
            )
            removed = make_room(opened)
        used, most = space.used(opened.folder, opened.catalog), chosen.limit(opened.folder)
    if as_json:
        print_json({"used": used, "quota": most, "when_full": chosen.when_full, "purged": removed})
        return
    if removed:
        say(f"Purged {count_of(removed, 'page')} to get within it.")
    if most is None:
        say(f"The archive takes {format_size(used)}, and has no quota.")
        return
    then = "the pages worth least are purged" if chosen.when_full == "auto" else "storing pauses"
    say(f"The archive takes {format_size(used)} of {format_size(most)}. When it is full, {then}.")
    if used > most:
        say("It is over that now, so nothing more is stored until you purge.")


def purge(
    patterns: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="Part of the URL. * stands for anything."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    sites: Annotated[
        list[str] | None, Option("--site", metavar="HOST", help="Only this host and its subdomains.")
    ] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Not stored or visited for so long, as 90d, or since a date.")
    ] = None,
    larger_than: Annotated[
        int | None, Option(help="Pages that are larger, with their parts.", **SIZE)
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do it without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Remove pages for good, after a preview.

    Example: webkeep purge --site example.org --older-than 90d
    """
    from webkeep.archive.archive import Archive
    from webkeep.purge import job
    from webkeep.purge.choice import Criteria, moment_of_age

    before = moment_of_age(older_than) if older_than else None
    criteria = Criteria(patterns=patterns or (), sites=sites or (), before=before, larger_than=larger_than)
    with Archive(archive) as opened:
        _preview(removal := job.preview(opened, criteria))
        if dry_run or not removal.captures:
            return
        if not (yes or sys.stdin.isatty()):
            raise UsageError("Nothing was purged. To go ahead without a terminal, pass --yes.")
        if yes or confirm("Purge these for good?"):
            say(f"Purged {count_of(len(job.purge(opened, criteria).captures), 'record')}.")


def _preview(removal: "Removal") -> None:
    largest = sorted(removal.versions, key=lambda each: -each.size)[:_SHOWN]
    if largest:
        rows = ([clock.iso(each.time)[:10], format_size(each.size), each.url] for each in largest)
        print_table(["STORED", "SIZE", "URL"], rows, right=["SIZE"])
    if len(removal.versions) > _SHOWN:
        say(f"And {len(removal.versions) - _SHOWN:,} smaller ones.")
    say(
        f"That frees about {format_size(removal.size)}." if removal.captures else "There is nothing to purge."
    )
    for why, staying in (
        ("they are pinned", removal.pinned),
        ("other pages need them", removal.still_needed),
    ):
        if staying:
            say(
                f"These stay, since {why}: {', '.join(staying[:3])}"
                + f" and {len(staying) - 3:,} more" * (len(staying) > 3)
            )


def pin(
    urls: Annotated[
        list[str] | None, Argument(metavar="URL", help="Without one, the pins are listed.")
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    undo: Annotated[bool, Option("--undo", help="Take the pins off.")] = False,
) -> None:
    """Keep pages through every purge.

    Example: webkeep pin https://example.org/recipe
    """
    from webkeep.archive import visits
    from webkeep.archive.archive import Archive

    with Archive(archive) as opened:
        if urls:
            visits.pin(opened, urls, not undo)
        log = visits.Visits(opened)
        log.update()
        say("\n".join(f"Pinned: {url}" for url in sorted(log.pinned())) or "No page is pinned.")
