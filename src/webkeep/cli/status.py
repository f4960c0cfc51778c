"""The `status` command."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsCsv, AsJson
from webkeep.cli.filters import ByCrawl
from webkeep.cli.output import print_csv, print_json, print_table, say
from webkeep.model import clock
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.units import count_of, format_duration, format_size

if TYPE_CHECKING:
    from webkeep.archive.archive import Archive
    from webkeep.cluster.runs import Member
    from webkeep.frontier.history import CrawlRecord, History, Problem

Shown = Literal["dead", "failed", "partial", "skipped", "pending", "all", "new", "changed", "gone", "sent"]
_SENT_SHOWN = 20


def status(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    crawl: ByCrawl = None,
    show: Annotated[
        Shown | None,
        Option(
            help="List the latest crawl's URLs of one kind. 'all' is every missing or incomplete one, "
            "and 'sent' is its POST requests.",
            case_sensitive=False,
        ),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say what an archive holds, and how its crawls went.

    Example: webkeep status --show dead --csv
    """
    from webkeep.archive.archive import Archive
    from webkeep.frontier.history import History
    from webkeep.status import current_crawls

    if as_csv and not show:
        raise UsageError("--csv needs a list of URLs. Add --show all.")
    with Archive(archive) as opened:
        history, crawls = History(opened.catalog), current_crawls(opened)
        chosen = [each for each in crawls if each.name == crawl or not crawl]
        if crawl and not chosen:
            raise UsageError(f"This archive has no crawl named '{crawl}'. Leave out --crawl to list them.")
        if not show:
            _print_overview(opened, history, chosen, as_json)
        elif chosen:
            _print_urls(history, chosen[-1], show, as_json, as_csv)
        else:
            raise WebkeepError("This archive has no record of a crawl.")


def _print_overview(
    archive: "Archive", history: "History", crawls: "list[CrawlRecord]", as_json: bool
) -> None:
    from webkeep.archive.metadata.collections import Collections
    from webkeep.archive.metadata.notes import Notes
    from webkeep.cli.reports import print_report, report_as_json
    from webkeep.frontier.entry import State
    from webkeep.model.settings import Settings
    from webkeep.status import cluster_runs, cluster_workers

    totals, workers = archive.totals(), cluster_workers(archive)
    if as_json:
        about = {"crawls": [report_as_json(history.report(crawl)) for crawl in crawls]}
        of_cluster = {} if workers is None else {"workers": [each._asdict() for each in workers]}
        print_json(totals._asdict() | about | of_cluster)
        return
    say(
        f"{archive.address}: {count_of(totals.captures, 'capture')} ({totals.revisits:,} deduplicated), "
        f"{format_size(totals.stored_bytes)} in {count_of(totals.files, 'WARC file')}"
    )
    if workers is not None:
        _print_workers(workers)
    if not crawls:
        return
    say()
    print_table(["CRAWL", "STARTED (UTC)", "STATE", "SEEDS"], map(_cells, crawls))
    latest = crawls[-1]
    say()
    say(f"Crawl {latest.name} is {latest.state}" + (f": {latest.reason}." if latest.reason else "."))
    print_report(report := history.report(latest))
    if latest.came_with:
        verdict = Collections(Notes(archive)).label_of(latest.name).verdict
        usual = json.loads(json.dumps(asdict(Settings())))
        unusual = [f"{name}={each}" for name, each in (latest.settings or {}).items() if each != usual[name]]
        say(
            f"  {'Settings':12}{' '.join(unusual) or ('the usual ones' if latest.settings else 'not stored')}"
        )
        say(f"It was imported with {latest.came_with}, where its verdict was: {verdict}")
        return
    if report.sent:
        say()
        with closing(history.problems(latest, [State.SENT])) as sent:
            _print_sent(islice(sent, _SENT_SHOWN))
        if sum(report.sent.values()) > _SENT_SHOWN:
            say("For the rest, add --show sent.")
    if (run := cluster_runs(archive).get(latest.id)) and run.next_round_in is not None:
        say(f"Its next round is due in {format_duration(run.next_round_in)}. 'webkeep stop' cancels it.")
    elif latest.reason:
        say("Run its command again to resume it.")


def _print_sent(requests: "Iterable[Problem]") -> None:
    rows = ([each.reason or "-", each.url, each.detail or "-", each.found_on or "-"] for each in requests)
    print_table(["METHOD", "URL", "CONTROL", "PAGE"], rows)


def _print_workers(workers: "list[Member]") -> None:
    say()
    if not workers:
        say("No worker is running. Start some with 'webkeep worker'.")
        return
    rows = (
        [
            *(each.name, each.health, "yes" if each.has_browser else "no", str(each.jobs)),
            *(f"{each.urls_per_second:,.1f}", format_size(round(each.bytes_per_second)), f"{each.urls:,}"),
        ]
        for each in workers
    )
    figures = ["JOBS", "URLS/S", "BYTES/S", "URLS"]
    print_table(["WORKER", "HEALTH", "BROWSER", *figures], rows, right=figures)


def _cells(crawl: "CrawlRecord") -> list[str]:
    more = f" and {len(crawl.seeds) - 1:,} more" if len(crawl.seeds) > 1 else ""
    started = f"{clock.to_datetime(crawl.started):%Y-%m-%d %H:%M}"
    return [crawl.name, started, crawl.state, crawl.seeds[0] + more]


def _print_urls(history: "History", crawl: "CrawlRecord", show: Shown, as_json: bool, as_csv: bool) -> None:
    from webkeep.frontier.entry import NOT_WHOLE, PENDING, Change, State
    from webkeep.frontier.history import Problem

    if show in ("new", "changed", "gone"):
        listed = history.changes(crawl, Change(show))
    else:
        groups = {"pending": PENDING, "all": NOT_WHOLE}
        listed = history.problems(crawl, groups.get(show) or [State(show)])
    if as_json:
        for each in listed:
            print_json(each._asdict())
    elif as_csv:
        print_csv(Problem._fields, (each._asdict() for each in listed))
    elif show == "sent":
        _print_sent(listed)
    else:
        rows = ([each.state, each.reason or "-", each.url, each.found_on or "-"] for each in listed)
        print_table(["STATE", "REASON", "URL", "FOUND ON"], rows)
