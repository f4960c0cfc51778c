"""Keeps credentials out of addresses and bodies. `secrets` does the same for headers.

A credential gives way to a keyed digest, the same wherever it stands. So addresses that differed still do,
and links still lead to their pages. Only in a request's body is it a plain mask, so that any sign-in matches.
"""

import hmac
import html
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from cachetools import FIFOCache

from webkeep.model.cookies import Cookie
from webkeep.model.exchange import Request
from webkeep.model.logins import Login
from webkeep.policy import credentials
from webkeep.policy.credentials import DIGEST_PREFIX, Role, looks_random
from webkeep.policy.fields import Field, compiled, fields_in, with_values_replaced
from webkeep.policy.secrets import MASK, Credentials

MOST_SEARCHED = 1 << 20
"""Bytes of a request's body. A recording stores no larger one."""

_DIGEST_SIZE = 16
_DIGEST = re.compile(rf"{DIGEST_PREFIX}[\da-f]{{{_DIGEST_SIZE}}}")
RUN = re.compile(rb"[\w-]{12,}")
_PIECE = re.compile(r"(?<==)[^&#?;]+|(?<=/)[^/?#;]{12,}")
_CARD_NUMBER = re.compile(
    rb'(?i)(?<!id=)(?<!id":)(?<!id":")(?<!id": )(?<=[="\n:> ])'
    rb'(?:2[2-7]|[3-6]\d)(?:(?:[ +-]|%20)?\d){12,17}(?=[&"\\\r,}<\s]|$)'
)
_IN_TEXT = r"""[^\s"'<>\\()]*"""
_ADDRESS_IN_TEXT = (
    rf"{_IN_TEXT}(?:[?&#;][\w.-]*(?:token|key|code|secret|sid|session_?id|sessid|jwt|pass\w*|pwd?|otp"
    r"|ticket|signature)=|token%3d"
    rf"|(?:reset|verify|confirm|activate|invit\w+|magic)[\w/-]*/[\w-]{{20}}){_IN_TEXT}"
)
_IN_A_FILE_S_ADDRESS = rb"""\.(?:m?js|css)\?[^\s"'<>]*%s|%s[^\s"'<>]*\.(?:m?js|css)\b"""
_AS_A_WHOLE_VALUE = rb"""(?:(?<=[="'\n>])|(?<=CDATA\[)|(:\s*))%s(?=[&"'\\\s<\],}]|$)"""
_MOST_TOKENS, _MOST_ORIGINALS, _MOST_PIECES = 300, 50_000, 8
_SHORTEST_IN_AN_ADDRESS = 6


class SecretKind(StrEnum):
    TOKEN = "token"
    PASSWORD = "password"
    PRESUMED = "presumed"
    """A token, until it turns out to be public."""
    PUBLIC = "public"
    ORIGINAL = "original"
    """Of a digest that has been handed out."""


class Secret(NamedTuple):
    kind: SecretKind
    value: str


class Secrets:
    """Values that are known to be secret, under whatever name they turn up."""

    def __init__(self, key: bytes, passwords: set[str] | None = None) -> None:
        self.news: deque[Secret] = deque(maxlen=_MOST_ORIGINALS)
        """What it has learnt, for whoever passes that on to other processes."""
        self._key = key
        self._passwords = set() if passwords is None else passwords
        self._given: set[str] = set()
        self._tokens: dict[str, SecretKind] = {}
        """The latest last. Some sites renew a token with every answer, so the oldest move to `_older`."""
        self._older: FIFOCache[bytes, None] = FIFOCache(_MOST_ORIGINALS)
        """The longest `RUN` of each, since one pass over a text finds any number of those."""
        self._inherited: frozenset[bytes] = frozenset()
        """In a copy, its original's `_older`. A plain set is much quicker to copy and to pickle."""
        self._public: set[str] = set()
        self._originals: FIFOCache[str, str] = FIFOCache(_MOST_ORIGINALS)

    @classmethod
    def of(cls, key: bytes, login: Login, given: Credentials, seeds: Iterable[str] = ()) -> "Secrets":
        secrets = cls(key)
        for seed in seeds:
            secrets.add_address(seed, is_navigation=True)
        secrets.add_cookies(login.cookies)
        secrets.add_cookie_header(given.cookie_header)
        for password in given.passwords():
            secrets.add(SecretKind.PASSWORD, password)
        for value in given.values():
            secrets.add(SecretKind.TOKEN, value)
        for name, value in login.items():
            secrets.add_cookie(name, value)
        secrets._given = {value for value, kind in secrets._tokens.items() if kind is SecretKind.TOKEN}
        secrets.news.clear()
        return secrets

    def copy(self) -> "Secrets":
        """With what masking needs, and no more."""
        other = Secrets(self._key, self._passwords.copy())
        other._given, other._tokens, other._public = self._given, self._tokens.copy(), self._public.copy()
        other._inherited = self._inherited.union(self._older)
        return other

    def add(self, kind: SecretKind, value: str) -> bool:
        """Says whether that is news."""
        if kind is SecretKind.ORIGINAL:
            is_new = self._remember(value)
        elif kind in (SecretKind.PASSWORD, SecretKind.PUBLIC):
            known = self._passwords if kind is SecretKind.PASSWORD else self._public
            is_new = bool(value) and value not in known
            known.update([value] * is_new)
            if kind is SecretKind.PUBLIC and self._tokens.get(value) is SecretKind.PRESUMED:
                del self._tokens[value]
        elif kind is SecretKind.PRESUMED and (
            value in self._public or self._tokens.get(value) is SecretKind.TOKEN
        ):
            is_new = False
        else:
            is_new = self._tokens.pop(value, None) is not kind
            self._tokens[value] = kind
            if len(self._tokens) > _MOST_TOKENS:
                self._set_aside(next(iter(self._tokens)))
        if is_new:
            self.news.append(Secret(kind, value))
        return is_new

    def take_news(self) -> list[Secret]:
        news = list(self.news)
        self.news.clear()
        return news

    def add_cookie(self, name: str, value: str, is_http_only: bool = False) -> None:
        """Not every one: a product's id, say, may also be part of its page's address."""
        value = unquote(value.strip().strip('"'))
        if credentials.is_session_cookie(name, value):
            self.add(SecretKind.TOKEN, value)
        elif is_http_only and credentials.may_be_a_session(name, value):
            self.add(SecretKind.PRESUMED, value)
        if value.startswith("{"):
            self.add_fields(value.encode(errors="replace"), is_signing_in=True)

    def add_cookies(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:
            self.add_cookie(cookie.name, cookie.value, cookie.is_http_only)

    def add_cookie_header(self, header: str) -> None:
        for name, _, value in (cookie.partition("=") for cookie in header.split(";")):
            self.add_cookie(name, value)

    def add_fields(self, body: bytes, is_signing_in: bool, is_a_page: bool = False) -> None:
        is_token = credentials.is_token_in_a_page if is_a_page else credentials.is_token
        for field in fields_in(body):
            field = field._replace(value=field.value.replace("\\/", "/"))
            if is_token(field, is_signing_in):
                self.add(SecretKind.TOKEN, unquote(field.value))

    def add_address(self, url: str, is_navigation: bool = False) -> None:
        for value in map(unquote, credentials.secrets_in_address(url, is_navigation)):
            if looks_random(value) or credentials.could_be_a_token(value):
                self.add(SecretKind.TOKEN, value)

    def add_addresses_in(self, text: bytes) -> None:
        for address in set(compiled(_ADDRESS_IN_TEXT).findall(text)):
            for value in map(unquote, credentials.secrets_in_address(address.decode("latin-1"))):
                if looks_random(value):
                    self.add(SecretKind.TOKEN, value)

    def note_public(self, url: str, text: bytes) -> None:
        """A presumed token in a page's path or a script's address is only an id, and so is public."""
        for value in [value for value, kind in self._tokens.items() if kind is SecretKind.PRESUMED]:
            spelt = re.escape(quote(value, safe="").encode())
            beside = (text[max(at.start() - 200, 0) : at.end() + 200] for at in re.finditer(spelt, text))
            in_a_file = re.compile(_IN_A_FILE_S_ADDRESS % (spelt, spelt))
            if value in re.split("[/?]", url.partition("?")[0]) or any(map(in_a_file.search, beside)):
                self.add(SecretKind.PUBLIC, value)

    def out_of_text(self, text: bytes) -> bytes:
        """Only what could not stand there by chance."""
        values = {*self._given, *self._tokens, *filter(looks_random, self._passwords.copy())}
        for value in sorted(values, key=len, reverse=True):
            for spelling in spellings_of(value):
                if spelling in text:
                    text = text.replace(spelling, self._digest(value).encode())

        def masked(run: re.Match[bytes]) -> bytes:
            is_secret = run[0] in self._older or run[0] in self._inherited
            return self._digest(run[0].decode()).encode() if is_secret else run[0]

        return RUN.sub(masked, text) if self._older or self._inherited else text

    def is_in(self, text: bytes) -> bool:
        return self.out_of_text(text) != text

    def out_of_url(self, url: str) -> str:
        url = self.out_of_text(url.encode(errors="surrogateescape")).decode(errors="surrogateescape")
        named = set(credentials.secrets_in_address(url))
        for nested in named - set(_PIECE.findall(url)):
            url = url.replace(quote(nested, safe=""), self._digest(unquote(nested)))
        typed = {each.decode() for password in self._passwords.copy() for each in spellings_of(password)}

        def masked(match: re.Match[str]) -> str:
            is_typed = match[0] in typed and len(match[0]) >= _SHORTEST_IN_AN_ADDRESS
            return self._digest(unquote(match[0])) if match[0] in named or is_typed else match[0]

        return _PIECE.sub(masked, url) if named or typed else url

    def out_of_head(self, head: bytes) -> bytes:
        """Or out of any other text that lists addresses."""

        def masked(match: re.Match[bytes]) -> bytes:
            return self.out_of_url(match[0].decode()).encode() if match[0].isascii() else match[0]

        return self.out_of_text(re.sub(rb"""(?<![^\s"<])[^\s"<>?#=]*+[?#][^\s"<>]++""", masked, head))

    def out_of_request(self, body: bytes, is_signing_in: bool = False) -> bytes:
        """A password counts only as a field's whole value, since it may be a common word."""
        body = mask_fields(body, is_signing_in)
        for spelling in (each for password in self._passwords.copy() for each in spellings_of(password)):
            if spelling in body:
                whole = _AS_A_WHOLE_VALUE % re.escape(spelling)
                body = re.sub(whole, lambda match: match[1] + b'"%s"' % MASK if match[1] else MASK, body)
        return self.out_of_text(_CARD_NUMBER.sub(_masked_if_a_card, body))

    def out_of_answer(self, text: bytes, sent: bytes) -> bytes:
        """A form that is shown again may hold the password that it was sent with, however plain."""
        named = {unquote_plus(field.value) for field in fields_in(sent) if credentials.is_password(field)}
        typed = {
            each for each in self._passwords.copy() if any(spelt in sent for spelt in spellings_of(each))
        }
        for password in named | typed if sent else ():
            if len(password) >= _SHORTEST_IN_AN_ADDRESS and not credentials.role_of(password):
                spellings = b"|".join(map(re.escape, spellings_of(password)))
                text = re.sub(rb"""(?<=["';>])(?:%s)(?=["'\\&<])""" % spellings, MASK, text)
        return self.out_of_text(text)

    def revealed_in(self, request: Request) -> Request:
        """Pages and queues know a credential by its digest. The site must be sent the real one."""

        def revealed(text: str, is_quoted: bool = False) -> str:
            def original(match: re.Match[str]) -> str:
                value = self._original_of(match[0]) or match[0]
                return quote(value, safe="") if is_quoted else value

            return _DIGEST.sub(original, text)

        headers, body = request.browser_headers, request.body.decode(errors="surrogateescape")
        body = revealed(body, is_quoted=not body.startswith(("{", "[", "<", "--")))
        return request._replace(
            url=revealed(request.url, is_quoted=True),
            referrer=request.referrer and revealed(request.referrer, is_quoted=True),
            body=body.encode(errors="surrogateescape"),
            browser_headers=headers and tuple((name, revealed(value)) for name, value in headers),
        )

    def can_reveal(self, url: str) -> bool:
        return DIGEST_PREFIX not in url or all(map(self._original_of, _DIGEST.findall(url)))

    def _set_aside(self, value: str) -> None:
        del self._tokens[value]
        if runs := RUN.findall(value.encode(errors="replace")):
            self._older[max(runs, key=len)] = None

    def _original_of(self, digest: str) -> str | None:
        if digest not in self._originals:
            for value in (*self._given, *self._tokens, *self._passwords):
                self._remember(value)
        return self._originals.get(digest)

    def _digest(self, value: str) -> str:
        self.add(SecretKind.ORIGINAL, value)
        return digest_of(value, self._key)

    def _remember(self, value: str) -> bool:
        digest = digest_of(value, self._key)
        is_new, self._originals[digest] = digest not in self._originals, value
        return is_new


def mask_fields(body: bytes, is_signing_in: bool = False) -> bytes:
    """A request's body without the values of fields that are evidently secrets."""

    def is_secret(field: Field) -> bool:
        is_digest = field.value.startswith(DIGEST_PREFIX)
        was_masked = is_digest and credentials.role_of(field.name) not in (None, Role.GRANT)
        return was_masked or credentials.is_password(field, is_signing_in) or credentials.is_token(field)

    return with_values_replaced(body, is_secret, MASK)


def digest_of(value: str, key: bytes) -> str:
    return DIGEST_PREFIX + hmac.digest(key, value.encode(errors="replace"), "sha256").hex()[:_DIGEST_SIZE]


def masked_forms(url: str, key: bytes) -> Iterator[str]:
    """What an address may have become. Which parts were secrets is no longer known, so it tries each."""

    def masked_if_random(piece: re.Match[str]) -> str:
        return digest_of(value, key) if looks_random(value := unquote(piece[0])) else piece[0]

    by_name = Secrets(key).out_of_url(url)
    pieces = [each for each in _PIECE.finditer(by_name) if len(each[0]) >= _SHORTEST_IN_AN_ADDRESS]
    pieces = sorted(pieces, key=lambda each: not looks_random(unquote(each[0])))[:_MOST_PIECES]
    forms = [by_name, *(by_name.replace(each[0], digest_of(unquote(each[0]), key)) for each in pieces)]
    forms.append(_PIECE.sub(masked_if_random, by_name))
    return (form for form in dict.fromkeys(forms) if form != url)


@lru_cache(maxsize=4096)
def spellings_of(value: str) -> tuple[bytes, ...]:
    quoted = quote(value, safe="", errors="replace")
    in_an_address = (
        quoted,
        quote(quoted),
        re.sub("%..", lambda escape: escape[0].lower(), quoted),
        *(quote(value, safe=safe, errors="replace") for safe in ("!'()*", "/", "/=", "=")),
        quote_plus(value, safe="*", errors="replace").replace("~", "%7E"),
    )
    in_json = json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]
    in_html = html.escape(value), html.escape(value, False)
    spellings = (value, *in_an_address, *in_json, in_json[0].replace("/", "\\/"), *in_html)
    return tuple(dict.fromkeys(each.encode(errors="replace") for each in spellings))


def _masked_if_a_card(match: re.Match[bytes]) -> bytes:
    """Under any name but an id's."""
    if not credentials.has_a_card_s_check_digit(match[0]):
        return match[0]
    is_a_json_number = match.string[max(match.start() - 4, 0) : match.start()].rstrip().endswith(b'":')
    return b'"%s"' % MASK if is_a_json_number else MASK
