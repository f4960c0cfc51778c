"""Finds what was said over a page's WebSockets."""

from contextlib import suppress

from sqlalchemy import func

from webkeep.archive.archive import Archive
from webkeep.archive.captures import of_url
from webkeep.db.schema import captures
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json

SOCKETS = "urn:websockets:"
_MOST_RECORDS = 8


def conversations_of(
    archive: Archive, page: str, time: int, snapshot: int | None, device: str | None
) -> list[object]:
    """The conversations of one snapshot: the one that is named, or else the nearest in time."""
    order = (captures.c.device.is_distinct_from(device), func.abs(captures.c.time - time))
    records = archive.select(of_url(SOCKETS + page).order_by(*order), _MOST_RECORDS)
    own = [each for each in records if each.snapshot == snapshot]
    conversations: list[object] = []
    for record in own or [each for each in records if each.snapshot == records[0].snapshot]:
        with suppress(ArchiveError, ValueError, TypeError):
            conversations += parse_json(b"".join(archive.payload(record)))
    return conversations
