"""The devices as which webkeep can ask for a page."""

import re
from typing import Literal, NamedTuple

from webkeep.model.version import VERSION

DeviceName = Literal["desktop", "phone"]
PHONE = "phone"
"""The `device` of a capture made as any phone. A desktop's is None."""
_OURS = f"(compatible; webkeep/{VERSION})"
_CHROME = 156
LANGUAGES = "en-US,en;q=0.9"
_BLINK = f"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{_CHROME}.0.0.0"


class Device(NamedTuple):
    name: str
    user_agent: str

    @property
    def mark(self) -> str | None:
        return None if self.name == "desktop" else PHONE


class Platform(NamedTuple):
    """What a browser of Chrome's family says of itself besides its user agent."""

    brands: tuple[tuple[str, str], ...]
    name: str
    is_mobile: bool


def platform_of(user_agent: str) -> Platform | None:
    """None for Safari, Firefox and whatever is no browser."""
    if not (chrome := re.search(r"Chrome/(\d{1,4})", user_agent)):
        return None
    systems = {"Android": "Android", "Windows": "Windows", "Macintosh": "macOS", "CrOS": "Chrome OS"}
    name = next((name for word, name in systems.items() if word in user_agent), "Linux")
    return Platform((("Chromium", chrome[1]), ("Not.A/Brand", "99")), name, "Mobile" in user_agent)


def client_hints(user_agent: str) -> tuple[str, ...]:
    if not (platform := platform_of(user_agent)):
        return ()
    return (
        "sec-ch-ua: " + ", ".join(f'"{name}";v="{version}"' for name, version in platform.brands),
        f"sec-ch-ua-mobile: ?{platform.is_mobile:d}",
        f'sec-ch-ua-platform: "{platform.name}"',
    )


class Screen(NamedTuple):
    width: int
    height: int
    density: int = 1
    is_dark: bool = False


DESKTOP_SCREEN, PHONE_SCREEN = Screen(1280, 720), Screen(390, 844)

DESKTOP = Device("desktop", f"Mozilla/5.0 (X11; Linux x86_64) {_BLINK} Safari/537.36 {_OURS}")
ANDROID = Device("android", f"Mozilla/5.0 (Linux; Android 10; K) {_BLINK} Mobile Safari/537.36 {_OURS}")
IPHONE = Device(
    "iphone",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko)"
    f" Version/26.0 Mobile/15E148 Safari/604.1 {_OURS}",
)


def phones(user_agent: str | None = None, crawler: str = "") -> list[Device]:
    """The phone with the user's user agent, or else our two, signed with the crawler's name."""
    if user_agent:
        return [phone_with(user_agent)]
    named = re.search(r"\(compatible;.*", crawler)
    signature = (
        named[0] if named else f"(compatible; {crawler})" if crawler and "Mozilla/" not in crawler else _OURS
    )
    return [each._replace(user_agent=each.user_agent.replace(_OURS, signature)) for each in (ANDROID, IPHONE)]


def phone_with(user_agent: str) -> Device:
    name = "iphone" if "iPhone" in user_agent else "android" if "Android" in user_agent else PHONE
    return Device(name, user_agent)


def mark_of(device: Device | None) -> str | None:
    return device.mark if device else None
