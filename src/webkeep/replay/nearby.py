"""Captures around a given one in time, and around a missing URL in name."""

from difflib import SequenceMatcher
from typing import NamedTuple

from sqlalchemy import select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import (
    ALL_CAPTURES,
    IS_WEB,
    Capture,
    as_a_reader_gets,
    by_device,
    key_starts_with,
)
from webkeep.archive.description import key_of
from webkeep.db.schema import captures
from webkeep.model import clock

_c = captures.c
_LOOKED_AT = 200
_MOST_SCANNED = 2000
"""To each side. A large host may have nothing that this reader may see."""


class Steps(NamedTuple):
    """A capture's place among those of its URL."""

    earlier: int | None
    later: int | None
    number: int
    total: int
    stamp: str
    """The shortest of the usual forms that names it alone."""


def steps_around(archive: Archive, capture: Capture) -> Steps:
    """Redirects are no step, since they would carry the reader off to another URL."""
    shown = _c.location.is_(None) | (_c.time == capture.time)
    times = archive.times(as_a_reader_gets(capture.url).where(shown, by_device(capture.device)))
    earlier = [time for time in times if time < capture.time]
    later = [time for time in times if time > capture.time]
    stamp = clock.stamp(capture.time)
    if stamp in map(clock.stamp, earlier[-1:] + later[:1]):
        stamp = clock.exact_stamp(capture.time)
    number = len(earlier) + 1
    return Steps(max(earlier, default=None), min(later, default=None), number, number + len(later), stamp)


def similar_urls(archive: Archive, url: str, most: int = 8) -> list[Capture]:
    """Good captures from the same host whose URLs are most like this one, the latest of each."""
    key = key_of(url)
    host = urls.site_key(key)
    before = select(_c.id).where(_c.key >= host, _c.key < key), _c.key.desc()
    after = select(_c.id).where(key_starts_with(host, at_least=key)), _c.key.asc()
    good, near = ALL_CAPTURES.where(IS_WEB, _c.status == 200, _c.method == "GET"), []
    for side, order in (before, after):
        scanned = side.order_by(order).limit(_MOST_SCANNED).correlate(None)
        near += archive.select(good.where(_c.id.in_(scanned)).order_by(order), _LOOKED_AT)
    latest = {capture.url: capture for capture in sorted(near, key=lambda each: each.time)}

    def likeness(capture: Capture) -> float:
        return SequenceMatcher(None, key[:200], key_of(capture.url)[:200]).ratio() + 0.1 * bool(capture.title)

    return sorted(latest.values(), key=likeness, reverse=True)[:most]


def with_final_slash(archive: Archive, url: str) -> str | None:
    """Where its server would send it, if that has added a slash to the same path under another query."""
    address, _, query = url.partition("?")
    alike = (each for each in at_same_path(archive, url) if each.url.partition("?")[0] == address)
    adds_one = query and any(each.location == each.url.replace(address, address + "/", 1) for each in alike)
    return f"{address}/?{query}" if adds_one else None


def at_same_path(archive: Archive, url: str, most: int = 5) -> list[Capture]:
    """Some captures that differ from the URL in their query or their request's body."""
    key = key_of(url.partition("?")[0])
    return archive.select(ALL_CAPTURES.where((_c.key == key) | key_starts_with(key + "?")), most)
