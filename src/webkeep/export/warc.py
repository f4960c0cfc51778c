"""A selection of an archive as one WARC file that needs no other."""

from collections.abc import Iterator
from typing import BinaryIO

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, Selection
from webkeep.archive.requests import request_of
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.replay.proofs import is_block_page
from webkeep.warc import records
from webkeep.warc.stream import BrokenStreamError, bytes_between

_c = captures.c


def write_warc(
    archive: Archive, selection: Selection, file: BinaryIO, name: str, for_replay: bool = False
) -> list[Capture]:
    """Returns the selected captures.

    `for_replay` is for readers that know no devices, block pages or 304s. It leaves out the first two where
    they would be shown in place of a page, and writes the last as the response that it confirms.
    """
    chosen = [
        each
        for each in archive.captures(selection)
        if not (for_replay and _would_mislead(archive, each, selection))
    ]
    if not chosen:
        raise WebkeepError("No capture matches. See what the archive has with 'webkeep list'.")
    pages = {each.url for each in chosen} | {
        urls.origin_of(each.url) + "/" for each in chosen if urls.is_web(each.url)
    }
    times = (
        min(each.time for each in chosen),
        clock.period(selection.until)[1] if selection.until else clock.now(),
    )
    needed = [*chosen, *_made_of(archive, pages, times, selection, for_replay)]
    for revisit in [each for each in chosen if each.is_revisit]:
        needed += [archive.original(revisit), *([] if for_replay else [archive.lender(revisit)])]
    places = {(each.file, each.offset) for each in needed}
    file.write(records.warcinfo(" ".join(name.split()), {}))
    # The originals go first, since some readers look only backwards.
    for wants_revisits in (False, True):
        for capture, previous_end in in_file_order(archive):
            if capture.is_revisit == wants_revisits and (capture.file, capture.offset) in places:
                is_rewritten = for_replay and capture.is_revisit
                file.writelines(
                    [_plain_revisit(archive, capture)]
                    if is_rewritten
                    else _bytes_at(archive, capture.file, capture.offset, capture.length)
                )
                if request := request_of(archive, capture, previous_end):
                    file.writelines(_bytes_at(archive, capture.file, request.offset, request.length))
    return chosen


def in_file_order(archive: Archive) -> Iterator[tuple[Capture, int]]:
    """Each with the end of the one before it in its file."""
    name, end = "", 0
    with archive.catalog.read() as connection:
        for capture in map(Capture._make, connection.execute(ALL_CAPTURES.order_by(_c.file_id, _c.offset))):
            yield capture, end if capture.file == name else 0
            name, end = capture.file, capture.offset + capture.length


def _would_mislead(archive: Archive, capture: Capture, selection: Selection) -> bool:
    if capture.device and not selection.device and (best := archive.find(capture.url)) and not best.device:
        return True
    return is_block_page(archive, capture)


def _made_of(
    archive: Archive, pages: set[str], times: tuple[int, int], selection: Selection, for_replay: bool
) -> Iterator[Capture]:
    """The pages' screenshots, texts and the like. An unchanged page's may be older than its capture."""
    latest: dict[tuple[str, str | None], Capture] = {}
    query = ALL_CAPTURES.where(_c.url.startswith("urn:"), _c.time <= times[1]).order_by(_c.time)
    with archive.catalog.read() as connection:
        for each in map(Capture._make, connection.execute(query)):
            is_wanted = not (for_replay and each.device and selection.device != each.device)
            if is_wanted and each.url.split(":", 2)[-1].partition("#")[0] in pages:
                yield from [each] * (each.time >= times[0])
                latest[each.url, each.device] = each
    yield from latest.values()


def _plain_revisit(archive: Archive, capture: Capture) -> bytes:
    original = archive.original(capture)
    fields = {
        "WARC-Type": "revisit",
        "WARC-Record-ID": archive.record_id(capture),
        "WARC-Date": clock.iso(capture.time),
        "WARC-Target-URI": capture.url,
        "WARC-Profile": records.IDENTICAL_PAYLOAD,
        "WARC-Payload-Digest": capture.digest,
        "WARC-Refers-To-Target-URI": original.url,
        "WARC-Refers-To-Date": clock.iso(original.time),
        "Webkeep-Device": capture.device,
        "Content-Type": "application/http;msgtype=response",
    }
    return records.record(fields, archive.head(capture))


def _bytes_at(archive: Archive, name: str, offset: int, length: int) -> Iterator[bytes]:
    try:
        with archive.folder.open_warc(name) as file:
            yield from bytes_between(file, offset, offset + length)
    except (OSError, BrokenStreamError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise ArchiveError(f"Cannot read {name}: {why}. Restore it, or run 'webkeep reindex'.") from None
