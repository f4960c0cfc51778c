"""Which values are evidently credentials. A name alone is seldom enough: `session_id=101` is a talk."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import dropwhile
from urllib.parse import unquote

from webkeep.policy.fields import Field
from webkeep.policy.harm_words import words_of

DIGEST_PREFIX = "masked-"


class Role(Enum):
    """What a name says of its value."""

    PASSWORD = auto()
    """Or a one-time code or a card's number. It is secret however plain it looks."""
    TOKEN = auto()
    KEY = auto()
    """A credential if it looks random."""
    SESSION = auto()
    """Likewise, but in a page's data it may as well be a talk's id."""
    GRANT = auto()
    """A credential only where someone is signing in. Elsewhere `token` says which results are meant."""


_ROLES = {
    Role.PASSWORD: r"""
        (?!.*\b(?:policy|strength|length|hint|forgot|required|mode|type|label|placeholder|error|url|token|show)\b)
        (?: .*(?:pass\ ?(?:w(?:or)?[dt]|phrase|code)|pwd|kennwort|\bsenha|contrase[ñn]a|\b[th]?otp\b).*
        | (?:.*\ )?(?:cv[cv]2?|csc|(?:card|cc)\ ?(?:number|num|no))
        | (?:.*\ )?(?:one\ time|verification|confirmation|sms|mfa|2\ ?fa|two\ factor|security|recovery
            |backup)\ ?code
        | (?:(?:current|user|account|login|new|old|pass)\ )*(?:pass\d?|pw)(?:\ text)? )""",
    Role.TOKEN: r"""
        (?:.*\ )?(?:(?:access|refresh|auth|oauth|id|session|api|bearer|login|reset|remember|jwt|password|otp
        |confirmation|invitation|unlock)\ ?token|jwt|authorization)""",
    Role.KEY: r"""
        (?:.*\ )?(?:(?:api|secret|private|access|auth|session)\ ?key|secret(?:\ code)?|saml\ ?response
        |assertion|credential)""",
    Role.SESSION: r"(?:.*\ )?(?:\w*sess(?:ion)?\ ?id|sid|session|auth)",
    Role.GRANT: r"""
        (?:.*\ )?token|code|key|ticket|refresh|access|signature
        |(?:auth|authorization|oob)\ ?code|code\ verifier""",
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
    r"|mfa|2 ?fa|otp|password|register|challenge|reset|verify|confirm\w*|activate|invit\w+|magic"
    r"|unsubscribe|cas)\b"
).search
_BEFORE_A_TOKEN = re.compile(r"\b(?:reset|verify|confirm|activate|invit\w+|magic|login|token)\b").search
_NAMES_A_USER = re.compile(r"(?:^|[?&])(?:user|login|e-?mail|account)\w*=", re.IGNORECASE).search
_SHORT_PIECE = re.compile(r"\w{0,7}|\d{1,10}").fullmatch
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNSPEAKABLE = re.compile(
    r"[^aeiouy]{5}|^[^aeiouy]{3,}$|^[a-f]{12}|abcde|(?:[jqxz].*){3}", re.IGNORECASE
).search
_SEPARATOR = re.compile(r"[-_.+|,:=]")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE).search
_NO_TOKEN = re.compile(r"[^!-~]|^/|://|^[^@]+@[^@]+\.\w+$|[{}<>]").search
_ARGUMENT = re.compile(r"[?&#;]([^=&#?;]{1,80})=([^&#?;]+)")
_NO_PASSWORD = re.compile(r".{0,2}|true|false|yes|null|undefined|none|\[masked\]", re.IGNORECASE).fullmatch
_SHORTEST, _LONG, _LONGEST = 12, 16, 50_000
_LONGEST_WORD = 30


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    words = words_of(unquote(name))
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def looks_random(value: str) -> bool:
    """Whether it could not stand in a page by chance. A slug such as `blue-widget-2024` could."""
    if not could_be_a_token(value, _SHORTEST):
        return False
    return bool(_UUID(value)) or not all(map(_is_words_or_a_number, _SEPARATOR.split(value)))


def _is_words_or_a_number(piece: str) -> bool:
    """Words may be long, or joined as in `isAuthenticated`. Random letters can seldom be spoken."""
    if _SHORT_PIECE(piece):
        return True
    words = _WORD.findall(piece) if piece.isalpha() and len(piece) <= _LONGEST_WORD else []
    return bool(words) and len(piece) >= 3.5 * len(words) and not any(map(_UNSPEAKABLE, words))


def could_be_a_token(value: str, shortest: int = _LONG) -> bool:
    return shortest <= len(value) <= _LONGEST and not _NO_TOKEN(value) and DIGEST_PREFIX not in value


def is_token(field: Field, is_signing_in: bool = False) -> bool:
    role, value = role_of(field.name), unquote(field.value)
    is_granted = is_signing_in and role is Role.GRANT and field.name.lower().endswith("token")
    if (role is Role.TOKEN or is_granted) and could_be_a_token(value):
        return True
    return role is not None and (role is not Role.GRANT or is_signing_in) and looks_random(value)


def is_token_in_a_page(field: Field, is_signing_in: bool) -> bool:
    """Pages and their data also hold labels, examples and ids under such names."""
    role, value = role_of(field.name), unquote(field.value)
    if not is_token(field, is_signing_in) or (role is Role.SESSION and not is_signing_in):
        return False
    if role is Role.PASSWORD:
        return not value.isalpha()
    return looks_random(value) or len(_SEPARATOR.split(value)) == 1


def is_password(field: Field, is_signing_in: bool = False) -> bool:
    is_code = field.value.isdigit() and 4 <= len(field.value) <= 8
    if is_code and is_signing_in and (role_of(field.name) is Role.GRANT or field.name.lower() == "pin"):
        return True
    return role_of(field.name) is Role.PASSWORD and field.value.lower() not in ("true", "false")


def is_session_cookie(name: str, value: str) -> bool:
    words = words_of(name)
    is_named = _SESSION_COOKIE(words) and not _PLAIN_COOKIE(words)
    shortest = 24 if _SEPARATOR.search(value) else _LONG
    return bool(is_named) and (looks_random(value) or could_be_a_token(value, shortest))


def may_be_a_session(name: str, value: str) -> bool:
    """Of a cookie that scripts may not read, but whose name says nothing."""
    return looks_random(value) and len(value) >= _LONG and not _PLAIN_COOKIE(words_of(name))


def is_for_signing_in(url: str) -> bool:
    path = re.sub(r"^\w+://[^/]*", "", re.split("[?#]", url)[0])
    return _SIGNING_IN(words_of(path[-200:])) is not None


def secrets_in_address(url: str, is_navigation: bool = False, may_nest: bool = True) -> Iterator[str]:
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
        may_grant = is_granted or (is_navigation and name in ("token", "code"))
        if DIGEST_PREFIX not in value and (is_short_grant or is_typed or is_token(field, may_grant)):
            yield value
        elif "%3d" in value.lower() and may_nest:  # As in `?next=`.
            nested = secrets_in_address(unquote(value), may_nest=False)
            yield from (each for each in nested if could_be_a_token(each))
    segments = re.split("[?#]", url)[0].split("/")[-6:] if is_signing_in else []
    for segment in dropwhile(lambda each: not _BEFORE_A_TOKEN(words_of(each)), segments):
        if len(segment) >= 20 and looks_random(segment):
            yield segment


def _is_short_grant(value: str, is_answer: bool) -> bool:
    is_mixed = re.search(r"\d", value) and not all(map(_is_words_or_a_number, _SEPARATOR.split(value)))
    return bool(is_mixed or (value.isdigit() and len(value) >= 6 and not is_answer))


def has_a_card_s_check_digit(number: bytes) -> bool:
    digits = [digit - ord("0") for digit in re.sub(rb"%20|\D", b"", number)][::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
