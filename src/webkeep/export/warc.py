"""A selection of an archive as one WARC file that needs no other."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import (
    ALL_CAPTURES,
    CURATION,
    Capture,
    Selection,
    by_device,
    of_url,
    subject_of,
)
from webkeep.archive.checks import Results
from webkeep.archive.packing import revisit_fields
from webkeep.archive.patches import patches, urls_used_by
from webkeep.archive.requests import in_file_order, request_of
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.collection import Collection
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.policy.variants import NAVIGATION, fitting
from webkeep.replay.rules import is_block_page
from webkeep.warc import records
from webkeep.warc.stream import BrokenStreamError, bytes_between

_c = captures.c


def write_warc(
    archive: Archive,
    selection: Selection,
    file: BinaryIO,
    name: str,
    for_replay: bool = False,
    collection: Collection | None = None,
) -> list[Capture]:
    """Returns the selected captures.

    `for_replay` is for readers that know no devices, variants, block pages or 304s. It leaves out the first
    three where they would be shown in place of a page, and writes the last as what it confirms.
    """
    chosen = [
        each
        for each in archive.captures(selection)
        if not (for_replay and _would_mislead(archive, each, selection))
    ]
    if not chosen:
        raise WebkeepError("No capture matches. See what the archive has with 'webkeep list'.")
    chosen = _with_patches(archive, selection, chosen, for_replay)
    needed = [*chosen, *_made_of(archive, chosen, selection, for_replay)]
    for revisit in [each for each in chosen if each.is_revisit]:
        needed.append(archive.original_of_head(revisit))
        if not for_replay:
            needed.append(archive.original(revisit))
    file.write(records.warcinfo(" ".join(name.split()), collection.for_warcinfo() if collection else {}))
    # The originals go first, since some readers look only backwards.
    for capture, previous_end in sorted(in_file_order(archive, needed), key=lambda pair: pair[0].is_revisit):
        if for_replay and capture.is_revisit:
            fields = revisit_fields(capture, archive.original(capture), archive.record_id(capture))
            file.write(records.record(fields, archive.head(capture)))
        else:
            file.writelines(_bytes_at(archive, capture.file, capture.offset, capture.length))
        if request := request_of(archive, capture, previous_end):
            file.writelines(_bytes_at(archive, capture.file, request.offset, request.length))
    return chosen


def _with_patches(
    archive: Archive, selection: Selection, chosen: list[Capture], for_replay: bool
) -> list[Capture]:
    """A reader that knows only times might pick a failure before the patch that has mended it."""
    own = {each.url for each in chosen}
    checks = (each.check for each in Results(archive.catalog).dated())
    wanted = own | urls_used_by(each for each in checks if each.url.partition("#")[0] in own)
    others = replace(selection, crawl=None, collection=None).conditions()
    added = [each for each in patches(archive, *others) if each.url in wanted]
    mended = {(each.method, each.url) for each in added if for_replay and each.status < 400}
    kept = [each for each in chosen if each.status < 400 or (each.method, each.url) not in mended]
    return list(dict.fromkeys(kept + added)) if selection.crawl or selection.collection else kept


def _would_mislead(archive: Archive, capture: Capture, selection: Selection) -> bool:
    if capture.device and not selection.device and (best := archive.find(capture.url)) and not best.device:
        return True
    if capture.variant not in (None, NAVIGATION) and capture.method == "GET":
        # They know only URLs, so at each they get what a reader would.
        alike = archive.select(of_url(capture.url).where(by_device(capture.device)))
        rivals = [
            each
            for each in alike
            if each.crawl == capture.crawl or (each.is_plain and each.title and not capture.is_plain)
        ]
        if capture not in fitting(rivals, NAVIGATION):
            return True
    return is_block_page(archive, capture)


def _made_of(
    archive: Archive, chosen: list[Capture], selection: Selection, for_replay: bool
) -> Iterator[Capture]:
    """The pages' screenshots, texts and the like. An unchanged page's may be older than its capture."""
    pages = {each.url for each in chosen}
    pages |= {urls.origin_of(url) + "/" for url in pages if urls.is_web(url)}
    since = min(each.time for each in chosen)
    until = clock.period(selection.until)[1] if selection.until else clock.now()
    latest: dict[tuple[str, str | None], Capture] = {}
    query = ALL_CAPTURES.where(_c.url.startswith("urn:"), _c.time <= until).order_by(_c.time)
    with archive.catalog.read() as connection:
        for each in map(Capture._make, connection.execute(query)):
            is_wanted = not (for_replay and each.device and selection.device != each.device)
            if is_wanted and each.crawl != CURATION and subject_of(each.url).partition("#")[0] in pages:
                if each.time >= since:
                    yield each
                latest[each.url, each.device] = each
    yield from latest.values()


def _bytes_at(archive: Archive, name: str, offset: int, length: int) -> Iterator[bytes]:
    try:
        with archive.folder.open_warc(name) as file:
            yield from bytes_between(file, offset, offset + length)
    except (OSError, BrokenStreamError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise ArchiveError(f"Cannot read {name}: {why}. Restore it, or run 'webkeep reindex'.") from None
