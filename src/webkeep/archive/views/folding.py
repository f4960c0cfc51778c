"""Which HTML files are no pages of their own: frames, widgets, probes, and copies under another query."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.metadata.visits import VISIT
from webkeep.db.schema import crawls, entries, renders
from webkeep.extract.text import added_lines
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.links import PAGES, TRIAL_SEARCH, Kind
from webkeep.policy.variants import IMAGE

_e = entries.c
IS_PAGE = _e.kind.in_(PAGES) | ((_e.kind == Kind.FRAME) & (_e.nesting == 0))
"""Selects a crawl's entries that are pages. A frameset's frames count, since they are all that it shows."""
_WHILE_RUNNING = 20 * clock.SECOND
_MOST_GROWTH = 0.2


class CrawlStage(NamedTuple):
    id: int
    name: str
    stage: str
    """It changes when the crawl ends, and now and then while it runs."""


def is_a_part(archive: Archive, capture: Capture) -> bool:
    """Whether its own records show that it is no page. In a recording, only what was visited is one."""
    if capture.is_recorded:
        return archive.find(VISIT + capture.url) is None
    return not capture.is_plain or capture.variant == IMAGE


def is_a_copy(archive: Archive, capture: Capture) -> bool:
    """Whether it says next to nothing that the page at its address without the query does not."""
    original = archive.find(capture.url.partition("?")[0], clock.exact_stamp(capture.time), capture.device)
    if original is None or abs(capture.size - original.size) > _MOST_GROWTH * original.size:
        return False
    with suppress(ArchiveError):
        own, other = (
            archive.made_of("text", each.url, each.time).decode(errors="replace").splitlines()
            or archive.text(each)
            for each in (capture, original)
        )
        return bool(own) and added_lines(own, other) is not None
    return False


def crawl_stages(archive: Archive) -> list[CrawlStage]:
    """The stage of each crawl that still has its entries."""
    query = select(crawls.c.id, crawls.c.name, crawls.c.ended).where(crawls.c.totals.is_(None))
    with archive.catalog.read() as connection:
        rows = connection.execute(query).all()
    return [
        CrawlStage(number, name, str(ended or clock.now() // _WHILE_RUNNING)) for number, name, ended in rows
    ]


def parts_in(archive: Archive, crawl_id: int) -> set[str]:
    fetched = select(_e.url).where(_e.crawl_id == crawl_id, _e.is_html)
    parts = fetched.where(~IS_PAGE).except_(fetched.where(IS_PAGE))
    searches = select(renders.c.url).where(renders.c.crawl_id == crawl_id, renders.c.kind == TRIAL_SEARCH)
    with archive.catalog.read() as connection:
        return {*connection.scalars(parts), *connection.scalars(searches)}
