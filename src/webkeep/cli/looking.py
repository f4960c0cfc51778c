"""The commands that open a live page: `inspect` and `login`."""

import os
import sys
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webkeep.cli.common import AsJson, BrowserPath, CaFile, Proxy, Robots
from webkeep.cli.output import print_json, print_table, say, warn, write_output
from webkeep.model.errors import WebkeepError
from webkeep.model.settings import Settings
from webkeep.model.units import count_of

_SHOWN_SOURCE = 60


def inspect(
    url: Annotated[str, Argument(metavar="URL", help="The page.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to save the picture.")
    ] = Path("controls.png"),
    robots: Robots = Settings.robots,
    ca_file: CaFile = None,
    proxy: Proxy = None,
    browser_path: BrowserPath = None,
    as_json: AsJson = False,
) -> None:
    """List the buttons, menus and other controls on a live page, and outline them in a screenshot.

    Example: webkeep inspect example.org/prices
    """
    from webkeep.verify import inspection

    settings = Settings(robots=robots, ca_file=ca_file, proxy=proxy, browser_path=browser_path)
    rendering = inspection.inspect(url, settings)
    if rendering.screenshot is None:
        raise WebkeepError(
            f"Cannot inspect {rendering.url}: {rendering.problem or 'no screenshot could be taken'}."
        )
    rows, numbers = [], dict[str, int]()
    for control in rendering.controls:
        number = numbers[control.frame] = numbers.get(control.frame, 0) + 1
        handlers = [{"event": event, "source": source} for event, source in control.handlers]
        if as_json:
            named = {"number": number, "frame": control.frame, "element": control.tag, "label": control.label}
            actions = [each.in_words() for each in control.actions]
            print_json(named | {"handlers": handlers, "actions": actions})
        element = f"<{control.tag}> {control.label}" + " (in a frame)" * bool(control.frame)
        for index, (event, source) in enumerate(control.handlers):
            heading = ("", "") if index else (str(number), element)
            rows.append([*heading, event, " ".join(source.split())[:_SHOWN_SOURCE]])
    if rows and not as_json:
        print_table(["#", "CONTROL", "EVENT", "HANDLER"], rows, right=["#"])
    write_output(output, rendering.screenshot)
    warn(f"{count_of(len(rendering.controls), 'control')}, outlined in {output}")


def login(
    url: Annotated[str, Argument(metavar="URL", help="Where to sign in.")],
    name: Annotated[
        str | None,
        Option(metavar="NAME", help="The name to save the session under.", show_default="the host's name"),
    ] = None,
    browser_path: BrowserPath = None,
) -> None:
    """Sign in to a site in a window, and keep the session for 'crawl --login NAME'.

    Example: webkeep login members.example.org
    """
    from webkeep import urls
    from webkeep.browser.login import sign_in
    from webkeep.model.logins import path_of
    from webkeep.model.seed import Seed

    address = Seed.parse(url).url
    name = name or urls.hostname_of(address).replace(":", "-").strip("-")
    path_of(name)  # A bad name is refused before the user has signed in.
    is_done = threading.Event()
    threading.Thread(target=_wait_for_enter, args=[is_done], daemon=True).start()
    warn("Sign in in the window that opens. Then close it, or press Enter here.")
    session = sign_in(address, is_done, browser_path)
    if not (session.cookies or session.storage):
        raise WebkeepError("There is no session to save. Try again, and sign in before closing the window.")
    say(f"Saved the session in {session.save(name)}. Use it with: webkeep crawl URL --login {name}")


def _wait_for_enter(is_done: threading.Event) -> None:
    if os.read(sys.stdin.fileno(), 100):  # Unbuffered, or the interpreter could not exit while this waits.
        is_done.set()
