"""Keeps passwords and session values out of bodies and addresses. `secrets` does the same for headers."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote

from webkeep.model.cookies import Cookie
from webkeep.model.logins import Login
from webkeep.policy.secrets import MASK, Credentials

_PASSWORD = (
    r"[\w.%\[\]$:-]{0,40}?(?:pass(?:w(?:or)?[dt]|phrase|code)|pwd|kennwort)[\w%\[\]-]{0,20}|pass|pw|t?otp"
)
_SESSION = r"(?:access|refresh|auth|id|session|api)[_-]?(?:token|key)|(?:client_?)?secret|session_?id|jwt"
# Not `token` alone, which often says which page of results is meant.
_CARD = r"[\w.%\[\]-]{0,40}?(?:(?:card|cc)(?:_|-|\[|%5B)?(?:number|num|no)|cv[cv]2?|csc)(?:\]|%5D)?"
_NAME = f"(?:{_PASSWORD}|{_SESSION}|{_CARD})".encode()
_CARD_NUMBER = re.compile(rb'(?<=[="\n])(?:2[2-7]|[3-6]\d)(?:(?:[ +-]|%20)?\d){12,14}(?=[&"\r]|$)')
_FIELDS = [
    re.compile(pattern % _NAME, re.IGNORECASE)
    for pattern in (
        rb"((?:^|&)%s=)([^&]+)",
        rb'("%s"\s*:\s*")((?:[^"\\]|\\.)++)',
        rb'(; name="%s"\r?\n\r?\n)([^\r\n]+)',
    )
]
_GRANTED = re.compile(r'"(\w{1,40})"\s*:\s*"([^"\\]{16,4000})"')
_NAMES_A_SESSION = re.compile(r"token|jwt|sess|auth|secret|key|sid$|login|remember", re.IGNORECASE)
_IS_UNGUESSABLE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s/:]\S{11,}").fullmatch
MOST_SEARCHED = 1 << 20


def mask_fields(body: bytes) -> bytes:
    """A request's body without the values of fields that are named as secrets."""
    for pattern in _FIELDS if body else ():
        body = pattern.sub(rb"\1" + MASK, body)
    return body


def secret_fields(body: bytes) -> list[bytes]:
    return [match[2] for pattern in _FIELDS for match in pattern.finditer(body[:MOST_SEARCHED])]


def mask_card_numbers(body: bytes) -> bytes:
    """Under any name. They are known by their check digit."""

    def masked(match: re.Match[bytes]) -> bytes:
        digits = [digit - ord("0") for digit in re.sub(rb"%20|\D", b"", match[0])][::-1]
        total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
        return match[0] if total % 10 else MASK

    return _CARD_NUMBER.sub(masked, body)


@dataclass(repr=False)
class Secrets:
    """Values that are known to be secret, under whatever name they turn up."""

    passwords: set[bytes] = field(default_factory=set)
    unguessable: set[bytes] = field(default_factory=set)
    """Those that could not stand in a page by chance, and so can be masked there too."""

    @classmethod
    def of(cls, login: Login, credentials: Credentials) -> "Secrets":
        secrets = cls()
        secrets.add_cookies(login.cookies)
        for value in credentials.values():
            secrets.add_session(value)
        for items in login.storage.values():
            for name, value in items.items():
                secrets.add_named(name, value)
        return secrets

    def __bool__(self) -> bool:
        return bool(self.passwords or self.unguessable)

    def add_password(self, password: str) -> None:
        self.passwords |= _spellings(password) if password else set()
        self.add_session(password)

    def add_session(self, value: str) -> None:
        if _IS_UNGUESSABLE(value):
            self.unguessable |= _spellings(value) | _spellings(unquote(value))

    def add_cookies(self, cookies: Iterable[Cookie]) -> None:
        """Not all of them: a user's id, say, may also be part of every page's address."""
        for cookie in cookies:
            if cookie.is_http_only or _NAMES_A_SESSION.search(cookie.name):
                self.add_session(cookie.value)

    def add_named(self, name: str, value: str) -> None:
        """A value that may be a session by its name, or may be JSON that holds some."""
        for each, held in [(name, value), *_GRANTED.findall(value)]:
            if _NAMES_A_SESSION.search(each):
                self.add_session(held)

    def out_of_page(self, content: bytes) -> bytes:
        for value in sorted(self.unguessable, key=len, reverse=True):
            content = content.replace(value, MASK)
        return content

    def out_of_request(self, sent: bytes) -> bytes:
        """A password counts only as a field's whole value, since it may be a common word."""
        for value in self.passwords:
            sent = re.sub(rb'(?<=[="\n])%s(?=[&"\r\s]|$)' % re.escape(value), MASK, sent)
        return self.out_of_page(sent)

    def out_of_url(self, url: str) -> str:
        return self.out_of_request(url.encode()).decode() if self else url


def _spellings(value: str) -> set[bytes]:
    escaped = (
        quote(value, safe="!'()*"),
        quote(value, safe=""),
        quote_plus(value, safe="*").replace("~", "%7E"),
    )
    in_json = json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]
    return {each.encode(errors="replace") for each in (value, *escaped, *in_json)}
