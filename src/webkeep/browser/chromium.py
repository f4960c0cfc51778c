"""Starts and restarts the browser."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Browser, CDPSession, Playwright, async_playwright

from webkeep.browser.failures import StartError, no_browser
from webkeep.browser.flags import headless_flags
from webkeep.browser.programs import installed_browsers, may_use_sandbox
from webkeep.proxy.certificates import PinnedCertificate

DOWNLOAD = (sys.executable, "-P", "-m", "playwright", "install", "--only-shell", "chromium")
_DOWNLOAD_PATIENCE = 600
_START_PATIENCE, _ANSWER_PATIENCE, _END_PATIENCE = 120, 30, 2
_VITAL = ("browser", "network.mojom.NetworkService", "storage.mojom.StorageService")
"""Chromium replaces the last two when they die, but without what the tabs had told them."""
_STARTS = 3
_CLEAN_UP_PATIENCE = 10
_ABSENT = "xecutable doesn't exist at"


class Instance:
    """One start of the browser. Once any of its vital processes has died, it is of no more use."""

    def __init__(
        self, program: Path | None, playwright: Playwright, browser: Browser, devtools: CDPSession
    ) -> None:
        self.program = program
        self.browser = browser
        self.is_dead = False
        self._playwright = playwright
        self._devtools = devtools
        self._processes: dict[str, int] = {}

    async def check(self) -> bool:
        """Says whether the browser answers, and still has the vital processes that it had before."""
        try:
            async with asyncio.timeout(_ANSWER_PATIENCE):
                said = {} if self.is_dead else await self._devtools.send("SystemInfo.getProcessInfo")
            now = {each["type"]: each["id"] for each in said["processInfo"] if each["type"] in _VITAL}
            self.is_dead |= not self._processes.items() <= now.items()
            self._processes = now | self._processes
        except Exception:  # A dead driver raises plain Exception.
            self.is_dead = True
        return not self.is_dead

    async def close(self) -> None:
        self.is_dead = True
        try:
            async with asyncio.timeout(_END_PATIENCE):
                await self.browser.close()
        except Exception as error:
            if isinstance(error, TimeoutError) and "browser" in self._processes:
                with suppress(OSError):
                    os.kill(self._processes["browser"], getattr(signal, "SIGKILL", signal.SIGTERM))
        await _stop(self._playwright)


class Chromium:
    """It ends when its pipe to us closes, so it cannot outlive this process."""

    def __init__(self, path: Path | None) -> None:
        self.certificate = PinnedCertificate()
        self._path = path
        self._instance: Instance | None = None
        self._starting = asyncio.Lock()

    async def running(self) -> Instance:
        """Raises NoBrowserError."""
        async with self._starting:
            if not self._instance or self._instance.is_dead:
                await self._close_instance()
                self._instance = await self._start_any()
            return self._instance

    async def close(self) -> None:
        """A start that was cancelled is first given time to stop its driver."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLEAN_UP_PATIENCE), self._starting:
                pass
        await self._close_instance()

    async def _close_instance(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            await instance.close()

    async def _start_any(self) -> Instance:
        failures: list[StartError] = []
        programs = [self._path] if self._path else [*installed_browsers(), None]
        if instance := await start_first(programs, self.certificate, failures):
            return instance
        if self._path or any(each.lacks_sandbox for each in failures):  # A download would fare no better.
            raise no_browser(failures)
        if problem := await _download():
            raise no_browser(failures, f"None could be downloaded ({problem}).")
        failures_since: list[StartError] = []
        if instance := await start_first([None], self.certificate, failures_since):
            return instance
        raise no_browser(list({each.program: each for each in failures + failures_since}.values()))


async def start_first(
    programs: Iterable[Path | None], certificate: PinnedCertificate, failures: list[StartError]
) -> Instance | None:
    """Adds each program that fails to `failures`. None stands for Playwright's downloaded browser."""
    for program in programs:
        for tries_left in reversed(range(_STARTS)):  # It may have been killed as it started.
            try:
                return await _start(program, certificate)
            except Exception as error:  # A dead driver raises plain Exception.
                if program is None and _ABSENT in str(error):
                    break
                if (failure := _failure_of(program, error)).is_lasting or not tries_left:
                    failures.append(failure)
                    break
    return None


async def _start(program: Path | None, certificate: PinnedCertificate) -> Instance:
    playwright = await _start_driver()
    try:
        async with asyncio.timeout(_START_PATIENCE):
            browser = await playwright.chromium.launch(
                executable_path=program,
                args=headless_flags(certificate.key_digest),
                chromium_sandbox=may_use_sandbox(),
                handle_sigint=False,
                handle_sigterm=False,
            )
            instance = Instance(program, playwright, browser, await browser.new_browser_cdp_session())
        await instance.check()
    except BaseException:
        await _stop(playwright)
        raise
    return instance


async def _start_driver() -> Playwright:
    """Cancelled halfway, it would leave a process that nothing can stop."""

    async def start() -> Playwright:
        async with asyncio.timeout(_START_PATIENCE):
            return await async_playwright().start()

    starting = asyncio.create_task(start())
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(Exception):
            await _stop(await starting)
        raise


async def _stop(playwright: Playwright) -> None:
    with suppress(Exception):
        async with asyncio.timeout(_END_PATIENCE):
            await playwright.stop()


def _failure_of(program: Path | None, error: Exception) -> StartError:
    """Playwright's message has the browser's command, output and status in its "Call log"."""
    message = str(error)
    launched = re.search(r"- <launching> (.*?) --", message)
    program = program or Path(launched[1] if launched else "The downloaded browser")
    if _ABSENT in message:
        return StartError(program, "does not exist")
    if code := re.search(r"spawn .*?\b(E[A-Z]+)\b", message):
        return StartError(program, f"cannot be run ({code[1]})")
    output = re.findall(r"- \[pid=\d+\]\[err\](.*)", message)
    if ending := re.search(r"exitCode=(\d+)|signal=(SIG\w+)", message):
        return StartError(program, f"ended with status {ending[1] or ending[2]}", output)
    if not message:
        return StartError(program, "did not answer")
    return StartError(program, "did not start", output or re.findall(r"\w.*[\w.]", message)[:3])


async def _download() -> str | None:
    """Says why it failed, if it did."""
    process = await asyncio.create_subprocess_exec(
        *DOWNLOAD, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    try:
        async with asyncio.timeout(_DOWNLOAD_PATIENCE):
            output, _ = await process.communicate()
    except TimeoutError:
        return "it took too long"
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    cause = re.search(r"Error: (.{1,200})", output.decode(errors="replace"))
    return None if process.returncode == 0 else cause[1].strip() if cause else "its installer failed"
