"""The `stats` command."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsCsv, AsJson
from webkeep.cli.output import print_csv, print_json, print_table, say
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_duration, format_size

if TYPE_CHECKING:
    from webkeep.archive.views.statistics import Table

_ROWS = 7


def stats(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Print one whole table: days, sites, pages, paths, visits, space-by-site or space-by-type.",
        ),
    ] = None,
    trail: Annotated[str | None, Option(metavar="URL", help="Show the visits that led to this page.")] = None,
    visited: Annotated[
        str | None,
        Option(metavar="DATE", help="With --trail, use the page's last visit up to this date."),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show what you have visited, and what uses the disk space.

    Example: webkeep stats --table visits --csv
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.storage.preferences import Preferences
    from webkeep.archive.views.statistics import TABLES, Statistics, Table

    if table and table not in TABLES:
        raise UsageError(f"There is no table '{table}'. Choose from {', '.join(TABLES)}.")
    if visited and not trail:
        raise UsageError("--visited chooses the visit for --trail. Name a page with --trail too.")
    until = clock.period(visited)[1] if visited else clock.NEVER
    with Archive(archive) as opened:
        figures = Statistics(opened)
        pinned = figures.visits.pinned()
        if trail:
            visits = figures.visits.trail(trail, until)
            steps = [(clock.iso(each.time)[:19], each.url, each.title) for each in visits]
            _print(Table("Trail", ("time", "url", "title"), list(steps)), pinned, as_json, as_csv)
            return
        if table or as_csv:
            _print(figures.table(table or "visits"), pinned, as_json, as_csv)
            return
        totals, tables = figures.totals(), {name: figures.table(name, _ROWS) for name in TABLES}
        is_paused = Preferences.of(opened.folder).is_paused
    if as_json:
        named = {name: _named(each) for name, each in tables.items()}
        print_json(totals._asdict() | {"is_paused": is_paused, "tables": named})
        return
    if is_paused:
        say("Recording is paused, until 'webkeep record --resume'.")
    in_view = format_duration(totals.seconds_in_view)
    say(f"{count_of(totals.visits, 'visit')} to {count_of(totals.pages_visited, 'page')}, {in_view} in view.")
    used, growth = format_size(totals.bytes_on_disk), totals.growth_in_a_year
    say(f"{used} on disk, and about {format_size(growth)} more in a year." if growth else f"{used} on disk.")
    shared, packed = format_size(totals.saved_by_deduplication), format_size(totals.saved_by_compression)
    say(f"Deduplication saved {shared}, and compression {packed}.")
    for name, each in tables.items():
        if each.rows and name != "visits":
            say(f"\n{each.title}")
            _print(each, pinned, False, False)


def _named(table: "Table") -> list[dict[str, object]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def _print(table: "Table", pinned: set[str], as_json: bool, as_csv: bool) -> None:
    if as_csv:
        print_csv(table.columns, _named(table))
    elif as_json:
        for row in _named(table):
            print_json(row)
    else:
        rows = ([_shown(name, value, pinned) for name, value in row.items()] for row in _named(table))
        print_table([name.upper() for name in table.columns], rows, right=["VISITS", "SECONDS", "BYTES"])


def _shown(column: str, value: object, pinned: set[str]) -> str:
    if isinstance(value, int | float):
        return format_size(value) if column == "bytes" else f"{value:,.0f}"
    return f"{value} (pinned)" if column != "title" and value in pinned else str(value or "-")
