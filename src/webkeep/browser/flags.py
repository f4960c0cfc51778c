"""The command lines with which the browser is started: for a crawl, a recording and a sign-in."""

from pathlib import Path

from webkeep.browser.programs import may_use_sandbox

# Nothing may go round the gateway, not even to loopback. Nor may the browser call its maker.
_THROUGH_THE_GATEWAY = (
    *("--proxy-bypass-list=<-loopback>", "--disable-quic", "--disable-domain-reliability"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"),
)
_NO_WEBRTC_OR_LOOK_UPS = (
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_HEADLESS = [
    *_THROUGH_THE_GATEWAY,
    *_NO_WEBRTC_OR_LOOK_UPS,
    # A restarted network process forgets the tabs' gateways, and falls back on this dead end.
    "--proxy-server=no-gateway.invalid:1",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--mute-audio",
    # Consent tools hide their banner, and all that it guards, from an automated browser.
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


def headless_flags(key_digest: str) -> list[str]:
    return [*_HEADLESS, f"--disable-features={_DISABLED_FEATURES}", _trusting(key_digest)]


def window_command(
    program: Path, profile: Path, cache: Path, port: int, key_digest: str, is_offline: bool
) -> list[str]:
    """For a person. `--test-type` spares them a warning about the gateway's certificate."""
    return [
        str(program),
        *(f"--user-data-dir={profile}", f"--disk-cache-dir={cache}", "--disk-cache-size=100000000"),
        *(f"--proxy-server=127.0.0.1:{port}", _trusting(key_digest), "--test-type"),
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


def _trusting(key_digest: str) -> str:
    return f"--ignore-certificate-errors-spki-list={key_digest}"


def _for_a_person() -> list[str]:
    flags = ["--disable-blink-features=AutomationControlled", "--no-first-run", "--no-default-browser-check"]
    return flags if may_use_sandbox() else [*flags, "--no-sandbox"]
