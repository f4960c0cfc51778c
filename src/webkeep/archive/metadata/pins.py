"""Pinning pages, and finding the page that a pinned address leads to."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, of_url, subject_of
from webkeep.archive.metadata.visits import PIN, VISIT
from webkeep.archive.packing import pack_resource
from webkeep.archive.writer import Writer
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_references
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import Kind


def pin(archive: Archive, pages: Sequence[str], is_pinned: bool = True) -> None:
    word = "pinned" if is_pinned else "unpinned"
    # While this lock is held, no purge takes a page between finding it and pinning it.
    with archive.folder.writing(), archive.folder.turn():
        found = [_stored_url(archive, url) for url in pages]
        for url in found if is_pinned else ():
            _refuse_dead_end(archive, url)
        notes = [pack_resource(PIN + url, clock.now(), "text/plain", word.encode(), word) for url in found]
        with closing(Writer(archive, "pins", {}, gives_way=True)) as writer:
            writer.store(notes, heeds_quota=False)


def destinations(archive: Archive, url: str) -> list[str]:
    """Each address on the way from this one, by the redirects and refreshes of any of its captures."""
    found = [url]
    for each in found:
        targets = (target for hop in archive.select(of_url(each)) for target in _targets(archive, hop))
        found += [target for target in dict.fromkeys(targets) if target not in found]
    return found[1:]


def _stored_url(archive: Archive, url: str) -> str:
    capture = archive.find(VISIT + url) or archive.find(f"urn:pageinfo:{url}") or archive.find(url)
    if capture is None:
        raise WebkeepError(f"{url} is not in the archive. See what the archive has with 'webkeep list'.")
    return subject_of(capture.url)


def _refuse_dead_end(archive: Archive, url: str) -> None:
    onward = destinations(archive, url)
    if onward and all(hop.location for each in (url, *onward) for hop in archive.select(of_url(each))):
        raise WebkeepError(f"{url} leads to {onward[-1]}, and the archive has no page there to pin.")


def _targets(archive: Archive, capture: Capture) -> Iterator[str]:
    with suppress(ArchiveError):
        head, target = archive.head(capture), capture.location
        if not target and capture.media_type in HTML_TYPES and capture.size <= MAX_DOCUMENT:
            exchange = Exchange(capture.url, 0, b"", head, capture.status, b"".join(archive.payload(capture)))
            target = find_references(exchange, Headers(head), Kind.PAGE).redirect
        if target and urls.is_web(target):
            stored = archive.find(target)
            yield stored.url if stored else target
            route = Headers(head).get("location").partition("#")[2]
            if route and archive.find(f"urn:pageinfo:{target}#{route}"):
                yield f"{target}#{route}"
