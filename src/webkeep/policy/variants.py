"""Variants: the headers by which requests for one URL may get different answers.

A variant is written as a query string, such as `accept=*/*&hx-request=true`. It says how a capture was asked
for. Whether the answer depends on that is left to evidence. The catalog stores what these rules give, so a
change to them needs a migration.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol, TypeVar
from urllib.parse import parse_qsl, urlencode

from webkeep import urls
from webkeep.model import clock
from webkeep.model.headers import Headers, is_header_name
from webkeep.policy.commands import names_a_file
from webkeep.policy.secrets import is_secret_header

_PAGE, _IMAGE, _ANYTHING = "text/html", "image/*", "*/*"
NAVIGATION, IMAGE = f"accept={_PAGE}", f"accept={_IMAGE}"

_BROWSERS_ACCEPT = {
    _PAGE: re.compile(r"text/html, ?application/xhtml\+xml, ?application/xml;q=0\.9"),
    _IMAGE: re.compile(r"image/.*\*/\*"),
    _ANYTHING: re.compile(r"$|text/css,\*/\*|(?:audio|video|application/font).*\*/\*"),
}
_NOT_A_SCRIPT_S = re.compile(
    r"host|connection|keep-alive|te|via|from|dnt|expect|upgrade.*|user-agent|referer|priority|pragma|purpose"
    r"|cache-control|save-data|service-worker.*|accept-(?:encoding|charset|datetime)|transfer-encoding|forwarded"
    r"|(?:sec|proxy|if|content|access-control|cf|cdn|warcprox)-.*|(?:x-)?(?:sec-)?purpose"
    r"|x-(?:forwarded|real|client-data|browser|webkeep|proxy|wabac|pywb)\b.*"
).fullmatch
_NEVER_THE_SAME = re.compile(
    r"trace|span|baggage|(?:request|correlation|transaction)-?id|nonce|time-?stamp|sentry|newrelic|datadog|[cx]srf"
    r"|\bsign$|amz-date"
).search
_IS_A_TIME = re.compile(r"[12]\d{9}(?:\d{3}|\.\d+)").fullmatch
_IS_OPAQUE = re.compile(r"(?=\D*\d)[\w+/=.:-]{12,}").fullmatch
_SPEAKS_OF_PURPOSE = re.compile(r"\baccept\b(?!-)|sec-fetch|\*", re.IGNORECASE).search
_MOST_HEADERS, _LONGEST_VALUE = 20, 4000


class Stored(Protocol):
    @property
    def variant(self) -> str | None: ...
    @property
    def crawl(self) -> str | None: ...
    @property
    def media_type(self) -> str: ...
    @property
    def time(self) -> int: ...
    @property
    def status(self) -> int: ...


_Stored = TypeVar("_Stored", bound=Stored)


def variant_of(headers: Iterable[tuple[str, str]]) -> str:
    """Without credentials, and without what differs by itself or only from one browser to the next."""
    given = {name.lower(): value for name, value in headers}
    accept = given.get("accept", "")
    given["accept"] = next((kind for kind, form in _BROWSERS_ACCEPT.items() if form.match(accept)), accept)
    if given["accept"] == _PAGE != accept:
        return NAVIGATION
    kept = sorted(pair for pair in given.items() if _tells(*pair))[:_MOST_HEADERS]
    return urlencode([(name, value[:_LONGEST_VALUE]) for name, value in kept], safe="/*:", errors="replace")


@lru_cache(maxsize=1000)
def headers_of(variant: str | None) -> dict[str, str]:
    """A capture whose request is not known counts as a navigation's."""
    pairs = parse_qsl(variant or NAVIGATION, keep_blank_values=True)
    return {name: value for name, value in pairs if is_header_name(name) and value.isprintable()}


@lru_cache(maxsize=1000)
def set_by_script(variant: str | None) -> dict[str, str]:
    """Empty for a plain request, such as a browser makes by itself."""
    return {
        name: value
        for name, value in headers_of(variant).items()
        if name != "origin" and not (name == "accept" and value in _BROWSERS_ACCEPT)
    }


def fitting(captures: Sequence[_Stored], wanted: str) -> list[_Stored]:
    """Those whose requests were most like the wanted one, in their order.

    Another crawl may have asked otherwise for the very same thing. Its capture stays, so that time decides.
    """
    if len({each.variant for each in captures}) < 2:
        return list(captures)
    best = min(captures, key=lambda each: _distance(each.variant, wanted))
    least = _distance(best.variant, wanted)
    exact = {_occasion(each) for each in captures if _distance(each.variant, wanted) == least}

    def fits(capture: _Stored) -> bool:
        distance = _distance(capture.variant, wanted)
        if distance == least:
            return True
        is_unknown = None in (capture.variant, best.variant)
        is_as_plain = distance[0] == least[0]
        has_failed = max(capture.status, best.status) >= 400
        are_pages = {"html" in each.media_type for each in (capture, best)}
        if is_as_plain:
            is_alike = is_unknown or has_failed or len(are_pages) == 1
        else:
            is_alike = is_unknown and are_pages == {False}
        return is_alike and _occasion(capture) not in exact

    return list(filter(fits, captures))


def differing(one: str | None, other: str | None) -> set[str]:
    """The names of the headers that their scripts set otherwise."""
    return {name for name, _ in set_by_script(one).items() ^ set_by_script(other).items()}


def is_opaque(value: str) -> bool:
    """Whether a script may have made it up for the occasion."""
    return _IS_OPAQUE(value) is not None


def may_differ(url: str, wanted: str, stored: str | None, status: int, response: Headers) -> bool:
    """Whether a plain request may get another answer than one that was made for another purpose."""
    now, then = headers_of(wanted), headers_of(stored)
    origin = now.get("origin")
    is_foreign = origin not in (None, then.get("origin"), urls.origin_of(url))
    if is_foreign and response.get("access-control-allow-origin") not in ("*", origin):
        return True
    if now.get("accept") == then.get("accept") or status in (404, 410, 429) or status >= 500:
        return False
    is_a_page_for_a_picture = now.get("accept") == _IMAGE and "html" in response.get("content-type")
    is_static = status < 300 and bool(response.get("last-modified") or names_a_file(url))
    return is_a_page_for_a_picture or not is_static or any(map(_SPEAKS_OF_PURPOSE, response.all("vary")))


def _occasion(capture: Stored) -> object:
    """Another tool's files name no crawl, so the day stands for it."""
    return capture.crawl or clock.iso(capture.time)[:10]


def _tells(name: str, value: str) -> bool:
    if name == "range":  # Some APIs count records in it.
        return not value.startswith("bytes")
    if name == "accept-language":  # A browser lists its user's, and a script names one.
        return "," not in value
    is_an_address = name != "origin" and value.startswith(("http://", "https://"))  # Where the reader is.
    if _IS_A_TIME(value):
        return False
    return not (
        _NOT_A_SCRIPT_S(name)
        or _NEVER_THE_SAME(name)
        or is_an_address
        or is_secret_header(name.encode(errors="replace"))
    )


@lru_cache(maxsize=1000)
def _distance(stored: str | None, wanted: str) -> tuple[int, bool, bool]:
    """What a script set weighs most, and a header that only one of them has weighs double."""
    then, now = headers_of(stored), headers_of(wanted)
    lacking = set_by_script(stored).keys() ^ set_by_script(wanted).keys()
    return (
        len(differing(stored, wanted)) + len(lacking),
        then.get("accept") != now.get("accept"),
        "origin" in now and then.get("origin") != now["origin"],
    )
