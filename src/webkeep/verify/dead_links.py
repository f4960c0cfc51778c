"""Each of a crawl's dead links, with all the pages that hold it."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import select

from webkeep.archive.archive import Archive
from webkeep.db.schema import entries
from webkeep.extract.response import MAX_DOCUMENT, find_references, is_searched
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlRecord
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import Kind

_c = entries.c


class DeadLink(NamedTuple):
    url: str
    reason: str
    pages: list[str]


def dead_links(archive: Archive, crawl: CrawlRecord) -> list[DeadLink]:
    """The crawl keeps only the first page that led to each, so the pages are read again."""
    mine = select(_c.url, _c.reason, _c.via, _c.redirects, _c.kind).where(_c.crawl_id == crawl.id)
    with archive.catalog.read() as connection:
        dead: dict[str, tuple[str, dict[str, None]]] = {}
        for url, reason, via, redirects, _ in connection.execute(
            mine.where(_c.state.in_([State.DEAD, State.FAILED]))
        ):
            link = (redirects or url).split()[0]
            dead[link] = (reason + f", at {url}" * (link != url), dict.fromkeys(filter(None, [via])))
        for url, *_, kind in connection.execute(mine.where(_c.status == 200)) if dead else ():
            for link in dead.keys() & links_of(archive, url, Kind(kind)):
                dead[link][1][url] = None
    return [DeadLink(url, reason, sorted(pages)) for url, (reason, pages) in sorted(dead.items())]


def links_of(archive: Archive, url: str, kind: Kind) -> set[str]:
    capture = archive.find(url)
    with suppress(ArchiveError):
        if capture and capture.size <= MAX_DOCUMENT and is_searched(url, capture.media_type, kind):
            head = archive.head(capture)
            found = find_references(
                Exchange(url, 0, b"", head, 200, b"".join(archive.payload(capture))), Headers(head), kind
            )
            return {link for links in found.links.values() for link in links}
    return set()
