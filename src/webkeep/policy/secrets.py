"""Where the user's credentials may be sent, and how they are kept out of the archive."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from functools import lru_cache

from webkeep import urls
from webkeep.model.seed import Seed

MASK = b"[masked]"

_IMPERSONAL = re.compile(r"(accept(-\w+)?|user-agent|from|dnt|sec-[\w-]+|cache-control|pragma):", re.I)
_SECRET_NAME = re.compile(
    rb"auth|cookie|token|secret|key|pass|session|credential|jwt|signature", re.IGNORECASE
)
_COOKIE_RECEIVED = re.compile(rb"\n(set-cookie2?)([ \t]*:[ \t]*(?:[^=;\r\n]*=)?)[^;\r\n]+", re.IGNORECASE)
_IS_A_SETTING = re.compile(
    rb"(?i)(?![^=]*(?:id|sess|user|login|pin|code)\b)[^=]*=[ \t]*[\w.-]{1,5}"
).fullmatch
_TOKEN_RECEIVED = re.compile(
    rb"\n((?:[\w-]*-)?(?:authorization|(?:access|refresh|auth|session|id|user|security)-?token|jwt|session-id"
    rb"|api-?key)|(?:x-)?(?:token|auth))([ \t]*:[ \t]*)[^\r\n]+",
    re.IGNORECASE,
)
_MAY_HAVE_SECRETS = re.compile(rb"set-cookie|auth|token|jwt|session|api-?key").search
_SHORTEST_VALUE = 8


class Credentials:
    """The user's headers and logins. All but plainly impersonal ones go to the seeds' hosts alone."""

    def __init__(self, seeds: Iterable[Seed], headers: Sequence[str], login: str | None = None) -> None:
        self._for_anyone = [header for header in headers if _IMPERSONAL.match(header)]
        personal = [header for header in headers if not _IMPERSONAL.match(header)]
        self.cookie_header = "; ".join(header[7:].strip() for header in personal if _is_cookie(header))
        self._personal = [header for header in personal if not _is_cookie(header)]
        self._logins: dict[str, str | None] = {}
        for seed in seeds:
            # A move to https on the same host is as safe as the seed. A move from https is not.
            for origin in (urls.origin_of(seed.url), "https://" + urls.host_of(seed.url)):
                self._logins[origin] = seed.login or self._logins.get(origin) or login
        self._has_any = bool(self._personal) or any(self._logins.values())

    def headers_for(self, url: str) -> list[str]:
        if not self._has_any or (origin := urls.origin_of(url)) not in self._logins:
            return self._for_anyone
        login = self._logins[origin]
        basic = [f"Authorization: Basic {b64encode(login.encode()).decode()}"] if login else []
        return self._for_anyone + self._personal + basic

    def login_for(self, url: str) -> str | None:
        return self._logins.get(urls.origin_of(url))

    def cookies_for(self, url: str) -> str:
        """Apart from the other headers, since they must share one with the site's own cookies."""
        return self.cookie_header if self.cookie_header and urls.origin_of(url) in self._logins else ""

    def values(self) -> list[str]:
        """Of the user's personal headers and logins, as they are sent. A short one could be any word."""
        named = (header.partition(":") for header in self._personal)
        secret = [
            value.split()[-1] for name, _, value in named if is_secret_header(name.encode()) and value.strip()
        ]
        basic = [b64encode(login.encode()).decode() for login in self._logins.values() if login]
        return [value for value in (*secret, *basic) if len(value) >= _SHORTEST_VALUE]

    def header_names(self) -> list[str]:
        """Of the user's personal headers."""
        return [header.partition(":")[0] for header in self._personal] + ["Cookie"] * bool(self.cookie_header)

    def passwords(self) -> list[str]:
        return [login.partition(":")[2] for login in self._logins.values() if login]

    def are_sent_to(self, url: str) -> bool:
        return bool(self.cookies_for(url)) or self.headers_for(url) != self._for_anyone


def mask_request(head: bytes) -> tuple[bytes, list[str]]:
    """The head without its secret values, and the names of the headers that had them."""
    lines = head.split(b"\r\n")
    names = []
    for index, line in enumerate(lines[1:], 1):
        if is_secret_header(name := line.partition(b":")[0]):
            lines[index] = name + b": " + MASK
            names.append(name.decode(errors="replace"))
    return b"\r\n".join(lines), names


def mask_response(head: bytes, is_anonymous: bool = False) -> tuple[bytes, list[str]]:
    """As `mask_request`. A cookie keeps its name and attributes.

    What an anonymous visitor is given keeps its value too if that is a mere setting, such as `lang=fr`.
    """
    if not _MAY_HAVE_SECRETS(head.lower()):
        return head, []

    def masked(cookie: re.Match[bytes]) -> bytes:
        is_for_scripts = b"httponly" not in head[cookie.end() :].partition(b"\n")[0].lower()
        is_a_setting = _IS_A_SETTING(cookie[0]) and not _SECRET_NAME.search(cookie[2])
        return (
            cookie[0]
            if is_anonymous and is_for_scripts and is_a_setting
            else b"\n" + cookie[1] + cookie[2] + MASK
        )

    before, head = head, _COOKIE_RECEIVED.sub(masked, head)
    cookies = head != before
    names = [name.decode() for name, _ in _TOKEN_RECEIVED.findall(head)]
    return _TOKEN_RECEIVED.sub(rb"\n\1\2" + MASK, head), ["Set-Cookie"] * bool(cookies) + names


@lru_cache(maxsize=256)
def is_secret_header(name: bytes) -> bool:
    return _SECRET_NAME.search(name) is not None


def _is_cookie(header: str) -> bool:
    return header.lower().startswith("cookie:")
