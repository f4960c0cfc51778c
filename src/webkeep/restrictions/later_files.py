"""The files that a blocked page has gained since its rule was made."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, key_starts_with, of_url, subject_of
from webkeep.db.schema import captures
from webkeep.replay.references import LISTINGS
from webkeep.restrictions.file_walk import PAGES, FileWalk
from webkeep.restrictions.rules import AccessRule

_c = captures.c
_OTHER_PAGES_READ = 500
"""Readers wait for this search. A file that none of so many readable pages uses is taken to be no other's."""


class LaterFiles(NamedTuple):
    pages: dict[str, set[str]]
    """Each file, with the blocked pages that use it."""
    sites: set[str]
    """The keys of the sites on which more of them may yet be captured."""


def later_files(
    archive: Archive, site_key: str, since: int, rule_at: Callable[[str, int], AccessRule | None]
) -> LaterFiles:
    """Searches what was captured of one site from `since` on."""
    of_the_site = PAGES.where(key_starts_with(site_key), _c.time >= since).order_by(_c.time.desc())
    pages = list(map(Capture._make, archive.rows(of_the_site, is_long=True)))
    for origin in {urls.origin_of(each.url) for each in pages}:
        listings = ALL_CAPTURES.where(key_starts_with(f"{LISTINGS}{origin}/"), _c.time >= since)
        pages += archive.select(listings)
    gained, readable, walk = defaultdict[str, set[str]](set), list[Capture](), FileWalk(archive)
    for page in {(each.url, each.digest): each for each in pages}.values():
        if not (rule := rule_at(url := subject_of(page.url), page.time)):
            readable.append(page)
        elif rule.time < page.time:
            for file in walk.new_files_of(page):
                if not archive.first(of_url(file).where(_c.time < rule.time)):
                    gained[file].add(url)
    # A page that has changed is the likeliest to use a new file.
    readable.sort(key=lambda each: (each.is_revisit, each.url.startswith(LISTINGS), -each.time))
    others = FileWalk(archive)
    for page in islice(readable, _OTHER_PAGES_READ):
        if not gained:
            break
        for file in others.new_files_of(page):
            gained.pop(file, None)
    return LaterFiles(dict(gained), {urls.site_key(urls.surt(url)) for url in walk.seen})
