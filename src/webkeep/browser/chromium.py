"""Finds, starts and restarts the browser."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Browser, CDPSession, Error, Playwright, async_playwright

from webkeep.model.errors import NoBrowserError
from webkeep.proxy.certificates import PinnedCertificate

_ON_PATH = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "google-chrome-stable", "microsoft-edge"),
)
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")
_ON_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
_DOWNLOAD_PATIENCE = 600
_START_PATIENCE, _ANSWER_PATIENCE, _END_PATIENCE = 120, 30, 2
_VITAL = ("browser", "network.mojom.NetworkService", "storage.mojom.StorageService")
"""Chromium replaces the last two when they die, but without what the tabs had told them."""
_STARTS = 3
# Nothing may go round the gateway, not even to loopback. Nor may the browser call home.
_THROUGH_THE_GATEWAY = (
    *("--proxy-bypass-list=<-loopback>", "--disable-quic", "--disable-domain-reliability"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"),
)
_NO_WEBRTC_OR_LOOK_UPS = (
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_FLAGS = [
    *_THROUGH_THE_GATEWAY,
    *_NO_WEBRTC_OR_LOOK_UPS,
    # A new network process knows nothing of the tabs' gateways, and falls back on this, which is nowhere.
    "--proxy-server=no-gateway.invalid:1",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--mute-audio",
    # Or consent tools would hide their question, and what waits for its answer. The user agent says who asks.
    "--disable-blink-features=AutomationControlled",
    # A page lives for a moment here, so only code that is very hot repays being optimized.
    "--js-flags=--invocation-count-for-maglev=20000 --invocation-count-for-maglev-osr=5000"
    " --invocation-count-for-turbofan=100000 --invocation-count-for-osr=25000",
]
# The last such flag wins, so this one also names those of Playwright's that matter here.
_DISABLED_FEATURES = (
    "NetworkTimeServiceQuerying,OptimizationHints,AutofillServerCommunication,MediaRouter,DialMediaRouteProvider,"
    "Translate,HttpsUpgrades,PaintHolding,RenderDocument,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "LocalNetworkAccessChecks,HttpsFirstBalancedModeAutoEnable,PreconnectToSearch,AimEnabled,"
    "msForceBrowserSignIn,msEdgeUpdateLaunchServicesPreferredVersion"
)


class Instance:
    """One start of the browser. Once any of its vital processes has died, it is of no more use."""

    def __init__(self, playwright: Playwright, browser: Browser, devtools: CDPSession) -> None:
        self.browser = browser
        self.is_dead = False
        self._playwright = playwright
        self._devtools = devtools
        self._processes: dict[str, int] = {}

    async def check(self) -> bool:
        """Says whether it is as it was when last checked."""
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
        async with self._starting:
            for tries_left in reversed(range(_STARTS)):
                if self._instance and not self._instance.is_dead:
                    return self._instance
                await self.close()
                try:
                    self._instance = await self._start()
                except Exception as error:  # It may have been killed as it started.
                    if isinstance(error, NoBrowserError) or not tries_left:
                        raise _no_browser(error) from None
            assert self._instance
            return self._instance

    async def close(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            await instance.close()

    async def _start(self) -> Instance:
        async with asyncio.timeout(_START_PATIENCE):
            playwright = await async_playwright().start()
        try:
            browser = await self._launch(playwright)
            async with asyncio.timeout(_START_PATIENCE):
                instance = Instance(playwright, browser, await browser.new_browser_cdp_session())
        except BaseException:
            await _stop(playwright)
            raise
        await instance.check()
        return instance

    async def _launch(self, playwright: Playwright) -> Browser:
        path = self._path or installed_browser()
        trust = f"--ignore-certificate-errors-spki-list={self.certificate.key_digest}"
        flags = [*_FLAGS, f"--disable-features={_DISABLED_FEATURES}", trust]

        async def launch() -> Browser:
            try:
                async with asyncio.timeout(_START_PATIENCE):
                    return await playwright.chromium.launch(
                        executable_path=path,
                        args=flags,
                        chromium_sandbox=may_use_sandbox(),
                        handle_sigint=False,
                        handle_sigterm=False,
                    )
            except Error as error:
                _check_sandbox(error)
                raise

        if path is None:
            with suppress(Error):
                return await launch()
            if not await _download():
                raise _no_browser("none is installed, and none could be downloaded")
        return await launch()


async def _stop(playwright: Playwright) -> None:
    with suppress(Exception):
        async with asyncio.timeout(_END_PATIENCE):
            await playwright.stop()


def _no_browser(why: Exception | str) -> NoBrowserError:
    if isinstance(why, NoBrowserError):
        return why
    cause = _cause(why) if isinstance(why, Error) else str(why) or "it did not answer"
    return NoBrowserError(
        f"No browser could be started ({cause}). "
        "Install Chrome, Edge or Chromium, or name one with --browser-path."
    )


def window_command(
    program: Path, profile: Path, cache: Path, port: int, key_digest: str, is_offline: bool
) -> list[str]:
    """For a person. `--test-type` spares them a warning about the gateway's certificate."""
    return [
        str(program),
        *(f"--user-data-dir={profile}", f"--disk-cache-dir={cache}", "--disk-cache-size=100000000"),
        *(
            f"--proxy-server=127.0.0.1:{port}",
            f"--ignore-certificate-errors-spki-list={key_digest}",
            "--test-type",
        ),
        *_THROUGH_THE_GATEWAY,
        *(_NO_WEBRTC_OR_LOOK_UPS if is_offline else ()),
        "--disable-features=NetworkTimeServiceQuerying,OptimizationHints,AutofillServerCommunication,Prerender2,"
        "HttpsUpgrades,BackForwardCache",
        *_for_a_person(),
        "about:blank",
    ]


def login_command(program: Path, profile: Path, url: str) -> list[str]:
    quiet = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--test-type")
    return [str(program), f"--user-data-dir={profile}", *quiet, *_for_a_person(), url]


def _for_a_person() -> list[str]:
    flags = ["--disable-blink-features=AutomationControlled", "--no-first-run", "--no-default-browser-check"]
    return flags if may_use_sandbox() else [*flags, "--no-sandbox"]


def may_use_sandbox() -> bool:
    """Root cannot have one."""
    return not (hasattr(os, "geteuid") and os.geteuid() == 0)


def installed_browser(needs_window: bool = False) -> Path | None:
    places = [shutil.which(name) for name in _ON_PATH if not (needs_window and "headless" in name)]
    places += [f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _ON_MACOS]
    for variable in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"):
        places += [f"{os.environ[variable]}/{name}" for name in _ON_WINDOWS if variable in os.environ]
    return next((Path(place) for place in places if place and Path(place).is_file()), None)


async def _download() -> bool:
    command = [sys.executable, "-P", "-m", "playwright", "install", "--only-shell", "chromium"]
    process = await asyncio.create_subprocess_exec(
        *command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        async with asyncio.timeout(_DOWNLOAD_PATIENCE):
            return await process.wait() == 0
    except TimeoutError:
        return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()


def _check_sandbox(error: Error) -> None:
    """Raises if that is why the browser did not start."""
    if "sandboxing failed" in error.message:
        raise NoBrowserError(
            "This system does not allow the browser's sandbox. Allow user namespaces, or install Chrome, "
            "or on Debian the package chromium-sandbox."
        ) from None


def _cause(error: Error) -> str:
    return error.message.splitlines()[0].partition(": ")[2][:200]
