"""Finds the named values that may be secrets in a body: of forms, JSON, GraphQL, XML and scripts."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

# Only a first sieve, so that most of a document is passed over at RE2's speed.
_KEY = "pass|pw|kennwort|senha|contras|otp|token|secret|jwt|sess|sid|key|code|auth|card|cc|cv[cv]|csc|pin"
_KEY += "|saml|assertion|credential|refresh|access|ticket|signature"
_NAME = rf"([\w.%\[\]$:-]*(?:{_KEY})[\w.%\[\]-]*)"
_FORM = rf'(?:^|&){_NAME}=([^&"]+)'
_NUMBER = rf'{_NAME}(?:\\?")?\s*:\s*(\d+)\b'
_PATTERNS = (
    _FORM,
    _NUMBER,
    rf"""{_NAME}["']?\s*[:=]\s*"((?:[^"\\]|\\.)+)\"""",
    rf"""{_NAME}["']?\s*[:=]\s*'((?:[^'\\]|\\.)+)'""",
    rf'{_NAME}(?:\\")?\s*[:=]\s*\\"((?:[^"\\]|\\[^"\\]|\\\\(?:\\.|[^\\]))+)\\"',  # Within a JSON string.
    rf'"{_NAME}=([^&"]+)',  # A form within a JSON string.
    rf"""<[^<>]*\sname=["']{_NAME}["'][^<>]*\svalue='([^']+)'""",
    rf"<{_NAME}(?:\s[^<>]*)?>\s*<!\[CDATA\[(.+?)\]\]>",
    rf"<{_NAME}(?:\s[^<>]*)?>([^<]*[^<\s][^<]*)</",
    rf"<name>{_NAME}</name>\s*<value>(?:\s*<string>)?([^<]+)</",
    rf"""<[^<>]*\s(?:name|key)=["']{_NAME}["'][^<>]*\svalue="([^"]+)\"""",
    rf"""<[^<>]*\s(?:name|key)=["']{_NAME}["'][^<>]*>([^<]*[^<\s][^<]*)</""",
    rf'; name="{_NAME}"\r?\n(?:[\w-]+:[^\n]*\n)*\r?\n([^\r\n]+)',
)


class Field(NamedTuple):
    name: str
    value: str


def fields_in(body: bytes) -> Iterator[Field]:
    for pattern in _PATTERNS if body else ():
        yield from map(_field_of, compiled(pattern).finditer(body))


def with_values_replaced(body: bytes, is_meant: Callable[[Field], bool], replacement: bytes) -> bytes:
    """JSON stays JSON: a number gives way to a string."""
    for pattern in _PATTERNS if body else ():
        pieces, end = [], 0
        for match in compiled(pattern).finditer(body):
            if is_meant(_field_of(match)):
                quote = b'"' * (pattern is _NUMBER and body[match.end(1) : match.end(1) + 1] == b'"')
                pieces += [body[end : match.start(2)], quote, replacement, quote]
                end = match.end(2)
        body = b"".join([*pieces, body[end:]])
    return body


@cache
def compiled(pattern: str) -> Any:
    """For bytes in any encoding, and in linear time."""
    import re2

    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    return re2.compile(pattern.encode(), options)


def _field_of(match: Any) -> Field:
    return Field(match[1][-80:].decode("latin-1"), match[2].decode(errors="replace"))
