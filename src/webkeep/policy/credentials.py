"""Which values are evidently credentials. A name alone is seldom enough: `session_id=101` is a talk."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote

from webkeep.policy.fields import Field
from webkeep.policy.harm_words import words_of

DIGEST_PREFIX = "masked-"


class Role(Enum):
    """What a name says of its value."""

    PASSWORD = auto()
    """Or a one-time code or a card's number. It is secret however plain it looks."""
    TOKEN = auto()
    SESSION = auto()
    """A credential if it looks random."""
    GRANT = auto()
    """A credential only where someone is signing in. Elsewhere `token` says which results are meant."""


_ROLES = {
    Role.PASSWORD: r"""
        (?:.*\ )?\w*(?:pass\ ?(?:w(?:or)?[dt]|phrase|code)|pwd|kennwort|senha|contrase[ñn]a)
        \ ?(?:\d|confirm\w*|again|repeat\w*|old|new|hash|field|input|text|value)?
        | (?:.*\ )?(?:[th]?otp(?:\ (?:code|token|value))?|cv[cv]2?|csc|(?:card|cc)\ ?(?:number|num|no))
        | (?:.*\ )?(?:one\ time|verification|sms|mfa|2\ ?fa|two\ factor|security|recovery|backup)\ ?code
        | pass\d?|pw""",
    Role.TOKEN: r"""
        (?:.*\ )?(?:(?:access|refresh|auth|oauth|id|session|api|bearer|login|reset|remember|jwt)\ ?token
        |(?:api|secret|private|access|auth|session)\ ?key|client\ ?secret|jwt|authorization)""",
    Role.SESSION: r"(?:.*\ )?(?:\w*sess(?:ion)?\ ?id|sid|session|secret|auth)",
    Role.GRANT: r"(?:.*\ )?token|code|key|ticket|(?:auth|authorization|oob)\ ?code|code\ verifier",
}
_PATTERNS = {role: re.compile(pattern, re.VERBOSE) for role, pattern in _ROLES.items()}
_SESSION_COOKIE = re.compile(
    r"sess|\bsid\b|sid$|token|jwt|auth(?!or\b)|remember|logged in|identity|secret"
).search
_PLAIN_COOKIE = re.compile(
    r"[cx]srf|dpl|deploy|build|version|release|\b(?:last|recent|viewed|url|path|redirect|return|provider|state)\b"
).search
_SIGNING_IN = re.compile(
    r"\b(?:log ?in|sign ?(?:in|up)|o?auth2?|authori[sz]e|authenticate|sso|sessions?|token|callback|cb"
    r"|mfa|2 ?fa|otp|password|register|challenge|reset|verify|confirm|activate|invit\w+|magic|unsubscribe)\b"
).search
_BEFORE_A_TOKEN = re.compile(r"\b(?:reset|verify|confirm|activate|invit\w+|magic|login|token)\b").search
_NAMES_A_USER = re.compile(r"(?:^|[?&])(?:user|login|e-?mail|account)\w*=", re.IGNORECASE).search
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,10}|\w{0,7}").fullmatch
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE).search
_NO_TOKEN = re.compile(r"\s|^/|://|^[^@]+@[^@]+\.\w+$|[{}<>]").search
_ARGUMENT = re.compile(r"[?&#;]([^=&#?;]{1,80})=([^&#?;]+)")
_NO_PASSWORD = re.compile(r".{0,2}|true|false|yes|null|undefined|none|\[masked\]", re.IGNORECASE).fullmatch
_SHORTEST, _LONG, _LONGEST = 12, 16, 8000


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    words = words_of(unquote(name))
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def looks_random(value: str) -> bool:
    """Whether it could not stand in a page by chance. A slug such as `blue-widget-2024` could."""
    if not could_be_a_token(value, _SHORTEST):
        return False
    return bool(_UUID(value)) or not all(map(_WORD_OR_NUMBER, re.split(r"[-_.+|,:=]", value)))


def could_be_a_token(value: str, shortest: int = _LONG) -> bool:
    return shortest <= len(value) <= _LONGEST and not _NO_TOKEN(value) and DIGEST_PREFIX not in value


def is_token(field: Field, is_signing_in: bool = False) -> bool:
    role, value = role_of(field.name), unquote(field.value)
    if role is Role.TOKEN and could_be_a_token(value):
        return True
    return role is not None and (role is not Role.GRANT or is_signing_in) and looks_random(value)


def is_password(field: Field, is_signing_in: bool = False) -> bool:
    is_code = field.value.isdigit() and 4 <= len(field.value) <= 8
    if is_code and is_signing_in and (role_of(field.name) is Role.GRANT or field.name.lower() == "pin"):
        return True
    return role_of(field.name) is Role.PASSWORD and field.value.lower() not in ("true", "false")


def is_session_cookie(name: str, value: str) -> bool:
    words = words_of(name)
    is_named = _SESSION_COOKIE(words) and not _PLAIN_COOKIE(words)
    return bool(is_named) and (looks_random(value) or could_be_a_token(value, 24))


def may_be_a_session(name: str, value: str) -> bool:
    """Of a cookie that scripts may not read, but whose name says nothing."""
    return looks_random(value) and len(value) >= _LONG and not _PLAIN_COOKIE(words_of(name))


def is_for_signing_in(url: str) -> bool:
    path = re.sub(r"^\w+://[^/]*", "", re.split("[?#]", url)[0])
    return _SIGNING_IN(words_of(path[-200:])) is not None


def secrets_in_address(url: str, is_navigation: bool = False) -> Iterator[str]:
    """As they are spelt there."""
    fields = [Field(*match.groups()) for match in _ARGUMENT.finditer(url)]
    is_signing_in = is_for_signing_in(url)
    is_answer = {"code", "state"} <= {field.name for field in fields}  # As OAuth gives it.
    for field in fields:
        name, value = field
        is_granted = is_signing_in or (is_answer and name == "code")
        is_short_grant = is_granted and role_of(name) is Role.GRANT and _is_short_grant(value, is_answer)
        # A `pass` may be for the ski lift.
        is_typed = is_password(field) and not _NO_PASSWORD(value) and (name != "pass" or _NAMES_A_USER(url))
        if DIGEST_PREFIX not in value and (
            is_short_grant
            or is_typed
            or is_token(field, is_granted or (is_navigation and name in ("token", "code")))
        ):
            yield value
    for before, segment in pairwise(re.split("[?#]", url)[0].split("/")[-5:]) if is_signing_in else ():
        if len(segment) >= 20 and looks_random(segment) and _BEFORE_A_TOKEN(words_of(before)):
            yield segment


def _is_short_grant(value: str, is_answer: bool) -> bool:
    is_mixed = re.search(r"\d", value) and not all(map(_WORD_OR_NUMBER, re.split("[-_]", value)))
    return bool(is_mixed or (value.isdigit() and len(value) >= 6 and not is_answer))


def has_a_card_s_check_digit(number: bytes) -> bool:
    digits = [digit - ord("0") for digit in re.sub(rb"%20|\D", b"", number)][::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
