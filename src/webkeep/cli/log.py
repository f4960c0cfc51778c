"""The `log` command."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsCsv, AsJson
from webkeep.cli.filters import ByDevice, BySite, ByStatus, ByType, Since, Until
from webkeep.cli.output import command_line, print_csv, print_json, say, warn
from webkeep.model.errors import OutageError, UsageError, WebkeepError

if TYPE_CHECKING:
    from webkeep.archive.archive import Archive
    from webkeep.frontier.history import CrawlRecord
    from webkeep.frontier.log import LogLine

_POLL = 0.3


def log(
    crawl: Annotated[
        str | None,
        Argument(
            metavar="CRAWL", help="The crawl's name, as shown by 'webkeep status'. The default is the latest."
        ),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing new lines until the crawl ends.")
    ] = False,
    url: Annotated[
        str | None, Option(metavar="TEXT", help="Only URLs that contain this. * stands for anything.")
    ] = None,
    site: BySite = None,
    status: ByStatus = None,
    media_type: ByType = None,
    state: Annotated[
        Literal["done", "partial", "dead", "failed", "skipped"] | None,
        Option(help="Only URLs with this outcome.", case_sensitive=False),
    ] = None,
    rule: Annotated[
        str | None, Option(metavar="NAME", help="Only URLs that this rule skipped, such as scope or robots.")
    ] = None,
    since: Since = None,
    until: Until = None,
    device: ByDevice = None,
    kind: Annotated[
        Literal["text", "heritrix", "json"],
        Option("--format", help="The format of each line.", case_sensitive=False),
    ] = "text",
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Print a crawl's log, which has a line for each URL.

    Example: webkeep log --status 4xx,5xx --follow
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.captures import Selection
    from webkeep.frontier.log import line_filter
    from webkeep.status import current_crawls

    if len(kinds := {kind, *["json"] * as_json, *["csv"] * as_csv} - {"text"}) > 1:
        raise UsageError("Choose one of --format, --json and --csv.")
    selection = Selection(
        url=url, host=site, status=status, media_type=media_type, since=since, until=until, device=device
    )
    is_wanted = line_filter(selection, state, _rules_named(rule) if rule else ())
    with Archive(archive) as opened:
        chosen = [each for each in current_crawls(opened) if crawl in (None, each.name)]
        if crawl is not None and not chosen:
            raise UsageError(
                f"This archive has no crawl named '{crawl}'. 'webkeep status' lists them. "
                "To choose lines by their URL, pass --url."
            )
        if not chosen:
            raise WebkeepError("This archive has no record of a crawl.")
        _check_has_log(opened, chosen[-1])
        _print(filter(is_wanted, _lines(opened, chosen[-1], follow)), kinds.pop() if kinds else kind)


def _rules_named(text: str) -> list[str]:
    from webkeep.crawl.remedies import BY_RULE

    if named := [name for name in BY_RULE if f" {text.lower()}" in f" {name.lower()}"]:
        return named
    raise UsageError(
        f"There is no rule '{text}'. The rules are: {', '.join(sorted(BY_RULE, key=str.lower))}."
    )


def _check_has_log(archive: "Archive", crawl: "CrawlRecord") -> None:
    from webkeep.frontier.log import began_without_a_log, has_lines

    is_older = began_without_a_log(archive.catalog, crawl.id, crawl.seeds[0])
    if crawl.state == "running" or has_lines(archive.catalog, crawl.id):
        if is_older:
            warn(f"Crawl {crawl.name} began under an older webkeep. Its log starts where it was resumed.")
        return
    why = (
        "an older version of webkeep ran it"
        if is_older or crawl.totals
        else "it stopped before its first URL"
    )
    listing = command_line(archive.address, "status", "--crawl", crawl.name, "--show", "all")
    raise WebkeepError(f"Crawl {crawl.name} has no log, since {why}. See what it lacks with: {listing}")


def _lines(archive: "Archive", crawl: "CrawlRecord", follows: bool) -> "Iterator[LogLine]":
    from webkeep.frontier.log import LogReader
    from webkeep.status import current_crawls

    reader, is_out = LogReader(archive.catalog), False
    while True:
        try:
            # Asked first, so that the last lines are read after it has ended.
            goes_on = follows and any(
                each.id == crawl.id and each.state == "running" for each in current_crawls(archive)
            )
            while lines := reader.read(crawl.id):
                yield from lines
            if not goes_on:
                return
            is_out = False
        except OutageError as error:
            if not follows:
                raise
            if not is_out:
                warn(f"{error} Waiting for it.")
            is_out = True
        sys.stdout.flush()
        time.sleep(_POLL)


def _print(lines: "Iterable[LogLine]", kind: str) -> None:
    from webkeep.cli.log_formats import HEADING, as_heritrix, as_row, as_text
    from webkeep.frontier.log import LogLine

    if kind == "csv":
        print_csv(LogLine._fields, map(as_row, lines))
    elif kind == "json":
        for line in lines:
            print_json(as_row(line))
    else:
        if kind == "text":
            say(HEADING)
        for text in map(as_text if kind == "text" else as_heritrix, lines):
            say(text)
    sys.stdout.flush()  # Here a closed pipe ends the command quietly. At exit it would not.
