"""How to crawl. `docs/crawling.md` explains each setting."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from webkeep.model.devices import DESKTOP
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_pattern

ScopeName = Literal["page", "prefix", "host", "domain"]
RobotsMode = Literal["obey", "pages", "ignore"]
BrowserMode = Literal["auto", "sample", "always", "never"]
MobileMode = Literal["auto", "always", "never", "only"]
Renditions = Literal["best", "all"]
ExploreMode = Literal["off", "normal", "deep"]
Division = Literal["host", "range", "url"]

USER_AGENT = DESKTOP.user_agent

_CHOICES = {
    "scope": ScopeName,
    "robots": RobotsMode,
    "browser": BrowserMode,
    "renditions": Renditions,
    "mobile": MobileMode,
    "divide": Division,
}
_POSITIVE = (
    *("connections", "timeout", "limit_rate", "warc_size", "every"),
    *("max_pages", "max_time", "max_size", "max_host_pages", "max_host_time"),
)
_LISTS = (
    "include",
    "exclude",
    "filters",
    "block_lists",
    "headers",
    "allow_post",
    "allow_link",
    "flows",
    "flow_on",
)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\x00-\x08\x0a-\x1f]*", re.ASCII)
_PROXY = re.compile(
    r"(?:(?:https?|socks4a?|socks5h?)://)?(?:\S*@)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?/?", re.I
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sizes are in bytes and times in seconds. None means no limit."""

    scope: ScopeName = "prefix"
    depth: int | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    filters: Sequence[str] = ()
    block_lists: Sequence[Path] = ()
    check_links: bool = False
    exclude_related: bool = False
    sitemaps: bool = True
    renditions: Renditions = "best"

    mobile: MobileMode = "auto"
    mobile_user_agent: str | None = None
    mobile_max_age: float = 7 * 86400

    reuse: bool = True
    due: bool = False
    every: float | None = None
    browser: BrowserMode = "auto"
    browser_path: Path | None = None
    check: bool = True

    explore: ExploreMode | None = None
    """None means normal, or off if the crawl is signed in."""
    allow_post: Sequence[str] = ()
    allow_link: Sequence[str] = ()
    flows: Sequence[Path] = ()
    flow_on: Sequence[str] = ()
    login: str | None = None
    cookies: Path | None = None
    user: str | None = field(default=None, repr=False)

    robots: RobotsMode = "pages"
    connections: int = 6
    max_rate: float = 25
    delay: float = 0
    limit_rate: int | None = None

    user_agent: str = USER_AGENT
    headers: Sequence[str] = field(default=(), repr=False)
    proxy: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    insecure: bool = False
    timeout: float = 30
    retries: int = 3
    retry_wait: float = 0.5

    max_pages: int | None = None
    max_time: float | None = None
    max_size: int | None = None
    max_tiles: int = 3000
    max_host_pages: int = 2_000_000
    max_host_time: float = 7 * 86400
    warc_size: int = 1_000_000_000
    divide: Division = "host"

    allow_private: bool = False
    keep_secrets: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in get_args(choices):
                raise UsageError(f"{_option(name)} must be one of: {', '.join(get_args(choices))}.")
        for name in ("depth", "max_tiles", "max_rate", "delay", "retries", "retry_wait", "mobile_max_age"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise UsageError(f"{_option(name)} must be zero or more.")
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{_option(name)} must be more than zero.")
        if self.explore not in (None, *get_args(ExploreMode)):
            raise UsageError(f"--explore must be one of: {', '.join(get_args(ExploreMode))}.")
        for name in _LISTS:
            if isinstance(getattr(self, name), str | Path):
                object.__setattr__(self, name, [getattr(self, name)])
        for name in ("flows", "block_lists"):
            object.__setattr__(self, name, list(map(Path, getattr(self, name))))
        if self.flows and self.browser == "never":
            raise UsageError("--flow needs a browser. Leave out --browser never.")
        if self.flow_on and not self.flows:
            raise UsageError("--flow-on says where to play a flow. Name one with --flow.")
        if self.user and ":" not in self.user:
            raise UsageError("--user must look like name:password.")
        for name in ("ca_file", "browser_path", "cookies"):
            if getattr(self, name):
                object.__setattr__(self, name, Path(getattr(self, name)))
        for pattern in (*self.include, *self.exclude, *self.allow_post, *self.allow_link, *self.flow_on):
            parse_pattern(pattern)
        check_user_agent(self.mobile_user_agent)
        # These messages leave the value out, since it may hold a password.
        if not all(map(_HEADER.fullmatch, (*self.headers, f"User-Agent:{self.user_agent}"))):
            raise UsageError("A header must be one line of the form 'Name: value'.")
        if self.proxy and not _PROXY.fullmatch(self.proxy):
            raise UsageError("--proxy must look like http://host:3128 or socks5h://user:password@host:1080.")

    def for_warcinfo(self) -> dict[str, str | None]:
        return {"robots": self.robots, "http-header-user-agent": self.user_agent}


def check_user_agent(text: str | None) -> str | None:
    if text and not (text.isprintable() and len(text) <= 1000):
        raise UsageError("A user agent must be one line, of at most 1,000 characters.")
    return (text or "").strip() or None


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
