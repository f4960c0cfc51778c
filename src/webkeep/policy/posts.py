"""What a POST itself says of whether it reads or writes."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from urllib.parse import parse_qsl, unquote

from webkeep import urls
from webkeep.model.headers import Headers
from webkeep.policy import harm_words as words
from webkeep.policy.harm_words import words_of

MAX_JUDGED_BODY = 1 << 20

_GRAPHQL_ASIDES = re.compile(r'"""(?s:.*?)"""|"(?:[^"\\]|\\.)*+"|#.*|((?s:".*))')
"""Strings and comments. The group has all that follows a quote that is never closed."""
_GRAPHQL_START = re.compile(r"\s*+(?:query|fragment|mutation|subscription)\b|\s*+\{\s*+[^\W\d]").match
_GRAPHQL_STRUCTURE = re.compile(r"[{}]|\b(?:mutation|subscription)\b")
_PAGE_NUMBER = re.compile(
    r"(?:current )?(?:paged?|seite|p[aá]gina|strona)(?: ?(?:number|num|no|index))?"
).fullmatch
_PACKET_TYPE = re.compile(r"^\d++(?:/[^,]*+,)?\d*+(?=[\[{])")
"""As Socket.IO puts it in front of its JSON."""
_MULTIPART_FIELD = re.compile(r'; name="([^"]*)"(?s:.*?)(?:\n\r?\n|\Z)([^\r\n]*)')


class Purpose(Enum):
    WRITES = auto()
    UNSTATED = auto()
    """The name of a field, such as `page`, proves nothing."""
    SEEMS_TO_READ = auto()
    """By a verb in its command or its address."""
    READS = auto()
    """By its protocol."""


def purpose_of(url: str, headers: Headers, body: bytes) -> Purpose:
    # A page cannot see the answer to a beacon, so it does not send one in order to read.
    if len(body) > MAX_JUDGED_BODY or headers.get("sec-fetch-mode") == "no-cors":
        return Purpose.WRITES
    fields = _all_fields(url, headers, body)
    queries = [value for name, value in fields if name == "query" and "{" in value]
    if not queries and "graphql" in headers.get("content-type"):
        queries = [body.decode(errors="replace")]
    documents = [_GRAPHQL_ASIDES.sub(r"\1", each) for each in queries]
    if any(map(_has_a_mutation, documents)):
        return Purpose.WRITES
    if documents and all(map(_GRAPHQL_START, documents)):
        return Purpose.READS

    commands = [
        words_of(value) for name, value in fields if words.ACTION_FIELD.fullmatch(name) and value.strip("*")
    ]
    path = _end_of_path(url, headers.get("referer"))
    verbs = commands or path[-1:]
    has_reading_verb = bool(verbs) and all(map(words.READING.search, verbs))
    names = [words_of(name) for name, value in fields if value]
    folders = [words.NAMES_A_THING.sub("", each) for each in path[:-1]]
    if has_reading_verb:  # A command speaks for its endpoint, which may serve all kinds.
        verbs, names = ([words.NAMES_A_THING.sub("", each) for each in said] for said in (verbs, names))
    else:
        verbs += path[-1:]
    values = [value.lower() for name, value in fields if not words.FILTERING.search(words_of(name))]
    if (
        any(map(words.CHANGING.search, (*verbs, *folders)))
        or any(map(words.CHANGING_FIELD.fullmatch, names))
        or any(map(words.DELETING.fullmatch, (*values, *path)))
        or any(map(words.ACTING.fullmatch, (*values, *path)))
    ):
        return Purpose.WRITES
    return Purpose.SEEMS_TO_READ if has_reading_verb else Purpose.UNSTATED


def as_a_body(message: bytes) -> bytes:
    """A WebSocket's message as a POST would put it. Some name their command in a list, or in a string."""
    text = _PACKET_TYPE.sub("", message[: MAX_JUDGED_BODY + 1].decode(errors="replace"))
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        word = re.match(r"\s*([a-z_.-]{3,40})\b(?!=)", text, re.IGNORECASE)
        return json.dumps({"action": word[1]}).encode() if word else message
    values = said if isinstance(said, list) else said.values() if isinstance(said, dict) else ()
    inner = [each for each in values if isinstance(each, str) and each.startswith('{"')]
    commands = (
        [each for each in said[:4] if isinstance(each, str) and not each.isdigit()]
        if isinstance(said, list)
        else []
    )
    commands += re.findall(r'"event"\s*:\s*"([^"\\]*)', text)
    return (
        "["
        + ",".join([text, *filter(_is_json, inner), *(json.dumps({"action": each}) for each in commands)])
        + "]"
    ).encode()


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _has_a_mutation(document: str) -> bool:
    """Within braces, such a word is only a field's name."""
    depth = 0
    for token in _GRAPHQL_STRUCTURE.findall(document):
        if token not in "{}" and depth <= 0:
            return True
        depth += (token == "{") - (token == "}")
    return False


def is_for_page(number: str, url: str, headers: Headers, body: bytes) -> bool:
    """Whether a control's number is that of the page asked for, and is sent as nothing else."""
    names = [name for name, value in _all_fields(url, headers, body) if value == number]
    return number.isdigit() and bool(names) and all(_PAGE_NUMBER(words_of(name)) for name in names)


def _all_fields(url: str, headers: Headers, body: bytes) -> list[tuple[str, str]]:
    sent = _fields(body.decode(errors="replace"), headers.get("content-type"))
    return [*parse_qsl(url.partition("?")[2], keep_blank_values=True), *sent]


def _end_of_path(url: str, referrer: str) -> list[str]:
    """Where a verb would stand. A page that posts to its own address says nothing by that."""
    address = url.partition("?")[0]
    segments = unquote(urls.path_of(address)).split("/") if address != referrer.partition("?")[0] else []
    return [words_of(segment) for segment in segments if segment and not segment.isdigit()][-2:]


def _fields(text: str, content_type: str) -> Iterator[tuple[str, str]]:
    if "multipart" in content_type:
        yield from _MULTIPART_FIELD.findall(text)
    elif text.lstrip().startswith(("{", "[")):
        pairs: list[tuple[str, object]] = []
        try:
            json.loads(text, object_pairs_hook=pairs.extend, parse_int=str)
        except (ValueError, RecursionError):
            return
        for name, value in pairs:
            yield name, value if isinstance(value, str) else "*" * (value is not None)
    else:
        yield from parse_qsl(text, keep_blank_values=True)
