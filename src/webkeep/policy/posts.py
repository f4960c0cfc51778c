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
_GRAPHQL_WRITE = re.compile(r"(?:^|[}\s])(?:mutation|subscription)\b").search
_PAGE_NUMBER = re.compile(
    r"(?:current )?(?:paged?|seite|p[aá]gina|strona)(?: ?(?:number|num|no|index))?"
).fullmatch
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
    if any(map(_GRAPHQL_WRITE, documents)):
        return Purpose.WRITES
    if documents and all(map(_GRAPHQL_START, documents)):
        return Purpose.READS

    commands = [words_of(value) for name, value in fields if words.ACTION_FIELD.fullmatch(name) and value]
    path = _end_of_path(url, headers.get("referer"))
    if (
        any(map(words.CHANGING.search, (*path, *commands)))
        or any(words.CHANGING_FIELD.fullmatch(words_of(name)) for name, _ in fields)
        or any(
            verbs.fullmatch(value.lower()) for _, value in fields for verbs in (words.DELETING, words.ACTING)
        )
    ):
        return Purpose.WRITES
    verbs = commands or path[-1:]
    return Purpose.SEEMS_TO_READ if verbs and all(map(words.READING.search, verbs)) else Purpose.UNSTATED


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
        yield from ((name, value if isinstance(value, str) else "") for name, value in pairs)
    else:
        yield from parse_qsl(text, keep_blank_values=True)
