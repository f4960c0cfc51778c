"""The crawl log: a line for each URL, in the order in which the crawl was done with them."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select

from webkeep import urls
from webkeep.archive.captures import Selection, status_range
from webkeep.db import log_rows
from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawl_log, entries
from webkeep.frontier.entry import Entry, Outcome, fingerprint_of
from webkeep.model import clock
from webkeep.model.devices import PHONE, mark_of
from webkeep.model.seed import Seed

Place = tuple[int, int]
"""Of a line: its row's number, and its index there."""
END: Place = (1 << 62, 0)
_c = crawl_log.c


class LogLine(NamedTuple):
    """It is stored by position, so a new field goes last."""

    time: int
    """When it was asked for, or else when it was decided."""
    url: str
    state: str
    hops: str | None = None
    """Its discovery path. None for a URL that an earlier version queued."""
    via: str | None = None
    """The page that named it, or the URL that redirected to it."""
    device: str | None = None
    rule: str | None = None
    reason: str | None = None
    detail: str | None = None
    status: int | None = None
    size: int | None = None
    media_type: str | None = None
    digest: str | None = None
    milliseconds: int | None = None
    method: str = "GET"

    @classmethod
    def of(
        cls,
        entry: Entry,
        outcome: Outcome,
        time: int = 0,
        status: int | None = None,
        response: Sequence[Any] = (),
    ) -> "LogLine":
        """`status` is the server's own, which may be a 304. `response` has the fields from `size` on."""
        discovery = entry.discovery
        via = discovery.redirects[-1] if discovery.redirects else discovery.via
        where = (entry.url, outcome.state, discovery.hops, via, mark_of(discovery.device))
        why = (outcome.rule, outcome.reason or outcome.change, outcome.detail)
        return cls(time or clock.now(), *where, *why, status or outcome.status, *response)


def append(connection: Connection, crawl_id: int, lines: Sequence[LogLine]) -> None:
    """One row for them all, since a row for each would slow the crawl and double the catalog."""
    if lines:
        connection.execute(insert(crawl_log), {"crawl_id": crawl_id, "lines": log_rows.pack(lines)})


class LogReader:
    """It holds no transaction between rows, so a reader who pauses keeps no purge waiting."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._last_row = 0

    def skip_to_the_end(self) -> None:
        with self._catalog.read() as connection:
            self._last_row = connection.scalar(select(func.max(_c.id))) or 0

    def read(self, crawl_id: int) -> list[LogLine]:
        """The next row's lines. Empty at the end, until the crawl has written more."""
        query = select(_c.id, _c.lines).where(_c.crawl_id == crawl_id).order_by(_c.id).limit(1)
        with self._catalog.read() as connection:
            while row := connection.execute(query.where(_c.id > self._last_row)).first():
                self._last_row = row.id
                if lines := log_rows.unpack(row.lines):
                    return [LogLine(*line) for line in lines]
        return []


def lines_about(
    catalog: Catalog, crawl_id: int, sought: Collection[str], before: Place = END
) -> Iterator[tuple[Place, LogLine]]:
    """The latest first."""
    query = select(_c.id, _c.lines).where(_c.crawl_id == crawl_id).order_by(_c.id.desc())
    signs, number = {json.dumps(url.partition("#")[0])[:-1].encode() for url in sought}, before[0] + 1
    while True:
        with catalog.read() as connection:
            rows = connection.execute(query.where(_c.id < number).limit(log_rows.ROWS_AT_ONCE)).all()
        if not rows:
            return
        for number, packed in rows:
            for index, line in reversed(list(enumerate(log_rows.unpack(packed, signs)))):
                if line[log_rows.URL] in sought and (number, index) < before:
                    yield (number, index), LogLine(*line)


def latest_lines(catalog: Catalog, crawl_id: int, most: int) -> list[LogLine]:
    """The last first."""
    found: list[LogLine] = []
    query = select(_c.lines).where(_c.crawl_id == crawl_id).order_by(_c.id.desc()).limit(most)
    with catalog.read() as connection:
        for row in connection.scalars(query).all():
            found += (LogLine(*line) for line in log_rows.unpack(row)[::-1]) if len(found) < most else ()
    return found[:most]


def has_lines(catalog: Catalog, crawl_id: int) -> bool:
    with catalog.read() as connection:
        return connection.scalar(select(_c.id).where(_c.crawl_id == crawl_id).limit(1)) is not None


def began_without_a_log(catalog: Catalog, crawl_id: int, seed: str) -> bool:
    """As one of format 0001 did. It cannot be told once the crawl is retired."""
    e = entries.c
    of_seed = (e.crawl_id == crawl_id) & e.fingerprint.in_(
        [fingerprint_of(seed), fingerprint_of(seed, PHONE)]
    )
    with catalog.read() as connection:
        return None in connection.scalars(select(e.hops).where(of_seed)).all()


def line_filter(selection: Selection, state: str | None, rules: Collection[str]) -> Callable[[LogLine], bool]:
    """The selection means what it does for captures."""
    tests: list[Callable[[LogLine], object]] = []
    if selection.url:
        # Atomic groups, so that many wildcards cannot make it backtrack.
        pattern = re.compile("".join(f"(?>.*?{re.escape(each)})" for each in selection.url.split("*")), re.I)
        tests.append(lambda line: pattern.match(line.url))
    if selection.host:
        site = _site_key(urls.host_of(Seed.parse(selection.host).url))
        starts = tuple(site + mark for mark in "),:")
        tests.append(lambda line: (_site_key(line.url.split("/")[2]) + ")").startswith(starts))
    if selection.status:
        ranges = list(map(status_range, selection.status.split(",")))
        tests.append(lambda line: any(low <= (line.status or -1) <= high for low, high in ranges))
    if selection.media_type:
        part = selection.media_type.lower().rstrip("*")
        tests.append(lambda line: line.media_type and part in line.media_type)
    if selection.since or selection.until:
        first = clock.period(selection.since)[0] if selection.since else 0
        last = clock.period(selection.until)[1] if selection.until else clock.NEVER
        tests.append(lambda line: first <= line.time <= last)
    if selection.device:
        tests.append(lambda line: (line.device or "desktop") == selection.device)
    if state:
        tests.append(lambda line: line.state == state)
    if rules:
        tests.append(lambda line: line.rule in rules)
    return lambda line: all(test(line) for test in tests)


@lru_cache(maxsize=1000)
def _site_key(host: str) -> str:
    return urls.surt(f"http://{host}/").partition(")")[0]
