"""The crawl log: a line for each URL, in the order in which the crawl was done with them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert
from zlib_ng import zlib_ng

from webkeep.db.schema import crawl_log
from webkeep.frontier.entry import Entry, Outcome
from webkeep.model import clock
from webkeep.model.devices import mark_of


class LogLine(NamedTuple):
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
        packed = zlib_ng.compress(json.dumps(lines).encode(), 1)
        connection.execute(insert(crawl_log), {"crawl_id": crawl_id, "lines": packed})
