"""The other URLs at which a blocked page can be read: its copies, its phone version and its data."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import islice, product

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, is_document, key_starts_with, subject_of
from webkeep.archive.metadata.listings import listed_parts
from webkeep.archive.views.folding import is_a_copy
from webkeep.db.schema import captures
from webkeep.extract.response import HTML_TYPES
from webkeep.model.devices import PHONE
from webkeep.model.errors import ArchiveError
from webkeep.purge.ownership import owners_of_data, repeats_text_of
from webkeep.replay.counterparts import counterpart_of

_c = captures.c
_MOST_IN_A_SHELL = 300
"""Characters of text, such as a menu and a word about loading."""
_OTHER_PAGES_READ = 20
"""What they load shows by which templates the site names a page's data."""
_Originals = defaultdict[str, defaultdict[str, set[str]]]
"""Blocked URLs, by the digests of their bytes and of their rendered text."""


def related_urls(
    archive: Archive, site_key: str, is_blocked: Callable[[str], bool], is_named: Callable[[str], bool]
) -> dict[str, set[str]]:
    """Each with the blocked URLs that it stands for. One that `is_named` has a rule for itself alone."""
    query = ALL_CAPTURES.where(key_starts_with(site_key), IS_WEB, _c.status == 200)
    is_blocked, held = cache(is_blocked), dict[tuple[str, bool], Capture]()
    originals: _Originals = defaultdict(lambda: defaultdict(set))
    for each in map(Capture._make, archive.rows(query.order_by(_c.time), is_long=True)):
        held[each.url, each.is_plain] = each
        # A picture or a script below a blocked prefix may be the whole site's, so only a named one counts.
        if each.size and is_blocked(each.url) and (is_document(each) or is_named(each.url)):
            originals[each.digest][_rendered(archive, each)].add(each.url)
    pages = {url for (url, is_plain), each in held.items() if is_plain and each.media_type in HTML_TYPES}
    for origin in set(map(urls.origin_of, pages)):
        listings = ALL_CAPTURES.where(key_starts_with(f"urn:pageinfo:{origin}/"))
        pages.update(subject_of(row.url) for row in archive.rows(listings))
    blocked = {url for url in {*pages, *(url for url, _ in held)} if is_blocked(url)}
    related = defaultdict[str, set[str]](set)
    # Scanned again, since every version of a site's pages might not fit in memory.
    versions = map(Capture._make, archive.rows(query.where(_c.size > 0), is_long=True))
    for copy, original in _copies(archive, versions, blocked, originals):
        related[copy].add(original)
    for page in blocked & pages:
        for other in filter(None, (counterpart_of(archive, page, device) for device in (PHONE, None))):
            related[other].add(page)
    sources = {url: {url} for url in blocked} | related
    loaded = {
        page: _loaded_by(archive, page)
        for page in (*(sources.keys() & pages), *islice(sorted(pages - sources.keys()), _OTHER_PAGES_READ))
    }
    elsewhere = {url for parts in loaded.values() for url in parts if (url, True) not in held}
    files = [*held.values(), *filter(None, map(archive.find, filter(urls.is_web, elsewhere)))]
    owned = owners_of_data(pages, lambda page: loaded.get(page, ()), files, partial(repeats_text_of, archive))
    for url, owners in owned.items():
        for owner in owners & sources.keys():
            related[url] |= sources[owner]
    return dict(related)


def _loaded_by(archive: Archive, page: str) -> Iterable[str]:
    listing = archive.find(f"urn:pageinfo:{page}")
    return listed_parts(archive, listing) if listing else ()


def _copies(
    archive: Archive, versions: Iterable[Capture], blocked: set[str], originals: _Originals
) -> Iterator[tuple[str, str]]:
    for each in versions:
        if each.url not in blocked:
            yield from product([each.url], _shown_again(archive, each, originals.get(each.digest, {})))
            address = each.url.partition("?")[0]
            if address in blocked and is_document(each) and is_a_copy(archive, each):
                yield each.url, address


def _shown_again(archive: Archive, capture: Capture, by_text: Mapping[str, set[str]]) -> set[str]:
    """Among those with the same bytes. An app sends one document for all its pages, so the text decides."""
    if not by_text or capture.media_type not in HTML_TYPES:
        return set[str]().union(*by_text.values())
    text, has_its_own = _rendered(archive, capture), False
    with suppress(ArchiveError):
        has_scripts = b"<script" in archive.document(capture).content.lower()
        has_its_own = sum(map(len, archive.text(capture))) > _MOST_IN_A_SHELL * has_scripts
    alike = (pages for other, pages in by_text.items() if (other == text if other and text else has_its_own))
    return set[str]().union(*alike)


def _rendered(archive: Archive, page: Capture) -> str:
    """The digest of its text, if a browser has shown it."""
    return text.digest if (text := archive.find(f"urn:text:{page.url}")) else ""
