"""A mirror's start page, and which private captures it may have."""

from collections.abc import Callable
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import PATCH
from webkeep.export.other_sites import sources_of_site
from webkeep.export.snapshot import Snapshot, start_seed
from webkeep.restrictions.privacy import Privacy, private_sources
from webkeep.restrictions.readable import Readable


class Extent(NamedTuple):
    archive: Readable
    seed: str
    start: str
    """The page to which the seed leads."""
    held_back: set[str]
    """The private sources that `archive` lacks."""


def extent_of(
    readable: Readable,
    snapshot_of: Callable[[Archive], Snapshot],
    named: str | None,
    with_private: bool,
    crawl: str | None,
) -> Extent:
    """It is no more private than `crawl`, or without one, than it must be to have a start page."""
    seed, start = start_seed(snapshot_of(readable), named, crawl)
    if with_private or not (private := private_sources(readable)):
        return Extent(readable, seed, start, set())
    site = urls.site_of(start)
    sources = sources_of_site(readable, lambda url: urls.site_of(url) == site)
    # A crawl of another site does not count just because it loaded a file from this one.
    own = sources.with_its_pages | (sources.with_its_files - sources.with_other_pages)
    own.update(each.source for each in [snapshot_of(readable).final(start)] if each)
    # A patch may have only other hosts' files.
    own.update(name for name in private if name.startswith(PATCH))
    for most in [private.get(crawl, Privacy.PUBLIC)] if crawl else Privacy:
        hidden = {name for name, privacy in private.items() if privacy > most or name not in own}
        snapshot = snapshot_of(archive := readable.without_sources(hidden))
        if _shows_the_site(snapshot, seed, start):
            break
    return Extent(archive, *start_seed(snapshot, named if crawl else seed, crawl), hidden)


def _shows_the_site(snapshot: Snapshot, seed: str, start: str) -> bool:
    """Not if the start page is an error there, or redirects elsewhere, as to a sign-in form."""
    end = snapshot.final(start)
    is_turned_away = snapshot.first(start) and not (end and end.url == start)
    return bool(snapshot.final(seed)) and not is_turned_away
