"""What a stored response leads to."""

from collections.abc import Iterator
from contextlib import suppress

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, of_url
from webkeep.archive.metadata.listings import listed_parts
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_references, is_searched
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import PAGES, Findings, Kind
from webkeep.replay.videos import videos_of

LISTINGS = "urn:pageinfo:"


def findings_in(archive: Archive, capture: Capture, kind: Kind) -> Findings:
    """Empty if it cannot be read."""
    if capture.size <= MAX_DOCUMENT and is_searched(capture.url, capture.media_type, kind):
        with suppress(ArchiveError):
            head, body = archive.head(capture), b"".join(archive.payload(capture))
            return find_references(Exchange(capture.url, 0, b"", head, 200, body), Headers(head), kind)
    return Findings()


def references_of(archive: Archive, capture: Capture) -> Iterator[tuple[str, bool]]:
    """Each URL, and whether it is a link rather than a part. A page's include what a browser saw it load."""
    if capture.location:
        yield capture.location, False
        return
    if capture.url.startswith(LISTINGS):
        yield from ((url, False) for url in listed_parts(archive, capture))
        return
    found = findings_in(archive, capture, Kind.SCRIPT if "script" in capture.media_type else Kind.PAGE)
    for kind, urls in found.links.items():
        yield from ((url, kind in PAGES) for url in urls)
    yield from ((url, False) for url in (found.redirect, *found.for_phones.values()) if url)
    if capture.media_type in HTML_TYPES:
        listings = {each.digest: each for each in archive.select(of_url(LISTINGS + capture.url))}
        yield from ((url, False) for each in listings.values() for url in listed_parts(archive, each))
        videos = videos_of(archive, capture.url, (capture.time, capture.time), capture.snapshot)
        yield from ((url, False) for each in videos for url in each.files)
