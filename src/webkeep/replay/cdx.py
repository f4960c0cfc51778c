"""CDX queries, in the two dialects that clients speak: pywb's and the Wayback Machine's."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

import re2
from sqlalchemy import ColumnElement, Select, func, or_

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, key_starts_with
from webkeep.archive.description import key_of
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.units import parse_count
from webkeep.warc import digests

Line = dict[str, str]

PYWB_FIELDS = ("urlkey", "timestamp", "url", "mime", "status", "digest", "length", "offset", "filename")
WAYBACK_FIELDS = ("urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length")

_c = captures.c
_FIELDS = {*PYWB_FIELDS, *WAYBACK_FIELDS, "redirect", "method"}
_LINES_IN_A_BLOCK = 3000
_MOST_WHEN_BOUNDED = 30_000


class CdxQuery:
    """`arguments` maps each name to all its values. Raises UsageError for any that is wrong."""

    def __init__(
        self, arguments: Mapping[str, Sequence[str]], is_wayback: bool, is_bounded: bool = False
    ) -> None:
        self._arguments = arguments
        self._is_wayback = is_wayback
        default_fields = WAYBACK_FIELDS if is_wayback else PYWB_FIELDS
        self.chosen_fields = chosen = self.get("fl") or self.get("fields")
        self.fields = list(map(_field, chosen.split(","))) if chosen else default_fields
        self.limit = self._number("limit", signed=True)
        self.offset = (self._number("offset") or 0) + (self._number("resumeKey") or 0)
        self.page_size = max(self._number("pageSize") or 5, 1) * _LINES_IN_A_BLOCK
        self._page = self._number("page")
        self._filters = list(map(self._filter, arguments.get("filter", ())))
        self._collapses = list(map(_collapse_key, arguments.get("collapse", ())))
        self._is_bounded = is_bounded
        self._query = self._select()

    def get(self, name: str) -> str:
        return next(iter(self._arguments.get(name, ())), "")

    def pages(self, archive: Archive) -> int:
        lines = sum(1 for _ in self._rows(archive)) if self._is_bounded else archive.count(self._query)
        return -(-lines // self.page_size)

    def lines(self, archive: Archive) -> Iterator[Line]:
        """From `offset` on. `limit` is left to the caller, who may need to know whether more follow."""
        start = min((self._page or 0) * self.page_size, sys.maxsize // 2)
        lines: Iterable[Line] = map(
            _line, self._rows(archive, None if self._page is None else self.page_size, start)
        )
        lines = (line for line in lines if all(holds(line) for holds in self._filters))
        for key in self._collapses:
            lines = (next(alike) for _, alike in groupby(lines, key))
        return islice(lines, self.offset, None)

    def _rows(self, archive: Archive, limit: int | None = None, offset: int = 0) -> Iterator[Sequence[Any]]:
        if not self._is_bounded:
            yield from archive.rows(self._query, limit, offset, is_long=True)
            return
        for number, row in enumerate(archive.rows(self._query.where(IS_WEB), is_long=True)):
            if limit is not None and number >= offset + limit:
                return
            if number == _MOST_WHEN_BOUNDED:
                raise UsageError(
                    f"A query may read at most {number:,} captures. Narrow its URL or dates, or give a limit."
                )
            yield from [row] if number >= offset else []

    def _select(self) -> Select[Any]:
        query = ALL_CAPTURES.add_columns(_c.key, _c.alias).where(self._url_condition())
        if since := self.get("from"):
            query = query.where(_c.time >= clock.period(since)[0])
        if until := self.get("to"):
            query = query.where(_c.time <= clock.period(until)[1])
        if closest := self.get("closest"):
            return query.order_by(func.abs(_c.time - clock.period(closest)[0]))
        if self.get("sort") == "reverse" or self.get("reverse") in ("1", "true"):
            return query.order_by(_c.key.desc(), _c.time.desc())
        return query.order_by(_c.key, _c.time)

    def _url_condition(self) -> ColumnElement[bool]:
        url, match = self.get("url"), self.get("matchType") or "exact"
        if not url:
            raise UsageError("Name a URL, as in ?url=example.org/*")
        if url.startswith("*."):
            url, match = url[2:].rstrip("*"), "domain"
        elif url.endswith("*"):
            url, match = url[:-1], "prefix"
        key = key_of(url if url.startswith("urn:") else Seed.parse(url).url)
        host = key.partition(")")[0]
        if match == "exact":
            return _c.key == key
        if match == "prefix" and url.endswith("/") and not key.endswith("/"):  # A key has no final slash.
            return or_((_c.key == key) & _c.url.endswith("/"), key_starts_with(key + "/"))
        if match == "prefix":
            return key_starts_with(key)
        if match in ("host", "domain"):
            return or_(*(key_starts_with(host + mark) for mark in (")" if match == "host" else "),:")))
        raise UsageError("matchType must be exact, prefix, host or domain.")

    def _filter(self, text: str) -> Callable[[Line], bool]:
        match = re.fullmatch(r"(!?)([=~]?)(?:([a-z]+):)?(.*)", text, re.DOTALL)
        assert match
        negated, how, name, value = match.groups()
        field = name and _field(name)
        is_pattern = not how if self._is_wayback else how == "~"
        pattern = _linear_pattern(value if is_pattern else re2.escape(value))
        is_whole = how == "=" or (self._is_wayback and is_pattern)
        test = pattern.fullmatch if is_whole else pattern.match if is_pattern else pattern.search
        return lambda line: bool(test(line[field] if field else " ".join(line.values()))) != bool(negated)

    def _number(self, name: str, signed: bool = False) -> int | None:
        text = self.get(name)
        if text and not re.fullmatch(r"-?\d{1,9}" if signed else r"\d{1,9}", text):
            raise UsageError(f"{name} must be a whole number.")
        return int(text) if text else None


def _linear_pattern(text: str) -> Any:
    """Whoever can reach the server writes these, and Python's own patterns can run for ever."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error:
        raise UsageError(f"The filter '{text[:200]}' is too large, or is not in RE2's syntax.") from None


def _field(name: str) -> str:
    if name not in _FIELDS:
        raise UsageError(f"There is no field '{name}'. There are: {', '.join(sorted(_FIELDS))}.")
    return name


def _collapse_key(text: str) -> Callable[[Line], str]:
    name, _, length = text.partition(":")
    field, end = _field(name), parse_count(length) if length else None
    return lambda line: line[field][:end]


def _line(row: Sequence[Any]) -> Line:
    *columns, key, alias = row
    capture = Capture._make(columns)
    media_type = "warc/revisit" if capture.is_revisit else capture.media_type or "unk"
    return {
        "urlkey": key,
        "timestamp": clock.stamp(capture.time),
        **dict.fromkeys(("url", "original"), capture.url),
        **dict.fromkeys(("mime", "mimetype"), media_type),
        **dict.fromkeys(("status", "statuscode"), str(capture.status)),
        "digest": digests.for_index(alias or capture.digest),
        "length": str(capture.length),
        "offset": str(capture.offset),
        "filename": capture.file,
        "redirect": capture.location or "-",
        "method": capture.method,
    }
