"""Lets the user sign in, in a window that nothing drives. Some providers refuse an automated browser."""

import asyncio
import re
import threading
from contextlib import suppress
from pathlib import Path

from webkeep.archive.storage.profile import scratch_folder
from webkeep.browser.devtools import DevTools
from webkeep.browser.failures import first_to_start
from webkeep.browser.flags import login_command
from webkeep.browser.programs import installed_browsers, is_snap
from webkeep.model.cookies import from_browser
from webkeep.model.logins import Login

_SOURCE = re.sub(r"(?m)^export ", "", (Path(__file__).parent / "page/storage.js").read_text("utf-8"))
_READ_STORAGE = f"(() => {{\n{_SOURCE}\nreturn readStorage();\n}})()"
_POLL = 0.2


def sign_in(url: str, is_done: threading.Event, browser_path: Path | None = None) -> Login:
    """Returns when the window is closed or `is_done` is set. Nothing is archived, and no password is seen."""

    async def start(program: Path) -> Login:
        with scratch_folder("webkeep-login-", is_snap(program)) as profile:
            return await _watch(login_command(program, profile, url), is_done)

    programs = [browser_path] if browser_path else installed_browsers(needs_window=True)
    return asyncio.run(first_to_start(programs, start, without_a_screen="--cookies"))


async def _watch(command: list[str], is_done: threading.Event) -> Login:
    tools, login = DevTools(command, lambda _: None), Login()
    try:
        while not (login.user_agent or tools.ended.is_set()):
            login.user_agent = (await tools.ask("Browser.getVersion")).get("userAgent", "")
        if not login.user_agent:
            raise await tools.failure()
        sessions: dict[str, str] = {}
        # A closed browser can no longer be asked, so the session is read all along.
        while not tools.ended.is_set():
            is_last = is_done.is_set()
            if not await _read(tools, sessions, login) or is_last:
                break
            await asyncio.sleep(_POLL)
        return login
    finally:
        await tools.close()


async def _read(tools: DevTools, sessions: dict[str, str], login: Login) -> bool:
    """False once its last tab has closed. On macOS the browser goes on without any."""
    if cookies := (await tools.ask("Storage.getCookies")).get("cookies"):
        login.cookies = list(map(from_browser, cookies))
    targets = (await tools.ask("Target.getTargets")).get("targetInfos", ())
    tabs = [each["targetId"] for each in targets if each["type"] == "page"]
    for tab in tabs:
        if tab not in sessions:
            attached = await tools.ask("Target.attachToTarget", targetId=tab, flatten=True)
            sessions[tab] = attached.get("sessionId", "")
        said = await tools.ask("Runtime.evaluate", sessions[tab], expression=_READ_STORAGE, awaitPromise=True)
        with suppress(LookupError):
            login.note_storage(said["result"]["value"])
    return bool(tabs or not sessions)
