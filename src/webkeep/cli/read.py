"""The `list` and `show` commands."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsCsv, AsDevice, AsJson, At
from webkeep.cli.filters import ByCollection, ByCrawl, ByDevice, BySite, ByStatus, ByType, ByUrl, Since, Until
from webkeep.cli.output import command_line, print_csv, print_json, print_table, request_in_words, say, warn
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import WebkeepError
from webkeep.model.headers import Headers
from webkeep.model.units import format_size

if TYPE_CHECKING:
    from webkeep.archive.captures import Capture

_MOST_SHOWN = 50_000_000


def list_captures(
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
    limit: Annotated[int | None, Option(metavar="N", min=0, help="Print at most this many.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List captures.

    Example: webkeep list --type image --status 200 --csv
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.captures import Capture, Selection
    from webkeep.archive.metadata.collections import Collections
    from webkeep.archive.metadata.notes import Notes

    selection = Selection(
        url=url,
        host=site,
        status=status,
        media_type=media_type,
        since=since,
        until=until,
        crawl=crawl,
        device=device,
    )
    selection.conditions()  # A bad filter is refused before any heading is printed.
    with Archive(archive) as opened:
        if collection:
            selection = replace(selection, collection=Collections(Notes(opened)).named(collection).name)
        captures = opened.captures(selection, limit)
        rows = (capture._asdict() | {"time": clock.iso(capture.time)} for capture in captures)
        if as_json:
            for row in rows:
                print_json(row)
        elif as_csv:
            print_csv(Capture._fields, rows)
        else:
            headings = ["TIME (UTC)", "STATUS", "TYPE", "SIZE", "URL"]
            print_table(headings, map(_cells, captures), right=["SIZE"])


def show(
    url: Annotated[str, Argument(metavar="URL", help="The captured URL.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    at: At = None,
    device: AsDevice = "desktop",
    headers: Annotated[bool, Option("--headers", help="Print the headers instead.")] = False,
    raw: Annotated[bool, Option("--raw", help="Leave the body compressed, as it was sent.")] = False,
) -> None:
    """Print a capture's body or headers.

    Example: webkeep show https://example.org/logo.png > logo.png
    """
    from webkeep.archive.archive import Archive
    from webkeep.replay.matcher import Wanted
    from webkeep.restrictions.readable import readable

    with Archive(archive) as whole:
        opened, mark = readable(whole), PHONE if device == PHONE else None
        if held := whole.find(url, at, mark):
            opened.refuse_if_blocked(Wanted(held.url, clock.period(at) if at else None, device=mark))
        capture = opened.find(url, at, mark)
        if capture is None:
            raise WebkeepError(
                f"That URL is not in the archive. To see what it has, run: {command_line(archive, 'list')}"
            )
        head = opened.head(capture)
        if headers:
            _print([head], "")
            return
        if capture.location:
            warn(f"This capture redirects to {capture.location}")
        if capture.truncated:
            warn(f"This capture was cut short ({capture.truncated}).")
        _print(opened.payload(capture) if raw else opened.content(capture), Headers(head).get("content-type"))


def _cells(capture: "Capture") -> list[str]:
    when = f"{capture.date:%Y-%m-%d %H:%M:%S}"
    target = request_in_words(capture.method, capture.url, capture.device)
    return [when, str(capture.status), capture.media_type or "-", format_size(capture.size), target]


def _print(chunks: Iterable[bytes], content_type: str) -> None:
    """Exactly as it is to a file or a pipe, and as plain text to a terminal."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
        return
    from webkeep.extract.coding import read_up_to
    from webkeep.extract.document import Document

    content, _ = read_up_to(chunks, _MOST_SHOWN)
    _, text = Document("", content, content_type).decode()
    if "\0" in text or len(content) > _MOST_SHOWN:
        raise WebkeepError("This is not text for a terminal. Send it to a file, by adding: > FILE")
    say(text.replace("\r\n", "\n").rstrip("\n"))
