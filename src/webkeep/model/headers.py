"""Header blocks, which HTTP and WARC write alike."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from email.utils import collapse_rfc2231_value

SET_ASIDE = b"\nX-Archive-Orig-"
"""Replaces the line break before a header that no longer describes the stored body."""

_STATUS = re.compile(rb"HTTP/\S+\s+(\d{3})", re.IGNORECASE)
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LENGTH = re.compile(rb"(?<=\ncontent-length: )\d+", re.IGNORECASE)
_LONGEST_DISPOSITION = 4000


class Headers:
    """The fields under a message's first line. Names are caseless and may repeat.

    Bytes that are not UTF-8 survive as surrogates, so a value can be turned back into what was sent.
    """

    def __init__(self, head: bytes) -> None:
        self._fields: list[tuple[str, str]] = []
        folded: dict[int, list[str]] = {}
        for line in head.decode(errors="surrogateescape").split("\n")[1:]:
            if line.startswith((" ", "\t")) and self._fields:
                folded.setdefault(len(self._fields) - 1, [self._fields[-1][1]]).append(line.strip())
            elif ":" in line:
                name, _, value = line.partition(":")
                self._fields.append((name.strip(), value.strip(" \t\r")))
        for index, parts in folded.items():
            self._fields[index] = self._fields[index][0], " ".join(filter(None, parts))
        self._first = {name.lower(): value for name, value in reversed(self._fields)}

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._fields)

    def get(self, lower_name: str) -> str:
        """The first value, or an empty string."""
        return self._first.get(lower_name, "")

    def all(self, lower_name: str) -> list[str]:
        if lower_name not in self._first:
            return []
        if len(self._first) == len(self._fields):
            return [self._first[lower_name]]
        return [value for name, value in self._fields if name.lower() == lower_name]


def status_of(response_head: bytes) -> int:
    """The status code, or 0 if the first line has none."""
    match = _STATUS.match(response_head)
    return int(match[1]) if match else 0


def with_length_of(body: bytes, head: bytes) -> bytes:
    """The head of a request whose body has changed."""
    return _LENGTH.sub(b"%d" % len(body), head)


def sendable(value: str) -> str:
    """A header's value as Latin-1 text of the bytes that were received, less any that could end it."""
    received = value.encode(errors="surrogateescape").decode("latin-1")
    return re.sub(r"[\x00-\x1f\x7f]", " ", received).strip(" ")


def is_header_name(name: str) -> bool:
    return _TOKEN.fullmatch(name) is not None


def attachment_name(headers: Headers) -> str | None:
    """The name under which a browser would save the body, or "" for its URL's. None if it would show it."""
    message = Message()
    # The parser's time grows with the square of the length.
    value, name = headers.get("content-disposition")[:_LONGEST_DISPOSITION], ""
    with suppress(ValueError, TypeError):  # For a malformed name in the form of RFC 8187.
        message["Content-Disposition"] = value
        given = [each for key, each in message.get_params([], "content-disposition") if key == "filename"]
        # One in that form comes last, and is preferred.
        name = re.split(r"[/\\]", collapse_rfc2231_value(given[-1]))[-1].strip() if given else ""
    return name if value.partition(";")[0].strip().lower() == "attachment" else None
