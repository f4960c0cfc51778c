"""Where the user's credentials may be sent, and how they are kept out of the archive."""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import lru_cache

from webkeep import urls
from webkeep.model.seed import Seed

MASK = b"[masked]"

_IMPERSONAL = re.compile(r"(accept(-\w+)?|user-agent|from|dnt|sec-[\w-]+|cache-control|pragma):", re.I)
_SECRET_NAME = re.compile(
    rb"auth|cookie|token|secret|key|pass|session|credential|jwt|signature", re.IGNORECASE
)
_SECRET_RECEIVED = re.compile(rb"\n(set-cookie2?)([ \t]*:[ \t]*(?:[^=;\r\n]*=)?)[^;\r\n]+", re.IGNORECASE)


class Credentials:
    """The user's headers and logins. All but plainly impersonal ones go to the seeds' hosts alone."""

    def __init__(self, seeds: Iterable[Seed], headers: Iterable[str], login: str | None = None) -> None:
        self._for_anyone = [header for header in headers if _IMPERSONAL.match(header)]
        personal = [header for header in headers if not _IMPERSONAL.match(header)]
        self._cookies = "; ".join(header[7:].strip() for header in personal if _is_cookie(header))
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
        return self._cookies if self._cookies and urls.origin_of(url) in self._logins else ""

    def values(self) -> list[str]:
        """Of the user's cookies and personal headers."""
        secret = [
            header.split()[-1] for header in self._personal if _is_secret(header.partition(":")[0].encode())
        ]
        return secret + re.findall(r"(?:sess|sid|auth|token)\w*=([^;]+)", self._cookies, re.IGNORECASE)

    def are_sent_to(self, url: str) -> bool:
        return bool(self.cookies_for(url)) or self.headers_for(url) != self._for_anyone


def mask_request(head: bytes) -> tuple[bytes, list[str]]:
    """The head without its secret values, and the names of the headers that had them."""
    lines = head.split(b"\r\n")
    names = []
    for index, line in enumerate(lines[1:], 1):
        if _is_secret(name := line.partition(b":")[0]):
            lines[index] = name + b": " + MASK
            names.append(name.decode(errors="replace"))
    return b"\r\n".join(lines), names


def mask_response(head: bytes) -> tuple[bytes, list[str]]:
    """As `mask_request`. A cookie keeps its name and attributes."""
    if b"set-cookie" not in head.lower():
        return head, []
    masked, count = _SECRET_RECEIVED.subn(rb"\n\1\2" + MASK, head)
    return masked, ["Set-Cookie"] if count else []


@lru_cache(maxsize=256)
def _is_secret(name: bytes) -> bool:
    return _SECRET_NAME.search(name) is not None


def _is_cookie(header: str) -> bool:
    return header.lower().startswith("cookie:")
