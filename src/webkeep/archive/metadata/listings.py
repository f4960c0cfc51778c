"""The record that lists what a page loaded."""

import json
from contextlib import suppress
from typing import Any

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.packing import Packed, pack_json
from webkeep.model import clock
from webkeep.model.errors import ArchiveError


def listing_of(url: str, time: int, parts: dict[str, Capture]) -> Packed:
    listed = {
        part: {"status": each.status, "mime": each.media_type, "digest": each.digest}
        | ({} if each.method == "GET" else {"posted": each.time})
        for part, each in parts.items()
    }
    return pack_json(f"urn:pageinfo:{url}", time, {"url": url, "ts": clock.iso(time), "urls": listed})


def listed_part(archive: Archive, record: Capture, url: str) -> dict[str, object]:
    """What the record says of one URL."""
    with suppress(ArchiveError, ValueError, LookupError, TypeError):
        return dict(json.loads(archive.document(record).content)["urls"][url])
    return {}


def listed_parts(archive: Archive, record: Capture) -> dict[str, str | None]:
    """Each URL, with its digest if a recording made the record."""
    with suppress(ArchiveError, ValueError, LookupError, TypeError, AttributeError):
        listed: dict[str, Any] = json.loads(archive.document(record).content)["urls"]
        return {url: about.get("digest") for url, about in listed.items()}
    return {}
