"""The parts of a request that change by themselves, and so do not say which resource is meant.

Replay may ignore these and nothing else. A part must be volatile by its *form*, which a name alone
never proves: `?t=5` is a topic, and `?id=1700000000` an id. The catalog stores what these rules give,
so a change to them needs a migration.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote, unquote, unquote_to_bytes

from webkeep.model import clock

MAX_COMPARED_BODY = 1 << 20
"""A larger request body is matched byte for byte."""

_TRACKER = re.compile(
    r"utm_\w+|[fg]clid|fbclid|dclid|msclkid|yclid|igshid|[gw]braid|mc_[ce]id|_g[al]|_hsenc|_hsmi"
)
_BUSTER = re.compile(
    r"_+(?:t|ts|dc|r)?|cb|no_?cache|(?:cache_?)?bust(?:er)?|rnd|rand(?:om)?|nonce|request_?id"
)
_CLOCK = re.compile(r"|t|ts|time|timestamp|now")
_CALLBACK = re.compile(r"\w*callback|jsonp|cb")
_MEANINGFUL = re.compile(
    r"\w*(?:id|ids|from|to|before|after|since|until|start|end|date|day|at|cursor|page|offset|min|max|rev)"
    r"|x|y|z|lat\w*|lon\w*|lng|q|query"
)
_CALL_NUMBER = re.compile(
    r"ref|seq|ts|timestamp|nonce|(?:req|request|msg|message|call|correlation)_?id", re.I
)
_TIME = re.compile(r"([12]\d{9})(\d{3}|\.\d+)?")
_RANDOM_FRACTION = re.compile(r"0\.\d{12,}")
_RANDOM_TOKEN = re.compile(r"(?=.*\d)[\w.-]{6,}")
_GENERATED_NAME = re.compile(r"[A-Za-z_$](?=[\w$.]*\d{4})[\w$.]*")
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)
_NOW = 600 * clock.SECOND


def patterns() -> dict[str, str]:
    """For a mirror's script, which applies the same rules."""
    return {
        "tracker": _TRACKER.pattern,
        "buster": _BUSTER.pattern,
        "clock": _CLOCK.pattern,
        "callback": _CALLBACK.pattern,
        "meaningful": _MEANINGFUL.pattern,
        "time": _TIME.pattern,
        "fraction": _RANDOM_FRACTION.pattern,
        "token": _RANDOM_TOKEN.pattern,
        "generated": _GENERATED_NAME.pattern,
    }


def same_spelling(url: str) -> str:
    """Evens out the escapes that RFC 3986 calls equal: `%7e`, `%7E` and `~`."""
    if "%" not in url:
        return url

    def even(match: re.Match[str]) -> str:
        return unquote(match[0]) if _UNRESERVED.fullmatch(unquote(match[0])) else match[0].upper()

    return re.sub(r"%[\da-fA-F]{2}", even, url)


def stable_url(url: str, moments: Sequence[int]) -> str:
    """The URL without its volatile arguments. `moments` are what its maker may have taken for now."""
    address, _, query = url.partition("?")
    if not query:
        return url
    kept = _stable_arguments(query, moments)
    return f"{address}?{kept}" if kept else address


def stable_body(body: bytes, content_type: str, moments: Sequence[int]) -> str:
    """A digest of what a request's body says, whatever its volatile fields or multipart boundary."""
    if len(body) <= MAX_COMPARED_BODY:
        if boundary := re.search(r'boundary="?([^";]+)', content_type):
            body = body.replace(boundary[1].encode(errors="replace"), b"")
        elif body.lstrip().startswith((b"{", b"[")):
            body = _stable_json(body, moments)
        elif "x-www-form-urlencoded" in content_type.lower():
            arguments = _stable_arguments(body.decode("latin-1"), moments).replace("+", " ").split("&")
            body = "&".join(quote(unquote_to_bytes(each.encode("latin-1"))) for each in arguments).encode()
    return hashlib.sha256(body).hexdigest()[:32]


def stable_message(message: bytes, moments: Sequence[int]) -> str:
    """As `stable_body` for a WebSocket, whose calls are numbered. Replay's `sockets.js` has this rule too."""
    with suppress(ValueError, RecursionError):
        call = json.loads(message)
        if isinstance(call, dict):
            has_arguments = not call.keys().isdisjoint(("jsonrpc", "params", "payload"))
            numbers = {
                name for name in call if _CALL_NUMBER.fullmatch(name) or (name == "id" and has_arguments)
            }
            message = json.dumps({name: call[name] for name in call.keys() - numbers}).encode()
        elif isinstance(call, list) and call and isinstance(call[-1], dict | list):
            message = json.dumps(
                [*(each for each in call[:2] if not str(each).isdigit()), *call[2:]]
            ).encode()
    return stable_body(message, "", moments)


def _stable_arguments(query: str, moments: Sequence[int]) -> str:
    def is_kept(argument: str) -> bool:
        name, equals, value = argument.partition("=")
        return not _is_volatile(*((name, value) if equals else ("", name)), moments)

    return "&".join(filter(is_kept, query.split("&")))


def _stable_json(body: bytes, moments: Sequence[int]) -> bytes:
    def without_volatile(members: dict[str, object]) -> dict[str, object]:
        return {
            name: value
            for name, value in members.items()
            if not (isinstance(value, str | int | float) and _is_volatile(name, str(value), moments))
        }

    try:
        return json.dumps(json.loads(body, object_hook=without_volatile), sort_keys=True).encode()
    except (ValueError, RecursionError):
        return body


def _is_volatile(name: str, value: str, moments: Sequence[int]) -> bool:
    name = name.lower().replace("-", "_")
    if _TRACKER.fullmatch(name):
        return True
    if len(value) > 100:
        return False
    if _BUSTER.fullmatch(name) and _RANDOM_TOKEN.fullmatch(value):
        return True
    if _CALLBACK.fullmatch(name) and _GENERATED_NAME.fullmatch(value):
        return True
    if time := _TIME.fullmatch(value):
        if time[2] and _CLOCK.fullmatch(name):
            return True
        was_now = any(abs(int(time[1]) * clock.SECOND - moment) < _NOW for moment in moments)
        return was_now and not _MEANINGFUL.fullmatch(name)
    return bool(_RANDOM_FRACTION.fullmatch(value)) and not _MEANINGFUL.fullmatch(name)
