"""Lets the user sign in, in a window of their own."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Error, sync_playwright

from webkeep.browser.chromium import check_sandbox, installed_browser, may_use_sandbox
from webkeep.model.cookies import from_browser
from webkeep.model.errors import NoBrowserError
from webkeep.model.logins import Login

_STORAGE = "() => [location.origin, {...localStorage}]"


def sign_in(url: str, is_done: threading.Event, browser_path: Path | None = None) -> Login:
    """Returns when the window is closed or `is_done` is set. Nothing is archived, and no password is seen."""
    login = Login()
    with sync_playwright() as playwright:
        try:
            path = browser_path or installed_browser(needs_window=True)
            browser = playwright.chromium.launch(
                executable_path=path, headless=False, chromium_sandbox=may_use_sandbox()
            )
        except Error as error:
            check_sandbox(error)
            has_screen = (
                os.name == "nt"
                or os.uname().sysname == "Darwin"
                or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
            )
            remedy = (
                "Install Chrome, Edge or Chromium."
                if has_screen
                else "It needs a screen. Without one, use --cookies."
            )
            raise NoBrowserError(f"No browser window could be opened. {remedy}") from None
        context = browser.new_context(no_viewport=True)
        with suppress(Error):  # The window then shows what is wrong.
            context.new_page().goto(url, wait_until="commit")
        # A closed browser can no longer be asked, so the session is read all along.
        while browser.is_connected() and context.pages:
            is_last = is_done.is_set()
            with suppress(Error):
                login.cookies = list(map(from_browser, context.cookies()))
                for page in context.pages:
                    with suppress(Error):
                        origin, items = page.evaluate(_STORAGE)
                        login.storage |= {origin: items} if items else {}
                context.pages[0].wait_for_timeout(0 if is_last else 200)
            if is_last:
                break
        with suppress(Error):
            login.cookies = list(map(from_browser, context.cookies())) or login.cookies
            browser.close()
    return login
