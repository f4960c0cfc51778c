"""Runs `webkeep record`, with a real window on a screen of its own, and works that window as a person would."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

from playwright.sync_api import TimeoutError as PlaywrightTimeout

from webkeep import Archive
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.storage.preferences import Preferences

from support.archives import WEBKEEP
from support.waiting import until


def visits_in(archive):
    with Archive(archive) as opened:
        log = Visits(opened)
        log.update()
        return log.latest()[::-1]


def pause(archive, is_paused):
    with Archive(archive) as opened:
        Preferences.change(opened.folder, is_paused=is_paused)


def steps(archive, site):
    return [
        (each.url.removeprefix(site.origin), each.came_from and each.came_from.removeprefix(site.origin))
        for each in visits_in(archive)
    ]


class Screen:
    def __init__(self):
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1000x700x24", "-nolisten", "tcp"]
        self._process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.name = ":" + self._process.stdout.readline().strip()

    def stop(self):
        self._process.terminate()
        self._process.communicate()


class Recorder:
    def __init__(self, archive, *options, **environment):
        self._log = archive.parent / f"said-{time.time_ns()}"
        home = {f"XDG_{name}_HOME": str(archive.parent / "home") for name in ("CONFIG", "DATA", "CACHE")}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*WEBKEEP, "record", "-a", archive, *map(str, options)],
                stdout=log,
                stderr=log,
                env=os.environ | home | environment,
            )

    @property
    def said(self):
        return self._log.read_text()

    def wait_for(self, holds):
        until(lambda: holds() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0, self.said
        assert "Traceback" not in self.said, self.said


class Window(Recorder):
    def __init__(self, playwright, screen, archive, *options):
        program, noted = archive.parent / "browser", archive.parent / "profile-path"
        noted.unlink(missing_ok=True)
        program.write_text(
            f'#!/bin/sh\nrm -f "${{1#*=}}/DevToolsActivePort"; printf %s "${{1#*=}}" > "{noted}"\n'
            f'exec "{shutil.which("chromium")}" "$@" --remote-debugging-port=0 --disable-gpu\n'
        )
        program.chmod(0o700)
        super().__init__(archive, "--browser-path", program, *options, DISPLAY=screen.name)
        self.wait_for(lambda: noted.exists() and noted.read_text())
        port = archive.parent / noted.read_text() / "DevToolsActivePort"
        self.wait_for(lambda: port.exists() and port.read_text())
        address = f"http://127.0.0.1:{port.read_text().split()[0]}"
        self.wait_for(lambda: self._attach(playwright, address))

    def _attach(self, playwright, address):
        """Playwright can miss a tab for good if it attaches during the tab's first navigation."""
        browser = playwright.connect_over_cdp(address)
        self.context = browser.contexts[0]
        with suppress(PlaywrightTimeout):
            self.tab = next(iter(self.context.pages), None) or self.context.wait_for_event(
                "page", timeout=5000
            )
            return True
        browser.close()  # This only disconnects.
        return False

    def new_tab(self, url):
        tab = self.context.new_page()
        tab.goto(url)
        return tab
