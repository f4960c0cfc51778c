"""The `status` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsCsv, AsJson
from webkeep.cli.output import print_csv, print_json, print_table, say
from webkeep.model import clock
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.archive.archive import Archive
    from webkeep.frontier.history import CrawlRecord, History

Shown = Literal["dead", "failed", "partial", "skipped", "pending", "all", "new", "changed", "gone"]


def status(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    crawl: Annotated[str | None, Option(metavar="NAME", help="A crawl other than the latest.")] = None,
    show: Annotated[
        Shown | None, Option(help="List the URLs that were not captured whole, or that changed.")
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say what an archive holds, and how its crawls went.

    Example: webkeep status --show dead --csv
    """
    from webkeep.archive.archive import Archive
    from webkeep.crawl.status import current_crawls
    from webkeep.frontier.history import History

    if as_csv and not show:
        raise UsageError("--csv is for a list of URLs. Add --show all.")
    with Archive(archive) as opened:
        history, crawls = History(opened.catalog), current_crawls(opened)
        chosen = [each for each in crawls if each.name == crawl or not crawl]
        if crawl and not chosen:
            raise UsageError(f"This archive has no crawl named '{crawl}'. Leave out --crawl to list them.")
        if not show:
            _print_overview(opened, archive, history, chosen, as_json)
        elif chosen:
            _print_urls(history, chosen[-1], show, as_json, as_csv)
        else:
            raise WebkeepError("This archive has no record of a crawl.")


def _print_overview(
    archive: "Archive", path: Path, history: "History", crawls: "list[CrawlRecord]", as_json: bool
) -> None:
    from webkeep.cli.reports import print_report, report_as_json

    totals = archive.totals()
    if as_json:
        print_json(totals._asdict() | {"crawls": [report_as_json(history.report(crawl)) for crawl in crawls]})
        return
    say(
        f"{path}: {count_of(totals.captures, 'capture')} ({totals.revisits:,} deduplicated), "
        f"{format_size(totals.stored_bytes)} in {count_of(totals.files, 'WARC file')}"
    )
    if not crawls:
        return
    say()
    print_table(["CRAWL", "STARTED (UTC)", "STATE", "SEEDS"], map(_cells, crawls))
    latest = crawls[-1]
    say()
    say(f"Crawl {latest.name} is {latest.state}" + (f": {latest.reason}." if latest.reason else "."))
    print_report(history.report(latest))
    if latest.reason:
        say("Run its command again to resume it.")


def _cells(crawl: "CrawlRecord") -> list[str]:
    more = f" and {len(crawl.seeds) - 1:,} more" if len(crawl.seeds) > 1 else ""
    return [
        crawl.name,
        f"{clock.to_datetime(crawl.started):%Y-%m-%d %H:%M}",
        crawl.state,
        crawl.seeds[0] + more,
    ]


def _print_urls(history: "History", crawl: "CrawlRecord", show: Shown, as_json: bool, as_csv: bool) -> None:
    from webkeep.frontier.entry import PENDING, Change, State
    from webkeep.frontier.history import Problem

    if show in ("new", "changed", "gone"):
        listed = history.changes(crawl, Change(show))
    else:
        groups = {"pending": PENDING, "all": tuple(state for state in State if state is not State.DONE)}
        listed = history.problems(crawl, groups.get(show) or [State(show)])
    if as_json:
        for each in listed:
            print_json(each._asdict())
    elif as_csv:
        print_csv(Problem._fields, (each._asdict() for each in listed))
    else:
        rows = ([each.state, each.reason or "-", each.url, each.found_on or "-"] for each in listed)
        print_table(["STATE", "REASON", "URL", "FOUND ON"], rows)
