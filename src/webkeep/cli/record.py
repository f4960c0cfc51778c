"""The `record` command."""

import os
import signal
from typing import Annotated

from typer import Argument, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, AllowPrivate, ArchivePath, BrowserPath, CaFile, Proxy
from webkeep.cli.output import command_line, say, warn
from webkeep.model.errors import UsageError
from webkeep.model.settings import Settings
from webkeep.model.units import count_of

_DEFAULT_PORT = 8280


def record(
    url: Annotated[str | None, Argument(metavar="URL", help="The page to open first.")] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    offline: Annotated[
        bool,
        Option("--offline", help="Browse the archive instead of the live web, at the pages' real addresses."),
    ] = False,
    proxy_only: Annotated[
        bool,
        Option("--proxy-only", help="Open no window, and act as a proxy for another browser or program."),
    ] = False,
    port: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=65535,
            help="The port to listen on, with --proxy-only.",
            show_default=str(_DEFAULT_PORT),
        ),
    ] = None,
    skip: Annotated[
        list[str] | None, Option(metavar="SITE", help="From now on, never record this host or pattern.")
    ] = None,
    unskip: Annotated[list[str] | None, Option(metavar="SITE", help="Undo a --skip.")] = None,
    pause: Annotated[
        bool | None,
        Option(
            "--pause/--resume",
            help="Pause or resume recording, without opening a window.",
            show_default=False,
        ),
    ] = None,
    allow_private: AllowPrivate = False,
    ca_file: CaFile = None,
    proxy: Proxy = None,
    browser_path: BrowserPath = None,
) -> None:
    """Browse as usual, and keep every page that you see.

    Example: webkeep record -a my-web --skip bank.example
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.storage.preferences import Preferences
    from webkeep.model.seed import Seed
    from webkeep.policy.filters import SitePatterns
    from webkeep.record.job import Recording

    if (port is not None and not proxy_only) or (url and proxy_only):
        raise UsageError("--port goes with --proxy-only, which opens no window and takes no URL.")
    SitePatterns(skip or ())
    start = url and Seed.parse(url).url + "".join(url.partition("#")[1:])
    settings = Settings(allow_private=allow_private, ca_file=ca_file, proxy=proxy, browser_path=browser_path)
    os.umask(0o077)
    with Archive(archive.folder("Recording"), create=not offline and pause is None) as opened:
        known = Preferences.of(opened.folder)
        named = dict.fromkeys([*known.skipped_sites, *(skip or ())])
        sites = tuple(each for each in named if each not in (unskip or ()))
        is_paused = known.is_paused if pause is None else pause
        if (sites, is_paused) != (known.skipped_sites, known.is_paused):
            Preferences.change(opened.folder, skipped_sites=sites, is_paused=is_paused)
        if sites:
            warn(f"Never recorded: {', '.join(sites)}")
        if pause is not None:
            say("Recording is paused." if pause else "Recording is resumed.")
            return
        port = (_DEFAULT_PORT if port is None else port) if proxy_only else None
        recording = Recording(opened, settings, warn, url=start, port=port, is_offline=offline)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: recording.stop())
        ending = "Press Ctrl-C" if proxy_only else "Close the window"
        warn(f"{'Browsing' if offline else 'Recording into'} {archive}. {ending} to end.")
        recorded = recording.run()
    say(f"Recorded {count_of(recorded.visits, 'visit')}.")
    for reason, times in recorded.left_out.most_common():
        say(f"  Not stored, since {reason}: {count_of(times, 'time')}")
    say(f"Read them with: {command_line(archive, 'serve', '--open')}")
