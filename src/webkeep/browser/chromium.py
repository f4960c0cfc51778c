"""Finds, starts and restarts the browser."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright, async_playwright

from webkeep.browser.certificate import make_certificate
from webkeep.model.errors import NoBrowserError

_ON_PATH = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "google-chrome-stable", "microsoft-edge"),
)
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")
_ON_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
_DOWNLOAD_PATIENCE = 600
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
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--mute-audio",
]
# The last such flag wins, so this one also names those of Playwright's that matter here.
_DISABLED_FEATURES = (
    "NetworkTimeServiceQuerying,OptimizationHints,AutofillServerCommunication,MediaRouter,DialMediaRouteProvider,"
    "Translate,HttpsUpgrades,PaintHolding,RenderDocument,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "LocalNetworkAccessChecks,HttpsFirstBalancedModeAutoEnable,PreconnectToSearch,AimEnabled,"
    "msForceBrowserSignIn,msEdgeUpdateLaunchServicesPreferredVersion"
)


class Chromium:
    """It ends when its pipe to us closes, so it cannot outlive this process."""

    def __init__(self, path: Path | None) -> None:
        self.certificate = make_certificate()
        self._path = path
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()

    async def running(self) -> Browser:
        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                await self.close()
                self._playwright = await async_playwright().start()
                self._browser = await self._launch(self._playwright)
            return self._browser

    async def close(self) -> None:
        browser, playwright, self._browser, self._playwright = self._browser, self._playwright, None, None
        for step in (browser and browser.close, playwright and playwright.stop):
            with suppress(Exception):  # A dead driver raises plain Exception.
                if step:
                    await asyncio.wait_for(step(), 10)

    async def _launch(self, playwright: Playwright) -> Browser:
        path = self._path or installed_browser()
        trust = f"--ignore-certificate-errors-spki-list={self.certificate.key_digest}"
        for may_download in (path is None, False):
            try:
                return await playwright.chromium.launch(
                    executable_path=path,
                    args=[*_FLAGS, f"--disable-features={_DISABLED_FEATURES}", trust],
                    chromium_sandbox=may_use_sandbox(),
                    handle_sigint=False,
                    handle_sigterm=False,
                )
            except Error as error:
                check_sandbox(error)
                if not (may_download and await _download()):
                    why = "none is installed, and none could be downloaded" if may_download else _cause(error)
                    break
        raise NoBrowserError(
            f"No browser could be started ({why}). "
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
        *("--disable-blink-features=AutomationControlled", "--no-first-run", "--no-default-browser-check"),
        *(() if may_use_sandbox() else ["--no-sandbox"]),
        "about:blank",
    ]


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
        return await asyncio.wait_for(process.wait(), _DOWNLOAD_PATIENCE) == 0
    except TimeoutError:
        return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()


def check_sandbox(error: Error) -> None:
    """Raises if that is why the browser did not start."""
    if "sandboxing failed" in error.message:
        raise NoBrowserError(
            "This system does not allow the browser's sandbox. Allow user namespaces, or install Chrome, "
            "or on Debian the package chromium-sandbox."
        ) from None


def _cause(error: Error) -> str:
    return error.message.splitlines()[0].partition(": ")[2][:200]
