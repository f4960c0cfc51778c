"""Which pages to open."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Select, func, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.views.pages import Pages
from webkeep.db.schema import captures, crawls, entries, renders
from webkeep.frontier.entry import fingerprint_of
from webkeep.model.devices import Device, phone_with
from webkeep.model.exchange import Zone

_LEAST = 20
_LATEST_CRAWLS: Select[int] = select(func.max(crawls.c.id)).group_by(crawls.c.identity)


class Lost(NamedTuple):
    """A URL that a crawl captured, and that the archive no longer has."""

    url: str
    found_on: str | None
    zone: Zone
    device: Device | None


def every_page(archive: Archive) -> Iterator[str]:
    pages = Pages(archive)
    pages.update()
    return pages.urls()


def sample(archive: Archive) -> list[str]:
    """One of each kind that scripts tell apart, rendered and not, and one of each section of each site."""
    r = renders.c
    of_each_kind = select(func.min(r.url)).where(r.crawl_id.in_(_LATEST_CRAWLS)).group_by(r.kind, r.state)
    with archive.catalog.read() as connection:
        chosen = list(connection.scalars(of_each_kind))
    sections: dict[tuple[object, ...], str] = {}
    pages = list(every_page(archive))
    for url in pages:
        folders = urls.path_of(url.replace("#/", "")).rstrip("/").split("/")[1:-1]
        sections.setdefault((urls.host_of(url), len(folders), *folders[:1], "?" in url, "#" in url), url)
    others = heapq.nsmallest(_LEAST, pages, key=fingerprint_of)  # As good as at random.
    sampled = dict.fromkeys([*chosen, *sections.values()])
    return [*sampled, *islice((url for url in others if url not in sampled), max(_LEAST - len(sampled), 0))]


def lost_urls(archive: Archive) -> list[Lost]:
    e, archived = entries.c, select(captures.c.url).where(captures.c.refers_to.is_(None))
    query = select(e.url, e.via, e.zone, e.device).where(
        e.crawl_id.in_(_LATEST_CRAWLS),
        e.status.between(200, 399),
        e.url.startswith("http") | (e.status == 200),
    )
    query = query.where(e.url.in_(query.with_only_columns(e.url).correlate(None).except_(archived)))
    with archive.catalog.read() as connection:
        rows = connection.execute(query).all()
    lost = {url: Lost(url, via, Zone(zone), agent and phone_with(agent)) for url, via, zone, agent in rows}
    return list(lost.values())
