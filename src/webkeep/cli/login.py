"""The `login` command."""

import os
import sys
import threading
from typing import Annotated

from typer import Argument, Option

from webkeep.cli.common import BrowserPath
from webkeep.cli.output import say, warn
from webkeep.model.errors import WebkeepError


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
    if not session.is_given:
        raise WebkeepError("There is no session to save. Try again, and sign in before closing the window.")
    say(f"Saved the session in {session.save(name)}. Use it with: webkeep crawl URL --login {name}")


def _wait_for_enter(is_done: threading.Event) -> None:
    if os.read(sys.stdin.fileno(), 100):  # Unbuffered, or the interpreter could not exit while this waits.
        is_done.set()
